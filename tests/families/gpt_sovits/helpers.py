"""Helpers for GPT-SoVITS's tests."""

import numpy as np
import soundfile

from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.families.gpt_sovits.options import SpeakOptions
from tests.support.packs import Pack

PACK = Pack("gpt-sovits")
REPOSITORY = "lj1995/GPT-SoVITS"


def read_recording(name):
    samples, rate = soundfile.read(PACK.file(name), dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def audio_pieces(events):
    return [event.samples for event in events if isinstance(event, Audio)]


def joined_audio(events):
    return np.concatenate(audio_pieces(events), 1)


def run_arguments(case, root, encodings):
    """Return a reference case's options and clips, as the studio would hand them to the pipeline."""
    options = SpeakOptions.parse(case["options"])
    options = options.resolve_files(lambda name: name if name.endswith(".wav") else str(root / name))
    return options, ReferenceClips({name: read_recording(name) for name in options.clip_names()}, encodings)

"""What the tests of GPT-SoVITS share."""

import numpy as np
import soundfile

from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.families.gpt_sovits.options import SpeakOptions
from tests.support.packs import Pack

PACK = Pack("gpt-sovits")
REPOSITORY = "lj1995/GPT-SoVITS"


def recording(name):
    samples, rate = soundfile.read(PACK.file(name), dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def sounds(events):
    return [event.samples for event in events if isinstance(event, Audio)]


def joined(events):
    return np.concatenate(sounds(events), 1)


def request(case, root, encodings):
    """A pack's request, as the studio would hand it to the pipeline."""
    options = SpeakOptions.parse(case["options"])
    options = options.resolve_files(lambda name: name if name.endswith(".wav") else str(root / name))
    return options, ReferenceClips({name: recording(name) for name in options.clip_names()}, encodings)

"""Helpers for MOSS-TTS-Realtime's tests."""

import numpy as np
import pytest
import soundfile

from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.families.moss_realtime.options import SpeakOptions
from tests.support.packs import SIZE, Pack

PACK = Pack("moss-realtime")
FRAME_SAMPLES = 1920  # samples
TINY_ONLY = pytest.mark.skipif(SIZE != "tiny", reason="only the tiny pack has recordings, and stops by itself")


def speak_options(text="Hello there.", **options):
    return SpeakOptions.parse({"text": text, "seed": 1} | options)


def read_recording(name):
    samples, rate = soundfile.read(PACK.file(name), dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def reference_clips(options, encodings=None):
    return ReferenceClips({name: read_recording(name) for name in options.clip_names()}, encodings)


def joined_audio(events):
    pieces = [event.samples[0] for event in events if isinstance(event, Audio)]
    return np.concatenate([np.empty(0, np.float32), *pieces])


def random_deltas(text, random, longest=9):
    """Cut the text at random into deltas, of which some are empty."""
    deltas = []
    while text:
        size = random.randint(0, longest)
        deltas, text = [*deltas, text[:size]], text[size:]
    return deltas

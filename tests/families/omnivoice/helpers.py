"""Helpers for OmniVoice's tests."""

import numpy as np
import soundfile

from studio.core.clips import ReferenceClips
from studio.core.events import Audio
from studio.families.omnivoice.options import SpeakOptions
from studio.text.passages import Passage, SpokenText
from tests.support.packs import Pack

PACK = Pack("omnivoice")


def speak_options(text="Hello there.", **options):
    return SpeakOptions.parse({"text": text, "seed": 1} | options)


def patch_passages(monkeypatch, *texts, languages=None):
    """Make every request read as these passages."""
    pairs = zip(texts, languages or ["en"] * len(texts), strict=True)
    passages = tuple(Passage(text, text, language, len(text) / 15, 0.3) for text, language in pairs)
    monkeypatch.setattr(SpeakOptions, "reading", lambda options: SpokenText(passages))


def text_cases(kind):
    return PACK.cases("text", lambda case: case["name"].startswith(f"{kind}/"))


def read_recording(name):
    samples, rate = soundfile.read(PACK.file(name), dtype="float32", always_2d=True)
    return Audio(samples.T, rate)


def joined_audio(events):
    return np.concatenate([event.samples for event in events if isinstance(event, Audio)], axis=1)


def render_case(model, case):
    options = SpeakOptions.parse(case["options"])
    clips = ReferenceClips({name: read_recording(name) for name in options.clip_names()})
    return joined_audio(model.run(options, clips, raw=True))

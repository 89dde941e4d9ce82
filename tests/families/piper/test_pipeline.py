"""These tests run Piper's real weights."""

from studio.catalog.cards import card_named
from studio.core.events import Audio
from studio.families.piper import pipeline
from studio.families.piper.options import SpeakOptions
from tests.support.helpers import error


def test_padding_the_phonemes_changes_nothing(real_models, load_once, monkeypatch):
    piper = load_once(pipeline.load, card_named("piper").folder(real_models), "openvino", "cpu")
    options = SpeakOptions.parse({"text": "The ferry leaves at dawn.", "noise_w": 0, "seed": 1, "noise_scale": 0})

    def speak():
        (audio,) = (event for event in piper.run(options) if isinstance(event, Audio))
        return audio.samples

    padded = speak()
    monkeypatch.setattr(pipeline, "ID_STEP", 1)
    assert error(padded, speak()) < 1e-4

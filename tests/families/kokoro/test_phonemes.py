"""Kokoro gets the symbols that it was trained on, and the signals around its decoder are sound."""

import numpy as np
import pytest

from studio.families.kokoro import signals
from studio.families.kokoro.phonemes import make_phonemiser
from studio.speech.built_in import sample_text

SHARED_SYMBOLS = "AIWYbdfhijklmnpstuvwzðŋɑɔəɛɜɡɪɹʃʊʌʒʤʧˈˌθᵊɐ ,.?"
PROSE = "The little boy chose a yellow button, and eight judges were there. How is Bach's loch near the fire?"


@pytest.mark.parametrize(("region", "own_symbols"), [("US", "OæTᵻ"), ("GB", "Qaɒː")])
def test_english_has_only_the_symbols_of_its_accent(region, own_symbols):
    assert set("".join(make_phonemiser("en", region).sentences(PROSE + sample_text("en")))) <= set(
        SHARED_SYMBOLS + own_symbols
    )


@pytest.mark.parametrize(
    ("language", "region", "text", "phonemes"),
    [
        ("en", "US", "The butter is in the boat.", "ðə bˈʌTəɹ ɪz ɪn ðə bˈOt."),
        ("en", "GB", "Glass cat", "ɡlˈɑːs kˈat"),
        ("it", "IT", "rossa, giorno", "ɾˈoSa, ʤˈoɾno"),
        ("fr", "FR", "Les enfants", "lez ɑ̃fˈɑ̃"),
        ("zh", "CN", "你好，吃饭。", "ni↓xau↓, ꭧʰɨ→fa↘n."),
        ("ja", "JP", "先輩、東京へ行って。", "sempai, toːkʲoː e iʔte."),
    ],
)
def test_each_language_is_written_as_in_training(language, region, text, phonemes):
    assert make_phonemiser(language, region).sentences(text) == [phonemes]


def test_the_source_has_the_pitch_where_it_is_voiced_and_only_noise_elsewhere():
    pitch_hz = np.repeat([200.0, 0.0], 80)
    voiced, unvoiced = signals.harmonic_source(pitch_hz, np.ones(1), 0, np.random.default_rng(0)).reshape(2, -1)
    assert np.abs(np.fft.rfft(voiced)).argmax() == 200
    assert unvoiced.std() == pytest.approx(signals.UNVOICED_NOISE, rel=0.05)

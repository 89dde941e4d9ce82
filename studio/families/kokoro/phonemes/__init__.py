"""Phonemes as Kokoro was trained on them, which is as its makers' library, misaki, writes them."""

from functools import cache

from studio.families.kokoro.phonemes.from_espeak import EnglishPhonemiser, EspeakPhonemiser
from studio.speech.phoneme_speech import Phonemiser


@cache
def make_phonemiser(language: str, region: str) -> Phonemiser:
    """Return a voice's phonemiser. Those of Mandarin and Japanese are slow to import, so that waits until now."""
    match language:
        case "en":
            return EnglishPhonemiser(is_british=region == "GB")
        case "zh":
            from studio.families.kokoro.phonemes.mandarin import MandarinPhonemiser

            return MandarinPhonemiser()
        case "ja":
            from studio.families.kokoro.phonemes.japanese import JapanesePhonemiser

            return JapanesePhonemiser()
    return EspeakPhonemiser(language)

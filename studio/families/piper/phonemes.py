"""The phonemisers that Piper's voices were trained with. Most use eSpeak NG (GPL-3.0-or-later), in Piper's build."""

import unicodedata
from collections.abc import Callable

from studio.families.piper.config import VoiceConfig
from studio.speech.phoneme_speech import Phonemiser
from studio.text import espeak

ARABIC = "ar"
HEBREW = "he"


class EspeakPhonemiser:
    """Turns text into sentences of IPA phonemes, for one eSpeak NG voice."""

    def __init__(self, voice: str) -> None:
        self._voice = voice
        self._prepare: Callable[[str], str] = espeak.respell_letter_a if voice.startswith("en") else str
        if voice == ARABIC:  # it is written without vowels, which a small network restores
            from piper.tashkeel import TashkeelDiacritizer

            self._prepare = TashkeelDiacritizer()

    def sentences(self, text: str) -> list[str]:
        sentences = espeak.phonemize_sentences(self._prepare(text), self._voice)
        return [unicodedata.normalize("NFD", sentence) for sentence in sentences]

    def word(self, word: str) -> str:
        return unicodedata.normalize("NFD", espeak.phonemize_word(word, self._voice))


class LetterPhonemiser:
    """Serves a voice that was trained on the letters themselves."""

    def __init__(self, config: VoiceConfig) -> None:
        self._letters = config.phoneme_id_map

    def sentences(self, text: str) -> list[str]:
        return [self.word(text)]

    def word(self, word: str) -> str:
        letters = unicodedata.normalize("NFD", word)
        return "".join(letter if letter in self._letters else letter.lower() for letter in letters)


class JapanesePhonemiser:
    """Reads Japanese with Open JTalk, and marks its pitch accent."""

    def __init__(self) -> None:
        from piper import phonemize_japanese

        self._phonemizer = phonemize_japanese.JapanesePhonemizer()

    def sentences(self, text: str) -> list[str]:
        return ["".join(sentence) for sentence in self._phonemizer.phonemize(text)]

    def word(self, word: str) -> str:
        return "".join(filter(str.isalpha, "".join(self.sentences(word))))


class HebrewPhonemiser:
    """Restores Hebrew's vowel points with a small network, and then reads it by rule."""

    def __init__(self) -> None:
        from piper import phonemize_hebrew

        self._phonemizer = phonemize_hebrew.HebrewPhonemizer()

    def sentences(self, text: str) -> list[str]:
        return ["".join(sentence) for sentence in self._phonemizer.phonemize(text)]

    def word(self, word: str) -> str:
        return espeak.phonemize_word(word, HEBREW)  # its consonants are enough to find it


def make_phonemiser(config: VoiceConfig) -> Phonemiser:
    match config.phoneme_type:
        case "text":
            return LetterPhonemiser(config)
        case "japanese":
            return JapanesePhonemiser()
        case "hebrew":
            return HebrewPhonemiser()
    return EspeakPhonemiser(config.espeak_voice)

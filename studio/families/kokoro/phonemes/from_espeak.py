"""Kokoro's phonemes for the languages that eSpeak NG reads. A diphthong or an affricate is one symbol to Kokoro."""

import re
from collections.abc import Sequence
from itertools import pairwise

from studio.text import espeak
from studio.text.word_times import locate_words, split_words

Rules = Sequence[tuple[str, str]]  # regular expressions and their replacements, which apply in order

ESPEAK_VOICES = {"pt": "pt-br"}  # the others are named by their language
SINGLE_SYMBOLS: Rules = [
    ("aɪ", "I"),
    ("aʊ", "W"),
    ("eɪ", "A"),
    ("oʊ", "O"),
    ("əʊ", "Q"),
    ("ɔɪ", "Y"),
    ("dʒ", "ʤ"),
    ("tʃ", "ʧ"),
    ("-", ""),
]
ITALIAN: Rules = [("ts", "ʦ"), ("dz", "ʣ"), ("ss", "S")]

# English was trained on a dictionary that has fewer sounds than eSpeak.
VOWEL = "[AIOQWYaeiouæɐɑɒɔəɚɛɜɪʊʌᵻ]"
ENGLISH: Rules = [
    ("ʔˌ?n̩", "tn"),
    ("(.)̩", r"ᵊ\1"),
    ("ʲ(?=[OQoə])", "j"),
    ("[ʲ̃]", ""),
    ("r", "ɹ"),
    ("[xç]", "k"),
    ("ɬ", "l"),
    ("ʔ", "t"),
    (r"(?<=\w)ɐ|ɐ(?=\w\w)|ɐ(?![n\W]|$)", "ə"),  # only "a" and "an" keep it
    (rf"(?<=\w)(?<!{VOWEL})(?<![ˈˌ])əl(?![ˈˌ]?{VOWEL})", "ᵊl"),
    (rf"(?<=[dfstvzʃʒ])ən(?![ˈˌ]?{VOWEL})", "ᵊn"),
    (r"(?<!\w)ɛ(?=[kɡn][^\Wˈˌ]{0,3}ˈ)", "ɪ"),  # as in "expect" and "enjoy"
    (r" ɹə\b", "ɹ ə"),  # the linking r of "for a"
    ("eə", "ɛː"),
    ("e", "A"),
    ("o", "ɔ"),
]
AMERICAN: Rules = [
    (r"ᵻ(?![dz]\b)", "ə"),
    ("ɚɹ?", "əɹ"),
    ("ɜːɹ?", "ɜɹ"),
    ("ɪə", "iə"),
    ("ː", ""),
    (r"ɾ\b", "t"),
    ("ɾ", "T"),
]
BRITISH: Rules = [("æ", "a"), ("iə", "ɪə"), (r"(?<=\w\w\w)ɪ\b", "i")]


def apply_rules(rules: Rules, phonemes: str) -> str:
    for pattern, replacement in rules:
        phonemes = re.sub(pattern, replacement, phonemes)
    return phonemes


class EspeakPhonemiser:
    """Phonemises Spanish, French, Hindi, Italian or Portuguese, which Kokoro learnt from eSpeak's own phonemes."""

    def __init__(self, language: str) -> None:
        self._voice = ESPEAK_VOICES.get(language, language)
        self._rules = [*SINGLE_SYMBOLS, *(ITALIAN if language == "it" else [])]

    def sentences(self, text: str) -> list[str]:
        sentences = espeak.phonemize_sentences(text.replace("।", "."), self._voice)
        return [apply_rules(self._rules, sentence) for sentence in sentences]

    def word(self, word: str) -> str:
        return apply_rules(self._rules, espeak.phonemize_word(word, self._voice))


class EnglishPhonemiser:
    """Phonemises American or British English with eSpeak, in the symbols of the dictionary that Kokoro learnt from."""

    def __init__(self, is_british: bool) -> None:
        self._voice = "en-gb-x-rp" if is_british else "en-us"
        self._rules = [*SINGLE_SYMBOLS, *ENGLISH, *(BRITISH if is_british else AMERICAN)]

    def sentences(self, text: str) -> list[str]:
        phonemes = "\n".join(espeak.phonemize_sentences(espeak.respell_letter_a(text), self._voice))
        return apply_rules(self._rules, self._separate_words(text, phonemes)).splitlines()

    def word(self, word: str) -> str:
        return apply_rules(self._rules, espeak.phonemize_word(word, self._voice))

    def _separate_words(self, text: str, phonemes: str) -> str:
        """Put a space between the words that eSpeak runs together, such as "in the"."""
        spans = locate_words([espeak.phonemize_word(word, self._voice) for word in split_words(text)], phonemes)
        cuts = [start for (_, end), (start, _) in pairwise(spans) if start == end]
        for cut in reversed(cuts):
            if re.fullmatch(r"[^\Wˈˌ][^\Wː]", phonemes[cut - 1 : cut + 1]):
                phonemes = f"{phonemes[:cut]} {phonemes[cut:]}"
        return phonemes

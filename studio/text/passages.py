"""Passages, which are the units of text that a speech model is given, and estimates of how long they take to say."""

from dataclasses import dataclass
from enum import Flag, auto
from functools import cache, lru_cache

import regex

# The silence that follows each kind of passage.
BREATH_S = 0.05  # after a cut between two words
CLAUSE_S = 0.15
SENTENCE_S = 0.3
ITEM_S = 0.4  # after a list item
PARAGRAPH_S = 0.7  # and after a heading

CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
SOUTH_EAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = regex.compile(rf"[{CJK}，。！？；：、]")

SECONDS_PER_CHARACTER = [
    (regex.compile(characters, regex.V1), seconds)
    for characters, seconds in {
        r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Armenian}\p{Georgian}]": 0.066,
        r"\p{Han}": 0.22,
        r"[\p{Hangul}\p{Ethiopic}]": 0.16,
        r"[\p{Hiragana}\p{Katakana}]": 0.13,
        r"\p{N}": 0.35,
        r"\p{L}": 0.1,  # scripts whose letters imply a vowel
        r"[,;:，；：、]": 0.15,
        r"[\p{M}\s]": 0.05,
    }.items()
]


class Markup(Flag):
    """The kinds of tag that a speech model understands in its text."""

    NONE = 0
    SOUNDS = auto()  # [laughter]
    ARPABET = auto()  # [R EH1 D]
    PINYIN = auto()  # 很CHANG2


@dataclass(frozen=True)
class PassageRules:
    """How a speech model wants its text split: the length of a passage, and the tags that may stay in it."""

    max_s: float = 15.0
    joins_sentences: bool = False  # up to `max_s`, within a paragraph; otherwise a passage is a sentence
    markup: Markup = Markup.NONE
    min_s: float = 0.0  # a shorter sentence joins its neighbour, even if others do not


@dataclass(frozen=True)
class Passage:
    """A stretch of text that a model speaks in one go, both as it was written and as it will be spoken."""

    spoken: str
    written: str  # a slice of the text, with the space after it
    language: str  # an ISO 639 code: the one that was asked for, or the one that was detected
    seconds: float  # about how long it takes to say
    pause_s: float  # the silence that should follow it
    has_marked_pause: bool = False  # `pause_s` comes from a pause mark in the text
    ambiguous: tuple[str, ...] = ()  # figures, as they were typed, that could also be read another way


@dataclass(frozen=True)
class SpokenText:
    """A whole text as passages for a speech model, with warnings about what will not be spoken."""

    passages: tuple[Passage, ...]
    warnings: tuple[str, ...] = ()
    opening_pause_s: float = 0  # from pause marks before the first word

    @property
    def marked_pauses_s(self) -> float:
        return self.opening_pause_s + sum(passage.pause_s for passage in self.passages if passage.has_marked_pause)


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)


def estimate_speech_s(text: str) -> float:
    """Estimate the seconds that the text takes to say, from the number of its characters in each script."""
    if text.isascii():  # in steps of 2 ms, a character's time fits in a byte
        return round(2 * sum(text.encode().translate(_ascii_steps())) / 1000, 2)
    return round(sum(map(_character_ms, text)) / 1000, 2)


@cache
def _ascii_steps() -> bytes:
    return bytes(_character_ms(chr(code)) // 2 for code in range(256))


@lru_cache(maxsize=16_384)
def _character_ms(character: str) -> int:
    return next((round(1000 * seconds) for kind, seconds in SECONDS_PER_CHARACTER if kind.match(character)), 0)

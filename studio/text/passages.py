"""Passages, what a model wants of them, and how long they take to say."""

from dataclasses import dataclass
from enum import Flag, auto

import regex

# Silence after a cut between words, a clause, a sentence, a list item, and a paragraph or heading.
BREATH_S, CLAUSE_S, SENTENCE_S, ITEM_S, PARAGRAPH_S = 0.05, 0.15, 0.3, 0.4, 0.7

CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
SOUTH_EAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED = regex.compile(rf"[{CJK}，。！？；：、]")

SECONDS_EACH = [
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
    """What a model understands beyond words."""

    NONE = 0
    SOUNDS = auto()  # [laughter]
    ARPABET = auto()  # [R EH1 D]
    PINYIN = auto()  # 很CHANG2


@dataclass(frozen=True)
class PassageRules:
    """What a model wants of its passages."""

    max_s: float = 15.0
    joins_sentences: bool = False  # up to `max_s`, within a paragraph; otherwise a passage is a sentence
    markup: Markup = Markup.NONE
    min_s: float = 0.0  # a shorter sentence joins its neighbour, even if others do not


@dataclass(frozen=True)
class Passage:
    spoken: str
    written: str  # a slice of the text, with the space after it
    language: str  # an ISO 639 code: the one that was asked for, or the one that was detected
    seconds: float  # about how long it takes to say
    pause_s: float  # the silence that should follow it


@dataclass(frozen=True)
class SpokenText:
    passages: tuple[Passage, ...]
    warnings: tuple[str, ...] = ()


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)


def estimate_speech_s(text: str) -> float:
    total = 0.0
    for characters, seconds in SECONDS_EACH:
        text, count = characters.subn("", text)
        total += count * seconds
    return round(total, 2)

"""Phonemises Japanese with OpenJTalk, with marks where the pitch rises and falls."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import pyopenjtalk

from studio.families.gpt_sovits.phonemes.symbols import AS_MARKS, MARKS, UNKNOWN, collapse_marks

PHRASE_BREAK = UNKNOWN  # the table has no symbol for it, so this is what the model saw in training
TOKEN = re.compile(r"((?:[a-z\d々〇\u3040-\u30ff\u4e00-\u9fff]|(?<=\d)\.(?=\d)){1,500})|(\S)")
LABEL = re.compile(r"-(\w+)\+.*/A:([-\w]+)\+(\w+)\+(\w+)/.*/F:(\w+?)_")
MORA_ENDS = ("a", "e", "i", "o", "u", "N", "cl")
SIGNS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(?<=\d),(?=\d{3}(?!\d))": "",
    r"%": "パーセント",
    r"°C|℃": "度",
    r"¥(\d+)": r"\1円",
    r"\$(\d+(?:\.\d+)?)": r"\1ドル",
    r"(?<!\d)(\d\d?):([0-5]\d)(?!\d)": lambda found: f"{found[1]}時" + f"{int(found[2])}分" * (found[2] != "00"),
    r"(?<![\dA-Za-z])-(?=\d)": "マイナス",
    r"(?<=\d)[~～〜](?=\d)": "から",
}


class AccentedPhoneme(NamedTuple):
    """A phoneme from an OpenJTalk label, with its position in its accent phrase."""

    symbol: str
    past_accent: int  # these four count the morae of its accent phrase
    from_start: int
    from_end: int
    length: int


def normalize(text: str) -> str:
    for pattern, words in SIGNS.items():
        text = re.sub(pattern, words, text)
    return collapse_marks(text)


def pronounce(text: str) -> list[str]:
    symbols: list[str] = []
    for words, sign in TOKEN.findall(text.lower().translate(AS_MARKS)):
        symbols += _mark_accents(words) if words else [sign if sign in MARKS else UNKNOWN]
    return symbols


def _mark_accents(words: str) -> Iterator[str]:
    phonemes = [_parse_label(label) for label in pyopenjtalk.extract_fullcontext(words)]
    for phoneme, following in pairwise(phonemes[1:]):  # the first and the last are silence
        yield phoneme.symbol
        if phoneme.from_end == following.from_start == 1 and phoneme.symbol in MORA_ENDS:
            yield PHRASE_BREAK
        elif phoneme.past_accent == 0 and following.from_start - 1 == phoneme.from_start != phoneme.length:
            yield "]"
        elif (phoneme.from_start, following.from_start) == (1, 2):
            yield "["


def _parse_label(label: str) -> AccentedPhoneme:
    symbol, *counts = LABEL.findall(label)[0]
    symbol = symbol.lower() if symbol in "AEIOU" else symbol  # capitals are devoiced vowels
    return AccentedPhoneme(
        "_" if symbol == "pau" else symbol, *(-99 if count == "xx" else int(count) for count in counts)
    )

"""Telling verse from prose whose lines were merely wrapped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import regex

from studio.documents.paragraphs import Paragraph, ends_sentence

MAX_VERSE_LINE_CHARS = 80
MAX_UNSPACED_VERSE_CHARS = 16
LISTED_LINE = regex.compile(
    r"(?:[-*+•|]|\d{1,3}[.)])\s|[\[*_]{0,2}[\w .]{1,25}(?:\(.{1,40}\))?[*_]{0,2}\s?[:：\]]|.* \| "
)
FULL_LINE_SHARE = 0.85
CLOSING_MARKS = "\"'’”»«)]_"
CODE_SIGN = regex.compile(r"[=<>{}$]|\d\s+\d")
FIRST_LETTER = regex.compile(r"\p{L}")
UNSPACED_LINE = regex.compile(rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}，。、？！；]{{3,{MAX_UNSPACED_VERSE_CHARS}}}")
LINE_NUMBER = regex.compile(r"(?m)(?<=\S)\h{3,80}+\d{0,3}[05]\h{0,9}$")
LAST_FIGURE = regex.compile(r"(?m)\h\h\d{1,9}\h{0,9}$")  # where other lines end in one, they are a table's


@dataclass(frozen=True)
class LineLengths:
    """How long the lines of a text are, in characters."""

    usual: int  # which few lines exceed
    wrapped: int  # of those that prose runs on from; 0 if the text is not wrapped

    @classmethod
    def measure(cls, paragraphs: Sequence[Paragraph]) -> Self:
        split = [paragraph.text.split("\n") for paragraph in paragraphs]
        lengths = sorted(len(line) for lines in split for line in lines) or [0]
        wrapped = sorted(len(line) for lines in split for line, below in pairwise(lines) if below[:1].islower())
        is_wrapped = len(wrapped) > len(lengths) / 10
        return cls(lengths[len(lengths) * 9 // 10], wrapped[len(wrapped) * 9 // 10] if is_wrapped else 0)


def mark_verse(paragraph: Paragraph, lengths: LineLengths) -> None:
    """Mark a paragraph that is verse, and drop the numbers of its lines."""
    unnumbered, numbers = LINE_NUMBER.subn("", paragraph.text)
    has_line_numbers = 0 < 3 * numbers <= paragraph.text.count("\n") + 2 and not LAST_FIGURE.search(unnumbered)
    text = unnumbered if has_line_numbers else paragraph.text
    if paragraph.is_verse or (not paragraph.level and _is_verse(text, lengths)):
        paragraph.text, paragraph.is_verse = text, True


def _is_verse(text: str, lengths: LineLengths) -> bool:
    """Return whether a paragraph's lines were broken by its author, and not because they were full."""
    written = text.split("\n")
    lines = [line.strip() for line in written]
    longest = max(map(len, lines))
    if longest > MAX_VERSE_LINE_CHARS or text.isupper():
        return False
    if all(map(UNSPACED_LINE.fullmatch, lines)):
        return True
    # How long each line that ends within a sentence would be with one more word.
    extended = [
        len(line) + 1 + len(below.partition(" ")[0])
        for line, below in pairwise(lines)
        if line.rstrip(CLOSING_MARKS)[-1:] not in ".!?-"
    ]
    is_indented = all(line[:1].isspace() for line in written[1:])
    if not extended or (not is_indented and 0 < FULL_LINE_SHARE * lengths.wrapped < min(extended)):
        return False
    if _is_list_or_code(lines):
        return False
    initials = list(_initials(lines[1:]))
    if initials and sum(map(str.isupper, initials)) >= 0.75 * len(initials):
        is_short = max(extended) < FULL_LINE_SHARE * lengths.usual
        return len(lines) > 2 or is_short or is_indented or all(map(ends_sentence, lines))
    early_ends = sum(length + 4 < longest for length in extended)
    is_narrow = longest < 0.55 * min(lengths.usual, MAX_VERSE_LINE_CHARS)
    return len(lines) > 2 and (early_ends >= max(2, len(lines) / 4) or is_narrow)


def _is_list_or_code(lines: Sequence[str]) -> bool:
    return sum(bool(LISTED_LINE.match(line) or CODE_SIGN.search(line)) for line in lines) > len(lines) / 3


def _initials(lines: Sequence[str]) -> Iterator[str]:
    return (letter[0] for line in lines if (letter := FIRST_LETTER.search(line)))

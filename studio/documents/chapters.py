"""Listing a manuscript's chapters, and choosing which of them are narrated."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.documents.manuscript import Manuscript, TextBlock, count_words
from studio.text.passages import PARAGRAPH_S, estimate_speech_s

MIN_OPENING_CHARS = 200  # less text before the first chapter, such as a title, is part of that chapter
PACE_SAMPLE_CHARS = 1000  # a chapter's length is estimated from about this much of it, spread evenly
NUMBER_RANGE = regex.compile(r"([0-9]{1,6})(?:([-–])([0-9]{1,6})?)?")


@dataclass(frozen=True)
class Chapter:
    """A chapter of a manuscript, or a piece of its front or back matter."""

    number: int
    title: str
    blocks: range  # indices in the manuscript
    words: int
    seconds: float  # about how long it takes to say
    is_matter: bool  # it is left out unless the user chooses it


def list_chapters(manuscript: Manuscript) -> list[Chapter]:
    """Return the chapters, which cover every block. The body is numbered first, so that 2 is the second chapter."""
    blocks = manuscript.blocks
    spans = sorted(_chapter_spans(blocks), key=lambda span: blocks[span.start].is_matter)
    chapters = []
    for number, span in enumerate(spans, 1):
        own = blocks[span.start : span.stop]
        title = next((block.chapter for block in own if block.chapter), manuscript.title or "Opening")
        text = " ".join(block.text for block in own)
        seconds = _estimate_s(text) + PARAGRAPH_S * len(own)
        chapters.append(Chapter(number, title, span, count_words(text), seconds, own[0].is_matter))
    return chapters


def parse_chapter_numbers(choice: str, chapters: Sequence[Chapter]) -> set[int]:
    """Return the numbers that a choice such as "2-5,9" or "all" stands for. An empty one stands for the body."""
    if not choice.strip():
        return {chapter.number for chapter in chapters if not chapter.is_matter}
    if choice.strip().lower() == "all":
        return {chapter.number for chapter in chapters}
    last_of_body = sum(not chapter.is_matter for chapter in chapters)
    spans = set()
    for part in regex.findall(r"[^\s,;]+", regex.sub(r" ?([-–]) ?", r"\1", " ".join(choice.split()))) or [choice]:
        found = NUMBER_RANGE.fullmatch(part)
        if not found:
            raise InputError(f"Cannot tell chapters from {shorten(choice, 40)!r}; write them like 2-5,9 or all.")
        first = int(found[1])
        last = int(found[3] or (max(first, last_of_body) if found[2] else first))
        if not 1 <= first <= last <= len(chapters):
            raise InputError(f"The text has no chapters {part}; choose from 1 to {len(chapters)}, in rising order.")
        spans.add(range(first, last + 1))
    return set().union(*spans)


def select_chapters(
    manuscript: Manuscript, numbers: Collection[int], titles: Mapping[int, str] | None = None
) -> dict[int, TextBlock]:
    """Return the blocks of these chapters by their indices, in reading order. `titles` renames chapters by number."""
    selected: dict[int, TextBlock] = {}
    for chapter in sorted(list_chapters(manuscript), key=lambda chapter: chapter.blocks.start):
        if chapter.number not in numbers:
            continue
        blocks = {index: manuscript.blocks[index] for index in chapter.blocks}
        if title := " ".join((titles or {}).get(chapter.number, "").split()):
            opening = next((index for index, block in blocks.items() if block.chapter), chapter.blocks.start)
            blocks[opening] = replace(blocks[opening], chapter=title)
        selected |= blocks
    return selected


def _chapter_spans(blocks: Sequence[TextBlock]) -> list[range]:
    starts = [index for index, block in enumerate(blocks) if block.chapter or index == 0]
    if len(starts) > 1 and not blocks[0].chapter and not blocks[starts[1]].is_matter:
        opening_chars = sum(len(block.text) for block in blocks[: starts[1]])
        if opening_chars < MIN_OPENING_CHARS:
            del starts[1]
    return [range(start, stop) for start, stop in pairwise([*starts, len(blocks)])]


def _estimate_s(text: str) -> float:
    sample = text[:: len(text) // PACE_SAMPLE_CHARS + 1]
    return estimate_speech_s(sample) * len(text) / max(len(sample), 1)

"""This module cuts the words of a window into segments, which are sentences unless those are long."""

from collections.abc import Iterator, Sequence

import regex

from studio.core.events import WordTime

MAX_PAUSE_S = 1.0
MAX_SEGMENT_S = 12.0
CLAUSE_BONUS_S = 0.3  # a comma counts as a pause of this length
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$")
ABBREVIATION = regex.compile(r"(\p{Lu}\p{Ll}{0,3}|(\p{L}\.)+\p{L}|\p{N}{1,2})\.")  # Dr., p.m., or a German ordinal
MAX_PAUSE_AFTER_ABBREVIATION_S = 0.25


def find_segments(words: Sequence[WordTime]) -> Iterator[slice]:
    """Yield the slice of the words that each segment has."""
    first = 0
    for end in range(1, len(words) + 1):
        if end == len(words) or _ends_segment(words[end - 1], words[end]):
            yield from _split_long(words, first, end)
            first = end


def _ends_segment(word: WordTime, following: WordTime) -> bool:
    pause_s = following.start_s - word.end_s
    if ABBREVIATION.fullmatch(word.word):
        return pause_s > MAX_PAUSE_AFTER_ABBREVIATION_S
    return pause_s > MAX_PAUSE_S or bool(SENTENCE_END.search(word.word))


def _split_long(words: Sequence[WordTime], first: int, end: int) -> Iterator[slice]:
    """Cut a long sentence at the clearest break in its middle half, and its parts again."""
    if end - first < 4 or words[end - 1].end_s - words[first].start_s <= MAX_SEGMENT_S:
        yield slice(first, end)
        return

    def break_s(index: int) -> float:
        before = words[index - 1]
        return words[index].start_s - before.end_s + (0 if before.word[-1].isalnum() else CLAUSE_BONUS_S)

    margin = (end - first) // 4
    cut = max(range(first + margin, end - margin), key=break_s)
    yield from _split_long(words, first, cut)
    yield from _split_long(words, cut, end)

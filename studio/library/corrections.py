"""This module keeps a transcript's corrections when two windows make them at once, and when it is made again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

import regex

from studio.core.events import Segment, WordTime
from studio.library.transcript import Transcript
from studio.text.passages import CJK

TOKEN = regex.compile(rf"[{CJK}]|[^\s{CJK}]+|\s+")  # joined again, the tokens give the text


class Edit(NamedTuple):
    """The tokens that take the place of those from `start` to `end`."""

    start: int
    end: int
    tokens: tuple[str, ...]


def apply_correction(transcript: Transcript, index: int, before: str, text: str) -> Transcript:
    """Return the transcript with a new text for a segment, which the user saw as `before`.

    If another window has changed it since, both changes are kept, or else the other's text is kept as overruled.
    """
    current = transcript.segments[index].text
    overruled = [other for other in transcript.overruled.get(index, []) if other != text]
    if index in transcript.corrections and current not in (before, text):
        if (merged := _merge_edits(before, current, text)) is None:
            overruled.append(current)
        else:
            text = merged
    corrections = transcript.corrections | {index: text}
    if text == transcript.heard[index].text and not overruled:
        del corrections[index]
    all_overruled = {line: texts for line, texts in (transcript.overruled | {index: overruled}).items() if texts}
    return replace(transcript, corrections=corrections, overruled=all_overruled)


def carry_corrections(earlier: Transcript, transcript: Transcript) -> Transcript:
    """Return a new transcript of the same sound, with the earlier one's corrected segments in place of its own words.

    They are matched by time, since the two may be cut into different segments.
    """
    corrected = {earlier.heard[index]: index for index in earlier.corrections}
    rest = [part for segment in transcript.heard for part in _parts_outside(segment, corrected)]
    heard = sorted([*corrected, *rest], key=lambda segment: segment.start_s)
    moved = {corrected[segment]: index for index, segment in enumerate(heard) if segment in corrected}
    return replace(
        transcript,
        heard=tuple(heard),
        corrections={moved[index]: text for index, text in earlier.corrections.items()},
        overruled={moved[index]: texts for index, texts in earlier.overruled.items()},
    )


def find_words(segment: Segment) -> Iterator[tuple[int, WordTime]]:
    """Yield each of a segment's words, with the index at which it starts in the segment's text."""
    position = 0
    for word in segment.words:
        if word.word and (index := segment.text.find(word.word, position)) >= 0:
            position = index + len(word.word)
            yield index, word


def _merge_edits(original: str, first: str, second: str) -> str | None:
    """Return a text with the changes of both versions, or None if they touch the same words."""
    tokens = TOKEN.findall(original)
    merged: list[str] = []
    position = 0
    for number, edit in enumerate(sorted({*_find_edits(tokens, first), *_find_edits(tokens, second)})):
        if number and edit.start <= position:
            return None
        merged += [*tokens[position : edit.start], *edit.tokens]
        position = edit.end
    return "".join([*merged, *tokens[position:]])


def _find_edits(tokens: Sequence[str], text: str) -> Iterator[Edit]:
    changed = TOKEN.findall(text)
    for change, start, end, first, last in SequenceMatcher(str.isspace, tokens, changed, autojunk=False).get_opcodes():
        if change != "equal":
            yield Edit(start, end, tuple(changed[first:last]))


def _parts_outside(segment: Segment, others: Iterable[Segment]) -> Iterator[Segment]:
    """Yield a segment whole, or the runs of its words that lie in none of the others."""
    nearby = [other for other in others if other.start_s <= segment.end_s and segment.start_s <= other.end_s]

    def is_covered(word: WordTime) -> bool:
        return any(other.start_s <= (word.start_s + word.end_s) / 2 <= other.end_s for other in nearby)

    if not any(map(is_covered, segment.words)):
        yield segment
        return
    for covered, run in groupby(find_words(segment), lambda found: is_covered(found[1])):
        if not covered:
            indices, words = zip(*run, strict=True)
            text = segment.text[indices[0] : indices[-1] + len(words[-1].word)]
            yield replace(segment, text=text, start_s=words[0].start_s, end_s=words[-1].end_s, words=words, tokens=())

"""From a text as it was written to the passages that a model is given."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from studio.text.deltas import Narrator
from studio.text.passages import SENTENCE_S, UNSPACED, Markup, Passage, Reader, Reading, speaking_s

__all__ = ["Markup", "Passage", "Reader", "Reading", "passages_of", "read_aloud"]


@lru_cache(maxsize=16)
def read_aloud(text: str, language: str | None, reader: Reader, rewrite: bool = True) -> Reading:
    """`language` is an ISO 639 code, or none to detect it. A text with nothing to say has no passages."""
    narrator = Narrator(language, reader, rewrite, patient=True)
    return Reading(passages_of(text, narrator, reader), narrator.warnings())


def passages_of(text: str, narrator: Narrator, reader: Reader) -> tuple[Passage, ...]:
    """One narrator can read many texts, and carries its language from each to the next."""
    passages: list[Passage] = []
    for passage in _without_silent(narrator.feed(text) + narrator.flush()):
        joined = _joined(passages[-1], passage) if passages and _may_join(passages[-1], passage, reader) else None
        if joined and joined.seconds <= reader.longest_s:
            passages[-1] = joined
        else:
            passages.append(passage)
    return tuple(passages)


def _without_silent(passages: Iterable[Passage]) -> list[Passage]:
    """What has nothing to say, such as a divider, goes into its neighbour's written text and pause."""
    kept: list[Passage] = []
    for passage in passages:
        if kept and not passage.spoken:
            pause_s = max(kept[-1].pause_s, passage.pause_s)
            kept[-1] = replace(kept[-1], written=kept[-1].written + passage.written, pause_s=pause_s)
        elif kept and not kept[-1].spoken:
            kept[-1] = replace(passage, written=kept[-1].written + passage.written)
        else:
            kept.append(passage)
    return [passage for passage in kept if passage.spoken]


def _may_join(first: Passage, second: Passage, reader: Reader) -> bool:
    if first.pause_s == SENTENCE_S:
        has_a_fragment = min(first.seconds, second.seconds) < reader.shortest_s
        return (reader.joins_sentences or has_a_fragment) and first.language == second.language
    return first.pause_s < SENTENCE_S


def _joined(first: Passage, second: Passage) -> Passage:
    is_unspaced = UNSPACED.match(first.spoken.rstrip('"')[-1:]) and not first.written[-1].isspace()
    spoken = first.spoken + ("" if is_unspaced else " ") + second.spoken
    language = max(first, second, key=lambda passage: passage.seconds).language
    return Passage(spoken, first.written + second.written, language, speaking_s(spoken), second.pause_s)

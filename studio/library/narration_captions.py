"""This module writes a narration's captions, with the times of the words wherever those are known."""

from studio.audio.pauses import Span
from studio.core.events import WordTime
from studio.documents.captions import Caption, format_captions, split_into_words
from studio.library.narration_records import NarrationResult, SpokenPassage, digest
from studio.library.passages import PassageStore
from studio.text.word_times import as_written


def encode_captions(result: NarrationResult, suffix: str, store: PassageStore, *, by_word: bool = False) -> bytes:
    """Return the content of an SRT or VTT file. With `by_word`, each word that has a time is a caption of its own."""
    captions = []
    for passage in _audible_passages(result):
        words = as_written(passage.written, _word_times(result, passage, store) or ())
        captions.append(Caption(passage.written, passage.start_s, passage.end_s, passage.speaker, words))
    return format_captions(split_into_words(captions) if by_word else captions, suffix).encode()


def untimed_passages(result: NarrationResult, store: PassageStore) -> list[SpokenPassage]:
    """Return the passages whose words have no known times."""
    return [passage for passage in _audible_passages(result) if _word_times(result, passage, store) is None]


def word_times_name(result: NarrationResult, passage: SpokenPassage) -> str:
    """Return the name under which a passage's word times are cached. One of an older format goes by its place."""
    return passage.clip or f"{digest(result.audio, passage.start_s, passage.spoken)}-0"


def _audible_passages(result: NarrationResult) -> list[SpokenPassage]:
    return [passage for passage in result.passages if passage.end_s > passage.start_s]


def _word_times(result: NarrationResult, passage: SpokenPassage, store: PassageStore) -> tuple[WordTime, ...] | None:
    return store.word_times(word_times_name(result, passage), Span(passage.start_s, passage.end_s))

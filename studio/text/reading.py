"""Passages from text that is still arriving. A whole text takes the same path, as a single delta."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from studio.text.languages import DEFAULT, detect_language, script_of
from studio.text.normalization import TextNormalizer
from studio.text.passages import (
    SENTENCE_S,
    UNSPACED,
    Passage,
    PassageRules,
    SpokenText,
    estimate_speech_s,
    has_words,
)
from studio.text.sentences import SentenceSplitter, TextPiece

ENOUGH_EVIDENCE = 120  # characters, after which the likeliest language is taken


class PassageSplitter:
    """Releases each passage once no later text could change its words. One with nothing to say has an empty `spoken`.

    Until the language is certain, `wait_for_language` holds back every passage.
    Any other holds back only from the first whose words depend on it.
    """

    def __init__(
        self, language: str | None, reader: PassageRules, rewrite: bool = True, wait_for_language: bool = False
    ) -> None:
        self._given, self._reader, self._rewrite, self._wait_for_language = language, reader, rewrite, wait_for_language
        self._splitter, self._rewriter = SentenceSplitter(), TextNormalizer(reader.markup)
        self._language, self._settled, self._evidence = language or DEFAULT, False, ""
        self._held: list[TextPiece] = []
        self.respell: Callable[[str], str] = str  # applied to what is said, and not to what is written

    def feed(self, delta: str) -> list[Passage]:
        return [passage for piece in self._splitter.feed(delta) for passage in self._hear(piece)]

    def flush(self) -> list[Passage]:
        """Whatever is left, when the text has ended. What is fed next starts afresh, in the language heard so far."""
        return [passage for piece in self._splitter.flush() for passage in self._hear(piece)] + self._release()

    def warnings(self) -> tuple[str, ...]:
        return self._rewriter.warnings()

    def _hear(self, piece: TextPiece) -> list[Passage]:
        released = []
        if (script := script_of(self._evidence)) and script_of(piece.text) not in (script, None):
            released, self._evidence = self._release(), ""  # another script says nothing about what is held
        self._held.append(piece)
        if not self._given:
            self._evidence += piece.text
            self._language, is_certain = detect_language(self._evidence, self._language if self._settled else None)
            if is_certain or len(self._evidence) > ENOUGH_EVIDENCE:
                self._settled, self._evidence = True, ""
            elif self._wait_for_language or (self._rewrite and any(map(self._rewriter.needs_language, self._held))):
                return released
        return released + self._release()

    def _release(self) -> list[Passage]:
        held, self._held = self._held, []
        return [passage for piece in held for passage in self._sized(piece)]

    def _sized(self, piece: TextPiece) -> Iterator[Passage]:
        """The written text is what gets cut, so that each passage knows its own part of it."""
        said = replace(piece, text=self.respell(piece.text))
        spoken = self._rewriter.spoken(said, self._language) if self._rewrite else " ".join(said.text.split())
        seconds = estimate_speech_s(spoken)
        if seconds > self._reader.max_s and (halves := piece.cut_near(len(piece.text) // 2)):
            for half in halves:
                yield from self._sized(half)
        else:
            yield Passage(spoken if has_words(spoken) else "", piece.text, self._language, seconds, piece.pause_s)


@lru_cache(maxsize=16)
def prepare_speech(text: str, language: str | None, reader: PassageRules, rewrite: bool = True) -> SpokenText:
    """`language` is an ISO 639 code, or none to detect it. A text with nothing to say has no passages."""
    narrator = PassageSplitter(language, reader, rewrite, wait_for_language=True)
    return SpokenText(split_passages(text, narrator, reader), narrator.warnings())


def split_passages(text: str, narrator: PassageSplitter, reader: PassageRules) -> tuple[Passage, ...]:
    """One narrator can read many texts, and carries its language from each to the next."""
    passages: list[Passage] = []
    for passage in _without_silent(narrator.feed(text) + narrator.flush()):
        joined = _joined(passages[-1], passage) if passages and _may_join(passages[-1], passage, reader) else None
        if joined and joined.seconds <= reader.max_s:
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


def _may_join(first: Passage, second: Passage, reader: PassageRules) -> bool:
    if first.pause_s == SENTENCE_S:
        has_a_fragment = min(first.seconds, second.seconds) < reader.min_s
        return (reader.joins_sentences or has_a_fragment) and first.language == second.language
    return first.pause_s < SENTENCE_S


def _joined(first: Passage, second: Passage) -> Passage:
    is_unspaced = UNSPACED.match(first.spoken.rstrip('"')[-1:]) and not first.written[-1].isspace()
    spoken = first.spoken + ("" if is_unspaced else " ") + second.spoken
    language = max(first, second, key=lambda passage: passage.seconds).language
    return Passage(spoken, first.written + second.written, language, estimate_speech_s(spoken), second.pause_s)

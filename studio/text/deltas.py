"""Passages from text that is still arriving. A whole text takes the same path, as a single delta."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from studio.text.languages import DEFAULT, detected, script_of
from studio.text.passages import Passage, Reader, has_words, speaking_s
from studio.text.rewriting import Rewriter
from studio.text.sentences import Piece, Splitter

ENOUGH_EVIDENCE = 120  # characters, after which the likeliest language is taken


class Narrator:
    """Releases each passage once no later text could change its words. One with nothing to say has an empty `spoken`.

    Until the language is certain, a `patient` narrator holds back every passage, so that each is labelled rightly.
    Any other holds back only from the first whose words depend on it.
    """

    def __init__(self, language: str | None, reader: Reader, rewrite: bool = True, patient: bool = False) -> None:
        self._given, self._reader, self._rewrite, self._patient = language, reader, rewrite, patient
        self._splitter, self._rewriter = Splitter(), Rewriter(reader.markup)
        self._language, self._settled, self._evidence = language or DEFAULT, False, ""
        self._held: list[Piece] = []
        self.respelled: Callable[[str], str] = str  # applied to what is said, and not to what is written

    def feed(self, delta: str) -> list[Passage]:
        return [passage for piece in self._splitter.feed(delta) for passage in self._hear(piece)]

    def flush(self) -> list[Passage]:
        """Whatever is left, when the text has ended. What is fed next starts afresh, in the language heard so far."""
        return [passage for piece in self._splitter.flush() for passage in self._hear(piece)] + self._release()

    def warnings(self) -> tuple[str, ...]:
        return self._rewriter.warnings()

    def _hear(self, piece: Piece) -> list[Passage]:
        released = []
        if (script := script_of(self._evidence)) and script_of(piece.text) not in (script, None):
            released, self._evidence = self._release(), ""  # another script says nothing about what is held
        self._held.append(piece)
        if not self._given:
            self._evidence += piece.text
            self._language, is_certain = detected(self._evidence, self._language if self._settled else None)
            if is_certain or len(self._evidence) > ENOUGH_EVIDENCE:
                self._settled, self._evidence = True, ""
            elif self._patient or (self._rewrite and any(map(self._rewriter.needs_language, self._held))):
                return released
        return released + self._release()

    def _release(self) -> list[Passage]:
        held, self._held = self._held, []
        return [passage for piece in held for passage in self._sized(piece)]

    def _sized(self, piece: Piece) -> Iterator[Passage]:
        """The written text is what gets cut, so that each passage knows its own part of it."""
        said = replace(piece, text=self.respelled(piece.text))
        spoken = self._rewriter.spoken(said, self._language) if self._rewrite else " ".join(said.text.split())
        seconds = speaking_s(spoken)
        if seconds > self._reader.longest_s and (halves := piece.cut_near(len(piece.text) // 2)):
            for half in halves:
                yield from self._sized(half)
        else:
            yield Passage(spoken if has_words(spoken) else "", piece.text, self._language, seconds, piece.pause_s)

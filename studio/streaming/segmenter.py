"""A turn's deltas as the cues that its model is given."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass

from studio.core.events import Audio
from studio.speech.conversation import TurnChunk
from studio.speech.options import SpeechOptions
from studio.text.passages import UNSPACED, Passage
from studio.text.reading import PassageSplitter

MAX_CUE = 200  # characters, so that one stream never holds the model for long


@dataclass(frozen=True, eq=False)
class Segment:
    cue: TurnChunk
    written: str


class TurnSegmenter:
    def __init__(self, options: SpeechOptions) -> None:
        self._by_delta = options.TAKES_DELTAS
        self._verbatim = options.TAKES_DELTAS and not options.rewrite
        self._narrator = PassageSplitter(options.text_language(), options.reader(), options.rewrite)
        self._under_way, self._gap, self._unspoken = False, "", ""
        self._utf16 = codecs.getincrementaldecoder("utf-16-le")("ignore")
        self._answering: tuple[str | None, Audio | None] = None, None

    def answer(self, text: str | None, audio: Audio) -> None:
        self._answering = text, audio

    def feed(self, delta: str) -> Iterator[Segment]:
        delta = self._utf16.decode(delta.encode("utf-16-le", "surrogatepass"))  # JavaScript may cut a character in two
        for piece in (delta[start : start + MAX_CUE] for start in range(0, len(delta), MAX_CUE)):
            if self._verbatim:
                yield Segment(self._cue(piece), piece)
            else:
                yield from self._lines(self._narrator.feed(piece))

    def flush(self) -> Iterator[Segment]:
        yield from self._lines(self._narrator.flush())
        if self._under_way:
            self._under_way, self._gap = False, ""
            yield Segment(TurnChunk("", opens=False, closes=True), "")

    def warnings(self) -> tuple[str, ...]:
        return self._narrator.warnings()

    def _lines(self, passages: list[Passage]) -> Iterator[Segment]:
        for passage in passages:
            self._unspoken += passage.written
            if passage.spoken:
                written, self._unspoken = self._unspoken, ""
                yield Segment(self._cue(self._gap + passage.spoken, passage), written)
                self._gap = " " if self._by_delta and not UNSPACED.match(passage.spoken[-1]) else ""

    def _cue(self, text: str, passage: Passage | None = None) -> TurnChunk:
        opens, self._under_way = not self._under_way, self._by_delta
        answering, self._answering = self._answering, (None, None)
        return TurnChunk(text, opens, not self._by_delta, passage, *answering)

"""The segmenter, which cuts a turn's text deltas into the pieces that a speech model is given."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from studio.core.events import Audio
from studio.speech.conversation import TurnChunk
from studio.speech.options import SpeechOptions
from studio.text.marks import MarkScanner, Stretch
from studio.text.passages import UNSPACED, Passage
from studio.text.reading import PassageSplitter

MAX_FEED_CHARS = 200  # so that one stream never holds the model for long


@dataclass(frozen=True, eq=False)
class TurnSegment:
    """One input for the model, with the text as the user wrote it, which the recording keeps."""

    chunk: TurnChunk
    written: str


@dataclass(frozen=True)
class TurnPause:
    """The silence that a pause mark in the text asks for."""

    seconds: float


class TurnSegmenter:
    """Buffers one turn's deltas and cuts them into segments, which do not depend on where the deltas were cut.

    Most models get each passage as a complete utterance. A model that takes deltas gets one utterance in pieces.
    """

    def __init__(self, options: SpeechOptions) -> None:
        self._takes_deltas = options.TAKES_DELTAS
        self._is_verbatim = options.TAKES_DELTAS and not options.rewrite
        self._splitter = PassageSplitter(options.text_language(), options.reader(), options.rewrite)
        self._verbatim_marks = MarkScanner(finds_reasoning=False)
        self._utf16 = codecs.getincrementaldecoder("utf-16-le")("ignore")
        self._in_utterance = False
        self._separator = ""  # what joins the next passage to the utterance so far
        self._unspoken_text = ""
        self._user_text: str | None = None
        self._user_audio: Audio | None = None

    def reply_to(self, text: str | None, audio: Audio) -> None:
        """Attach what the user said to the next segment."""
        self._user_text = text
        self._user_audio = audio

    def feed(self, delta: str) -> Iterator[TurnSegment | TurnPause]:
        # JavaScript may split a surrogate pair between two deltas.
        delta = self._utf16.decode(delta.encode("utf-16-le", "surrogatepass"))
        for start in range(0, len(delta), MAX_FEED_CHARS):
            piece = delta[start : start + MAX_FEED_CHARS]
            if self._is_verbatim:
                yield from self._verbatim_segments(self._verbatim_marks.feed(piece))
            else:
                yield from self._segments(self._splitter.feed(piece))

    def flush(self) -> Iterator[TurnSegment | TurnPause]:
        """Yield the buffered text, and close the utterance if one is open."""
        yield from self._verbatim_segments(self._verbatim_marks.flush())
        yield from self._segments(self._splitter.flush())
        yield from self._close_utterance()

    def warnings(self) -> tuple[str, ...]:
        return self._splitter.warnings()

    def _verbatim_segments(self, stretches: Iterable[Stretch]) -> Iterator[TurnSegment | TurnPause]:
        for stretch in stretches:
            if stretch.pause_s is None:
                yield TurnSegment(self._next_chunk(stretch.text), stretch.text)
            else:
                yield from self._close_utterance()
                yield TurnPause(stretch.pause_s)

    def _segments(self, passages: list[Passage]) -> Iterator[TurnSegment | TurnPause]:
        for passage in passages:
            self._unspoken_text += passage.written
            if passage.has_marked_pause:
                yield from self._close_utterance()
                yield TurnPause(passage.pause_s)
            elif passage.spoken:
                written = self._unspoken_text
                self._unspoken_text = ""
                yield TurnSegment(self._next_chunk(self._separator + passage.spoken, passage), written)
                self._separator = " " if self._takes_deltas and not UNSPACED.match(passage.spoken[-1]) else ""

    def _close_utterance(self) -> Iterator[TurnSegment]:
        if self._in_utterance:
            self._in_utterance = False
            self._separator = ""
            yield TurnSegment(TurnChunk("", opens=False, closes=True), "")

    def _next_chunk(self, text: str, passage: Passage | None = None) -> TurnChunk:
        chunk = TurnChunk(
            text,
            opens=not self._in_utterance,
            closes=not self._takes_deltas,
            passage=passage,
            user_text=self._user_text,
            user_audio=self._user_audio,
        )
        self._in_utterance = self._takes_deltas
        self._user_text = self._user_audio = None
        return chunk

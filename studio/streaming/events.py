"""The events that a speech stream reports to whoever opened it."""

from collections.abc import Callable
from dataclasses import dataclass

from studio.core.errors import StudioError
from studio.core.events import Audio, Progress, WarningEvent, WordTime
from studio.library.take import Take


@dataclass(frozen=True)
class TurnStats:
    """The length and timings of the audio that a turn has produced so far."""

    turn: int  # counted from 1
    seconds: float = 0.0
    work_s: float = 0.0
    first_audio_s: float | None = None  # the latency from the turn's first text

    @property
    def rtf(self) -> float | None:
        """The real-time factor: seconds of work for each second of audio."""
        return self.work_s / self.seconds if self.seconds else None


@dataclass(frozen=True, eq=False)
class AudioChunk:
    """The next piece of a turn's audio, levelled and ready to play."""

    audio: Audio
    stats: TurnStats


@dataclass(frozen=True)
class WordsTimed:
    """Some words of a turn, as they were written, with their times from the start of the turn's audio."""

    turn: int
    words: tuple[WordTime, ...]


@dataclass(frozen=True)
class Ready:
    """The stream's model is loaded and warmed up."""


@dataclass(frozen=True)
class TurnDone:
    """All of a turn's text has been spoken."""

    stats: TurnStats


@dataclass(frozen=True)
class Failed:
    """A turn or another request failed. The stream stays open."""

    error: StudioError
    turn: int | None = None  # the number of the turn that the error ended, if any


@dataclass(frozen=True)
class Interrupted:
    """An interruption has taken effect, so no more audio from earlier turns will follow."""


@dataclass(frozen=True)
class Saved:
    """The session's audio was saved to the library as a take."""

    take: Take


# Progress reports whatever delays the speech: the queue, a download, compiling or loading.
StreamEvent = AudioChunk | WordsTimed | Progress | WarningEvent | Ready | TurnDone | Interrupted | Saved | Failed
EventHandler = Callable[[StreamEvent], None]  # a handler may block, which pauses the stream

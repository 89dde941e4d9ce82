"""What a stream tells its listener, in order."""

from collections.abc import Callable
from dataclasses import dataclass

from studio.core.errors import StudioError
from studio.core.events import Audio, Progress, WarningEvent
from studio.library.take import Take


@dataclass(frozen=True)
class TurnStats:
    """Of the turn so far."""

    turn: int  # from 1
    seconds: float = 0.0
    work_s: float = 0.0
    first_audio: float | None = None  # seconds from its first text

    @property
    def rtf(self) -> float | None:
        return self.work_s / self.seconds if self.seconds else None


@dataclass(frozen=True, eq=False)
class AudioChunk:
    audio: Audio
    figures: TurnStats


@dataclass(frozen=True)
class Ready:
    pass


@dataclass(frozen=True)
class TurnDone:
    figures: TurnStats


@dataclass(frozen=True)
class Failed:
    error: StudioError
    turn: int | None = None  # that it ends


@dataclass(frozen=True)
class Interrupted:
    """Nothing of the turns before this follows it."""


@dataclass(frozen=True)
class Saved:
    take: Take


# Progress is of what keeps the speech waiting: the queue, a download, compiling or loading.
StreamEvent = AudioChunk | Progress | WarningEvent | Ready | TurnDone | Interrupted | Saved | Failed
EventHandler = Callable[[StreamEvent], None]  # it may block, and the stream then waits

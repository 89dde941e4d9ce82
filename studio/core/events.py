"""The events that a pipeline yields while it works, and the interface of a pipeline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Progress:
    """A report of how far one phase of a job has come."""

    phase: str  # download, load, convert, save, or a key of the options' `workload`
    label: str
    fraction: float | None = None  # of this phase
    detail: str = ""
    remaining_s: float | None = None  # of this phase, if the sender can estimate it


@dataclass(frozen=True, eq=False)
class Audio:
    """Audio samples with their sample rate."""

    samples: "np.ndarray"  # float32, [channels, frames]
    rate: int

    @property
    def seconds(self) -> float:
        return self.samples.shape[1] / self.rate


@dataclass(frozen=True)
class PreviewEvent:
    """A piece of a song as it is decoded, for listening before the take is finished. It is no part of the result."""

    audio: Audio
    start_s: float  # in the finished take
    remaining_s: float  # of the sound that will follow it without a gap


@dataclass(frozen=True)
class WarningEvent:
    """A warning for the user about a take that was still made."""

    text: str


@dataclass(frozen=True)
class TranscriptEvent:
    """The words that a model recognised in a short clip."""

    text: str


@dataclass(frozen=True)
class LyricLine:
    """One line of a song's lyrics, with the times between which it is sung."""

    text: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class LyricTimesEvent:
    """The lines that a song sings, in order, as far as its model can tell."""

    lines: tuple[LyricLine, ...]


@dataclass(frozen=True)
class WordTime:
    """One word as it is written, with the marks that cling to it, and the times between which it is spoken."""

    word: str
    start_s: float
    end_s: float

    def shifted(self, seconds: float) -> "WordTime":
        """Return this word as it is timed in a recording that has so many more seconds before it."""
        return WordTime(self.word, round(self.start_s + seconds, 3), round(self.end_s + seconds, 3))

    def as_dict(self) -> dict[str, str | float]:
        """Return the word as the command line and the API write it."""
        return {"word": self.word, "start": self.start_s, "end": self.end_s}


@dataclass(frozen=True)
class WordTimesEvent:
    """The words of the `Audio` that a pipeline yields next, timed from the start of that piece."""

    words: tuple[WordTime, ...]


@dataclass(frozen=True)
class Segment:
    """A sentence or so of a transcript, with its words' times and the model's measures of its own confidence."""

    text: str
    start_s: float
    end_s: float
    words: tuple[WordTime, ...]
    language: str  # an ISO 639 code
    tokens: tuple[int, ...] = ()
    avg_logprob: float = 0.0
    no_speech_prob: float = 0.0
    compression_ratio: float = 0.0
    temperature: float = 0.0


@dataclass(frozen=True)
class SegmentsEvent:
    """The next segments of a recording's transcript. Every task whose result is text yields these."""

    segments: tuple[Segment, ...]


Event = (
    Progress | Audio | PreviewEvent | WarningEvent | TranscriptEvent | LyricTimesEvent | WordTimesEvent | SegmentsEvent
)
ProgressCallback = Callable[[Progress], None]


class Pipeline(Protocol):
    """A loaded model, as its family's `load` function returns it."""

    def run(self, options: Any, source: Any = None, raw: bool = False) -> Iterator[Event]:
        """Carry out one request, and yield its progress and results.

        `source` is the `Audio` to work on, a voice's `ReferenceClips`, or the `Recording` to make text from. Unless
        `raw` is set, the result is fitted to the source audio.
        """

"""What a pipeline yields while it works."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Progress:
    phase: str  # download, load, convert, save, or a key of the options' `workload`
    label: str
    fraction: float | None = None  # of this phase
    detail: str = ""
    remaining_s: float | None = None  # of this phase, where its sender knows best


@dataclass(frozen=True, eq=False)
class Audio:
    samples: "np.ndarray"  # float32, [channels, frames]
    rate: int

    @property
    def seconds(self) -> float:
        return self.samples.shape[1] / self.rate


@dataclass(frozen=True)
class WarningEvent:
    """Something the user should know about a take that was made all the same."""

    text: str


@dataclass(frozen=True)
class TranscriptEvent:
    """The words in a recording."""

    text: str


Event = Progress | Audio | WarningEvent | TranscriptEvent
ProgressCallback = Callable[[Progress], None]


class Pipeline(Protocol):
    def run(self, options: Any, source: Any = None, raw: bool = False) -> Iterator[Event]:
        """`source` is the `Audio` to work on, to which the result is fitted unless `raw`; or a voice's `Clips`."""

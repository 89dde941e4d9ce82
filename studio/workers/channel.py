"""The two-way channel between the studio and a worker: pickled messages over a pair of pipes.

Both ends are our own code. A full pipe blocks the worker, which bounds the memory between them. It never blocks the
studio, which sends one request at a time and has to stay free to end a worker that no longer reads.
"""

import pickle
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from studio.core.clips import ReferenceClips
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.options import Options
from studio.core.plan import Plan
from studio.engines.fallbacks import Fallback
from studio.hardware.verdicts import SelfCheckVerdict
from studio.speech.conversation import TurnChunk
from studio.speech.options import SpeechOptions


@dataclass(frozen=True)
class LoadRequest:
    model: str
    family: str
    folder: Path
    plan: Plan
    cache: Path
    stage_plans: Mapping[str, Plan] = field(default_factory=dict)  # of the stages that have stepped down


@dataclass(frozen=True)
class RunRequest:
    options: Options | None
    source: Audio | ReferenceClips | None
    raw: bool


@dataclass(frozen=True)
class BatchRequest:
    """A run that answers with one piece of sound for each of the options' passages."""

    options: SpeechOptions
    clips: ReferenceClips


@dataclass(frozen=True)
class CheckRequest:
    """Load the model beside its float32 reference, and run a trial. The worker is of no use afterwards."""

    load: LoadRequest
    trial: RunRequest


@dataclass(frozen=True)
class CurrentStage:
    """During a Check, the stage to blame if the worker dies now. Between stages, it has no name."""

    stage: str = ""
    fallbacks: tuple[Fallback, ...] = ()


@dataclass(frozen=True)
class StreamRequest:
    """A run that goes on from the stream's earlier ones."""

    stream: str
    options: SpeechOptions
    clips: ReferenceClips | None
    cue: TurnChunk


@dataclass(frozen=True)
class ForgetStream:
    """The stream has closed. This has no answer."""

    stream: str


@dataclass(frozen=True)
class StopRequest:
    """Ends the run in hand at its next event. Harmless if none is."""


@dataclass(frozen=True)
class FinalReply:
    """The last answer to a Load, a Check, a Run, a Recite or a Say."""

    error: StudioError | None = None
    compile_s: float = 0.0
    healthy: bool = True  # false after an error that we did not foresee, when the worker's state is unknown
    verdict: SelfCheckVerdict | None = None


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing, self._sending = incoming, outgoing, threading.Lock()

    def send(self, message: object) -> None:
        with self._sending:
            pickle.dump(message, self._outgoing, pickle.HIGHEST_PROTOCOL)
            self._outgoing.flush()

    def receive(self) -> Any:
        """The next message, or None once the other end has gone."""
        try:
            return pickle.load(self._incoming)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return None


class Outbox:
    """Writes messages to a pipe in order, on a thread of its own, so that sending never waits for the reader."""

    def __init__(self, outgoing: IO[bytes]) -> None:
        self._waiting = SimpleQueue[bytes]()
        threading.Thread(target=self._write, args=[outgoing], daemon=True).start()

    def send(self, message: object) -> None:
        self._waiting.put(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def close(self) -> None:
        self._waiting.put(b"")

    def _write(self, outgoing: IO[bytes]) -> None:
        while message := self._waiting.get():
            with suppress(OSError, ValueError):  # a dead worker shows when we next listen
                outgoing.write(message)
                outgoing.flush()
            del message  # it may hold a whole song

"""This module defines the messages between the studio and a worker, which are pickled over a pair of pipes.

Both ends are our own code. A full pipe blocks the worker, which bounds the memory between them. It never blocks the
studio, which sends one request at a time and must stay free to kill a worker that has stopped reading.
"""

import pickle
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any

from studio.core.clips import ReferenceClips
from studio.core.errors import StudioError
from studio.core.events import Audio
from studio.core.options import Options
from studio.core.plan import Plan
from studio.engines.fallbacks import Fallback
from studio.hardware.verdicts import SelfCheckVerdict
from studio.speech.conversation import TurnChunk
from studio.speech.listening import SpeechClip
from studio.speech.options import SpeechOptions

if TYPE_CHECKING:
    from studio.audio.recordings import Recording

MAX_CACHES = 4  # per worker; a model that streams text in keeps hundreds of megabytes for each conversation


@dataclass(frozen=True)
class LoadRequest:
    """This message asks a worker to load a model on a plan."""

    model: str
    family: str
    folder: Path
    plan: Plan
    cache: Path  # the root of the compiled cache
    stage_plans: Mapping[str, Plan] = field(default_factory=dict)  # for the stages that have stepped down


@dataclass(frozen=True)
class RunRequest:
    """This message asks a worker to run its model's pipeline once, and to send back the events."""

    options: Options | None
    source: "Audio | ReferenceClips | Recording | None"
    raw: bool


@dataclass(frozen=True)
class BatchRequest:
    """This message asks a worker to speak several passages as a batch, and to send back the audio of each."""

    options: SpeechOptions
    clips: ReferenceClips


@dataclass(frozen=True)
class ClipsRequest:
    """This message asks a worker to transcribe several short clips, and to send back the words of each."""

    clips: tuple[SpeechClip, ...]


@dataclass(frozen=True)
class AlignRequest:
    """This message asks a worker when each word of a known text is spoken in a clip."""

    clip: SpeechClip
    text: str


@dataclass(frozen=True)
class CheckRequest:
    """This message asks a worker to run a self-check: a short trial that is compared with float32 PyTorch.

    The worker cannot be used afterwards.
    """

    load: LoadRequest
    trial: RunRequest


@dataclass(frozen=True)
class CurrentStage:
    """During a self-check, a worker sends this to say which stage to blame if it dies.

    The name is empty between stages.
    """

    stage: str = ""
    fallbacks: tuple[Fallback, ...] = ()


@dataclass(frozen=True)
class StreamRequest:
    """This message asks a worker to speak the next piece of a stream, continuing from the earlier ones."""

    stream: str
    options: SpeechOptions
    clips: ReferenceClips | None
    chunk: TurnChunk


WorkRequest = RunRequest | BatchRequest | StreamRequest | ClipsRequest | AlignRequest  # these need a loaded model


@dataclass(frozen=True)
class ForgetStream:
    """This message tells a worker that a stream has closed, so that it can drop its state. There is no reply."""

    stream: str


@dataclass(frozen=True)
class StopRequest:
    """This message tells a worker to end the current run at its next event. It is ignored if nothing is running."""


@dataclass(frozen=True)
class FinalReply:
    """A worker's last message in answer to a request, which says how the request ended."""

    error: StudioError | None = None
    compile_s: float = 0.0
    healthy: bool = True  # false after an unexpected error, when the worker's state is unknown
    verdict: SelfCheckVerdict | None = None


class Channel:
    """One end of the connection between the studio and a worker, which sends and receives pickled messages."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        with self._sending:
            pickle.dump(message, self._outgoing, pickle.HIGHEST_PROTOCOL)
            self._outgoing.flush()

    def receive(self) -> Any:
        """Wait for the next message, and return None if the other end has closed."""
        try:
            return pickle.load(self._incoming)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return None


class Outbox:
    """An outbox writes messages to a pipe in order, on its own thread, so that sending never waits for the reader."""

    def __init__(self, outgoing: IO[bytes]) -> None:
        self._waiting = SimpleQueue[bytes]()
        threading.Thread(target=self._write, args=[outgoing], daemon=True).start()

    def send(self, message: object) -> None:
        self._waiting.put(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def close(self) -> None:
        self._waiting.put(b"")

    def _write(self, outgoing: IO[bytes]) -> None:
        while message := self._waiting.get():
            with suppress(OSError, ValueError):  # a dead worker is noticed at the next receive
                outgoing.write(message)
                outgoing.flush()
            del message  # it may hold a whole song

"""The open streams, and how they and the takes share the studio."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from studio.core.errors import BusyError
from studio.core.formatting import format_duration
from studio.jobs.queue import Job, JobQueue
from studio.streaming.synthesizer import StreamSynthesizer
from studio.workers.conversations import MAX_CACHES

MAX_STREAMS = 64
MAX_SPEAKING, MAX_SPEAKING_SLOWLY = 16, MAX_CACHES
QUICK_RTF = 0.25
MAX_WAIT_S = 10  # of speech, behind takes
MAX_GIVING_WAY_S = 120  # of a take, to the turns that are under way
IDLE_S = 10  # after which an open turn keeps nobody waiting


@dataclass(eq=False)
class StreamSlot:
    admission: "StreamAdmission"
    speaker: StreamSynthesizer
    expected_rtf: float
    wait_if_busy: bool
    hang_up: Callable[[], None] = lambda: None
    turns: int = 0  # that have begun and not ended

    @property
    def model(self) -> str:
        return self.speaker.resolved.card.id

    @property
    def speaking(self) -> bool:
        return self.turns > 0 and self.speaker.idle_s < IDLE_S


class StreamAdmission:
    def __init__(self, queue: JobQueue) -> None:
        self._queue, self._lock = queue, threading.Lock()
        self._connections: list[StreamSlot] = []
        queue.should_wait = self._would_silence_speech

    @property
    def open_streams(self) -> int:
        return len(self._connections)

    def connect(self, speaker: StreamSynthesizer, expected_rtf: float, wait_if_busy: bool) -> StreamSlot:
        connection = StreamSlot(self, speaker, expected_rtf, wait_if_busy)
        with self._lock:
            if len(self._connections) >= MAX_STREAMS:
                raise BusyError(f"The studio is busy with its limit of {MAX_STREAMS} open streams; close one first.")
            self._connections = [*self._connections, connection]
        return connection

    def disconnect(self, connection: StreamSlot) -> bool:
        """Returns whether another stream wants the same model."""
        with self._lock:
            self._connections = [other for other in self._connections if other is not connection]
            return any(other.model == connection.model for other in self._connections)

    def begin_turn(self, connection: StreamSlot) -> None:
        with self._lock:
            if not (connection.wait_if_busy or connection.turns):
                self.require_no_long_wait(connection)
                self._require_room(connection)
            connection.speaker.touch()
            connection.turns += 1

    def end_turn(self, connection: StreamSlot) -> None:
        with self._lock:
            connection.turns -= 1

    def require_no_long_wait(self, connection: StreamSlot) -> None:
        ahead = [job for job in self._queue.jobs() if job.active and not (job.stopping or job.urgent)]
        wait_s = sum(job.remaining_s() or job.expected_s for job in ahead)
        if wait_s > MAX_WAIT_S and not connection.wait_if_busy:
            raise BusyError(
                f"The studio is busy making a take for about {format_duration(wait_s)}; try again after it."
            )

    def close(self) -> None:
        for connection in self._connections:
            connection.hang_up()

    def _require_room(self, connection: StreamSlot) -> None:
        quick = connection.expected_rtf < QUICK_RTF and not connection.speaker.options.TAKES_DELTAS
        speaking = sum(other.speaking and other.model == connection.model for other in self._connections)
        if speaking >= (MAX_SPEAKING if quick else MAX_SPEAKING_SLOWLY):
            name = connection.speaker.resolved.card.name
            raise BusyError(f"{name} is busy with {speaking} other streams; try again in a moment.")

    def _would_silence_speech(self, job: Job) -> bool:
        is_long, has_waited = job.expected_s > MAX_WAIT_S, time.monotonic() - job.queued_at > MAX_GIVING_WAY_S
        return is_long and not has_waited and any(connection.speaking for connection in self._connections)

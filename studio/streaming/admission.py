"""Admission control for speech streams: how many may be open or speaking, and how they share the job queue."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from studio.core.errors import BusyError
from studio.core.formatting import format_duration
from studio.jobs.queue import Job, JobQueue
from studio.streaming.synthesizer import StreamSynthesizer
from studio.workers.channel import MAX_CACHES

MAX_STREAMS = 64
MAX_TURNS_PER_FAST_MODEL = 16
MAX_TURNS_PER_SLOW_MODEL = MAX_CACHES
MAX_FAST_RTF = 0.25  # a model with a lower real-time factor counts as fast
MAX_SPEECH_WAIT_S = 10  # how long speech may wait behind takes before it is refused
MAX_TAKE_WAIT_S = 120  # how long a take is held back for turns that are under way
IDLE_S = 10  # an open turn that has been quiet this long no longer holds anything up


@dataclass(eq=False)
class StreamSlot:
    """One open stream's entry in `StreamAdmission`, which tracks whether it is speaking."""

    synthesizer: StreamSynthesizer
    expected_rtf: float
    wait_if_busy: bool
    close_stream: Callable[[], None] = lambda: None
    open_turns: int = 0

    @property
    def model(self) -> str:
        return self.synthesizer.resolved.card.id

    @property
    def is_speaking(self) -> bool:
        return self.open_turns > 0 and self.synthesizer.idle_s < IDLE_S


class StreamAdmission:
    """Refuses streams and turns that this computer could not keep up with, by raising `BusyError`.

    It also holds long takes back in the queue while a turn is being spoken, so that the speech has no gap.
    """

    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue
        self._lock = threading.Lock()
        self._slots: list[StreamSlot] = []  # replaced, never mutated, so that it can be read without the lock
        queue.should_wait = self._would_delay_speech

    @property
    def open_streams(self) -> int:
        return len(self._slots)

    def admit(self, slot: StreamSlot) -> None:
        with self._lock:
            if len(self._slots) >= MAX_STREAMS:
                raise BusyError(f"The studio is busy with its limit of {MAX_STREAMS} open streams; close one first.")
            self._slots = [*self._slots, slot]

    def release(self, slot: StreamSlot) -> bool:
        """Remove a stream, and return whether another stream still uses its model."""
        with self._lock:
            self._slots = [other for other in self._slots if other is not slot]
            return any(other.model == slot.model for other in self._slots)

    def begin_turn(self, slot: StreamSlot) -> None:
        """Count a new turn. It is never refused if the stream is already in a turn, or is willing to wait."""
        with self._lock:
            if not (slot.wait_if_busy or slot.open_turns):
                self.require_short_wait(slot)
                self._require_capacity(slot)
            slot.synthesizer.mark_active()
            slot.open_turns += 1

    def end_turn(self, slot: StreamSlot) -> None:
        with self._lock:
            slot.open_turns -= 1

    def is_speaking(self) -> bool:
        return any(slot.is_speaking for slot in self._slots)

    def require_short_wait(self, slot: StreamSlot) -> None:
        """Refuse speech that would have to wait long behind the takes in the queue."""
        ahead = [job for job in self._queue.jobs() if job.active and not (job.stopping or job.urgent)]
        wait_s = sum(job.remaining_s() or job.expected_s for job in ahead)
        if wait_s > MAX_SPEECH_WAIT_S and not slot.wait_if_busy:
            raise BusyError(
                f"The studio is busy making a take for about {format_duration(wait_s)}; try again after it."
            )

    def close_streams(self) -> None:
        for slot in self._slots:
            slot.close_stream()

    def _require_capacity(self, slot: StreamSlot) -> None:
        is_fast = slot.expected_rtf < MAX_FAST_RTF and not slot.synthesizer.options.TAKES_DELTAS
        max_turns = MAX_TURNS_PER_FAST_MODEL if is_fast else MAX_TURNS_PER_SLOW_MODEL
        speaking = sum(other.is_speaking and other.model == slot.model for other in self._slots)
        if speaking >= max_turns:
            name = slot.synthesizer.resolved.card.name
            raise BusyError(f"{name} is busy with {speaking} other streams; try again in a moment.")

    def _would_delay_speech(self, job: Job) -> bool:
        is_long = job.expected_s > MAX_SPEECH_WAIT_S
        has_waited_enough = time.monotonic() - job.queued_at > MAX_TAKE_WAIT_S
        return is_long and not has_waited_enough and self.is_speaking()

"""A job: work that waits its turn, reports its progress and can be stopped."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, Literal, TypeVar
from uuid import uuid4

from studio.core.errors import BusyError, StoppedError, StudioError, to_studio_error
from studio.core.events import Progress, ProgressCallback
from studio.core.formatting import format_duration
from studio.core.log import logger

T = TypeVar("T")
State = Literal["queued", "running", "done", "stopped", "failed"]
KEPT_JOBS = 50  # that have ended, for the page to show
MAX_WAITING = 1000


class Job(Generic[T]):
    def __init__(
        self, kind: str, subject: str, work: "Callable[[Job[T]], T]", on_progress: ProgressCallback | None = None
    ) -> None:
        self.id, self.kind, self.subject = uuid4().hex, kind, subject
        self.state: State = "queued"
        self.progress = Progress("queued", "Waiting for its turn")
        self.warnings: list[str] = []
        self.remaining_s: Callable[[], float | None] = lambda: self.progress.remaining_s
        self.model, self.expected_s = "", 0.0  # where they are known
        self.recipe: dict[str, Any] | None = None  # of a job that makes a take
        self.on_end: Callable[[], None] | None = None
        self.queued_at = time.monotonic()
        self.urgent = self.stopping = False
        self.value: T | None = None
        self.error: StudioError | None = None
        self._work: Callable[[Job[T]], T] | None = work
        self._on_progress = on_progress
        self._interrupt: Callable[[], None] | None = None
        self._lock, self._ended = threading.RLock(), threading.Event()

    @property
    def active(self) -> bool:
        return not self._ended.is_set()

    def progress_text(self) -> str:
        """Such as "step 3 of 60 · about 4 min left"."""
        remaining_s = self.remaining_s()
        left = f"about {format_duration(remaining_s)} left" if remaining_s else ""
        return " · ".join(filter(None, [self.progress.detail, left]))

    def result(self) -> T:
        """Wait for the job to end. Ctrl-C stops it."""
        try:
            while not self._ended.wait(0.2):  # a bare wait would be deaf to Ctrl-C on Windows
                pass
        except KeyboardInterrupt:
            self.stop()
            raise
        if self.error:
            raise self.error
        return self.value  # type: ignore[return-value]

    def stop(self) -> None:
        with self._lock:
            self.stopping = True
            if self.state == "queued":
                self._end(StoppedError())
            elif self._interrupt:
                self._interrupt()
                logger.info("A stop was asked at {}", self.progress.detail or self.progress.phase)

    def report(self, progress: Progress) -> None:
        self.progress = progress
        if self._on_progress:
            self._on_progress(progress)

    def report_or_stop(self, progress: Progress) -> None:
        """For work in this process, which ends at its next report."""
        self.end_if_stopped()
        self.report(progress)

    def end_if_stopped(self) -> None:
        if self.stopping:
            raise StoppedError

    @contextmanager
    def interrupted_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """For work in another process, which has to be told."""
        with self._lock:
            self._interrupt = interrupt
        try:
            self.end_if_stopped()
            yield
        finally:
            with self._lock:
                self._interrupt = None

    def run(self) -> None:
        with self._lock:
            if not (work := self._work):
                return
            self.state = "running"
        try:
            self.value = work(self)
        except Exception as error:  # noqa: BLE001
            where, unforeseen = self.progress.detail or self.progress.phase, not isinstance(error, StudioError)
            logger.opt(exception=unforeseen).warning("A {} job ended at {}: {}", self.kind, where, error)
            failure = StoppedError() if self.stopping else to_studio_error(error)
            self._end(type(failure)(*failure.args))  # a fresh one: a traceback would keep the job's audio alive
        else:
            self._end(None)

    def _end(self, error: StudioError | None) -> None:
        self.error, self._work = error, None
        self.state = "done" if error is None else "stopped" if isinstance(error, StoppedError) else "failed"
        self._ended.set()
        if on_end := self.on_end:
            self.on_end = None
            on_end()


class JobQueue:
    """Runs jobs in order, `width` at a time. While the next one `should_wait`, only urgent ones run."""

    def __init__(self, width: int = 1) -> None:
        self._threads = ThreadPoolExecutor(width, "jobs")
        self._jobs: list[Job] = []
        self._waiting: list[Job] = []
        self._lock, self._closed = threading.Condition(), False
        self.should_wait: Callable[[Job], bool] = lambda job: False

    def add(self, job: Job[T]) -> Job[T]:
        with self._lock:
            if self._closed:
                raise StudioError("This studio has been closed; open another.")
            if not job.urgent and sum(other.active for other in self._waiting) >= MAX_WAITING:
                raise BusyError(f"The queue is at its limit of {MAX_WAITING:,} jobs; let some finish, or stop them.")
            forgotten = [old for old in self._jobs if not old.active][:-KEPT_JOBS]
            self._jobs = [*(old for old in self._jobs if old not in forgotten), job]
            self._waiting.append(job)
            self._threads.submit(self._run_next)
            self._lock.notify()
        return job

    def jobs(self, *kinds: str) -> list[Job]:
        """Oldest first; of every kind unless some are named."""
        return [job for job in self._jobs if not kinds or job.kind in kinds]

    def stop(self, *kinds: str) -> None:
        for job in reversed(self.jobs(*kinds)):  # the waiting ones first, so that none starts in between
            job.stop()

    def stop_job(self, job_id: str) -> None:
        for job in self._jobs:
            if job.id == job_id:
                job.stop()

    def forget(self, job_id: str) -> None:
        with self._lock:
            self._jobs = [job for job in self._jobs if job.active or job.id != job_id]

    def join(self) -> None:
        with self._lock:
            self._closed = True
        self._threads.shutdown()

    def _run_next(self) -> None:
        with self._lock:
            while not (job := self._next()):
                self._lock.wait(0.1)
            self._waiting.remove(job)
        job.run()

    def _next(self) -> Job | None:
        first = self._waiting[0]
        held = first.active and self.should_wait(first)
        return next((job for job in self._waiting if job.urgent or not held), None)

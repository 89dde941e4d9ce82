"""This module defines jobs, which report their progress and can be stopped, and the queue that runs them."""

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
from studio.core.plan import Plan
from studio.jobs.preview import SongPreview

T = TypeVar("T")
JobState = Literal["queued", "running", "done", "stopped", "failed"]
MAX_ENDED_JOBS = 50  # remembered for the web UI to show
MAX_WAITING_JOBS = 1000
MAX_JOB_WARNINGS = 50


class Job(Generic[T]):
    """A piece of background work with its state, progress, warnings and result. Any thread may stop or await it."""

    def __init__(
        self, kind: str, subject: str, work: "Callable[[Job[T]], T]", on_progress: ProgressCallback | None = None
    ) -> None:
        self.id = uuid4().hex
        self.kind = kind  # a task's name, or a model's id for a download
        self.subject = subject  # the title that the user sees
        self.queued_at = time.monotonic()

        # Whoever creates the job sets these where they apply.
        self.model = ""
        self.plan: Plan | None = None
        self.expected_s = 0.0
        self.recipe: dict[str, Any] | None = None
        self.urgent = False  # it runs even while the queue holds other jobs back
        self.remaining_s: Callable[[], float | None] = lambda: self.progress.remaining_s
        self.on_end: Callable[[], None] | None = None
        self.preview: SongPreview | None = None  # it is dropped when the job ends

        self.state: JobState = "queued"
        self.progress = Progress("queued", "Waiting for its turn")
        self.warnings: list[str] = []
        self.stopping = False
        self.value: T | None = None
        self.error: StudioError | None = None

        self._work: Callable[[Job[T]], T] | None = work
        self._on_progress = on_progress
        self._interrupt: Callable[[], None] | None = None
        self._lock = threading.RLock()
        self._ended = threading.Event()

    @property
    def active(self) -> bool:
        return not self._ended.is_set()

    def progress_text(self) -> str:
        """Describe the progress, as in "step 3 of 60 · about 4 min left"."""
        remaining_s = self.remaining_s()
        left = f"about {format_duration(remaining_s)} left" if remaining_s else ""
        return " · ".join(filter(None, [self.progress.detail, left]))

    def result(self) -> T:
        """Wait for the job to end, then return its value or raise its error. Ctrl-C stops the job."""
        try:
            while not self._ended.wait(0.2):  # a bare wait would ignore Ctrl-C on Windows
                pass
        except KeyboardInterrupt:
            self.stop()
            raise
        if self.error:
            raise self.error
        return self.value  # type: ignore[return-value]

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait for the job to end, and return whether it has."""
        return self._ended.wait(timeout_s)

    def stop(self) -> None:
        """Ask the job to stop, without waiting for it to do so."""
        with self._lock:
            self.stopping = True
            if self.state == "queued":
                self._end(StoppedError())
            elif self._interrupt:
                self._interrupt()
                logger.info("A stop was asked at {}", self.progress.detail or self.progress.phase)

    def warn(self, text: str) -> None:
        """Add a warning, unless the job has it already or has too many."""
        if text not in self.warnings and len(self.warnings) < MAX_JOB_WARNINGS:
            self.warnings.append(text)

    def report(self, progress: Progress) -> None:
        self.progress = progress
        if self._on_progress:
            self._on_progress(progress)

    def report_or_stop(self, progress: Progress) -> None:
        """Report progress, or raise `StoppedError` if the job has been asked to stop."""
        self.end_if_stopped()
        self.report(progress)

    def end_if_stopped(self) -> None:
        if self.stopping:
            raise StoppedError

    @contextmanager
    def interrupted_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Call `interrupt` if the job is stopped during the block. Work in another process needs this."""
        with self._lock:
            self._interrupt = interrupt
        try:
            self.end_if_stopped()
            yield
        finally:
            with self._lock:
                self._interrupt = None

    def run(self) -> None:
        """Do the work in the calling thread, unless the job was stopped while it waited."""
        with self._lock:
            if not (work := self._work):
                return
            self.state = "running"
        try:
            self.value = work(self)
        except Exception as error:  # noqa: BLE001
            where = self.progress.detail or self.progress.phase
            is_unexpected = not isinstance(error, StudioError)
            logger.opt(exception=is_unexpected).warning("A {} job ended at {}: {}", self.kind, where, error)
            failure = StoppedError() if self.stopping else to_studio_error(error)
            self._end(type(failure)(*failure.args))  # a copy, since a traceback would keep the job's audio alive
        else:
            self._end(None)

    def _end(self, error: StudioError | None) -> None:
        self.error = error
        self._work = None
        if error is None:
            self.state = "done"
        else:
            self.state = "stopped" if isinstance(error, StoppedError) else "failed"
        self.preview = None
        self._ended.set()
        if on_end := self.on_end:
            self.on_end = None
            on_end()


class JobQueue:
    """Runs jobs on background threads in the order of their arrival, `width` at a time.

    While `should_wait` is true of the next job, only urgent jobs run. Streams use this to keep their speech going.
    """

    def __init__(self, width: int = 1) -> None:
        self._threads = ThreadPoolExecutor(width, "jobs")
        self._jobs: list[Job] = []
        self._waiting: list[Job] = []
        self._lock = threading.Condition()
        self._closed = False
        self.should_wait: Callable[[Job], bool] = lambda job: False

    def add(self, job: Job[T]) -> Job[T]:
        with self._lock:
            if self._closed:
                raise StudioError("This studio has been closed; open another.")
            if not job.urgent and sum(other.active for other in self._waiting) >= MAX_WAITING_JOBS:
                raise BusyError(
                    f"The queue is at its limit of {MAX_WAITING_JOBS:,} jobs; let some finish, or stop them."
                )
            forgotten = [old for old in self._jobs if not old.active][:-MAX_ENDED_JOBS]
            self._jobs = [*(old for old in self._jobs if old not in forgotten), job]
            self._waiting.append(job)
            self._threads.submit(self._run_next)
            self._lock.notify()
        return job

    def jobs(self, *kinds: str) -> list[Job]:
        """Return the jobs of these kinds, or of every kind if none is named, oldest first."""
        return [job for job in self._jobs if not kinds or job.kind in kinds]

    def stop(self, *kinds: str) -> None:
        for job in reversed(self.jobs(*kinds)):  # the waiting ones first, so that none starts in between
            job.stop()

    def stop_job(self, job_id: str) -> None:
        for job in self._jobs:
            if job.id == job_id:
                job.stop()

    def forget(self, job_id: str) -> None:
        """Drop a job from the list, if it has ended."""
        with self._lock:
            self._jobs = [job for job in self._jobs if job.active or job.id != job_id]

    def join(self) -> None:
        """Refuse new jobs, and wait for the others to end."""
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

"""This module starts a worker process and talks to it from the studio."""

import signal
import subprocess
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO, Any

from studio.core.errors import StoppedError, StudioError
from studio.core.events import Event
from studio.core.log import logger
from studio.core.processes import start_module
from studio.hardware.verdicts import SelfCheckVerdict
from studio.workers.channel import (
    Channel,
    CheckRequest,
    CurrentStage,
    FinalReply,
    ForgetStream,
    LoadRequest,
    Outbox,
    RunRequest,
    StopRequest,
    WorkRequest,
)
from studio.workers.watchdog import GPU_IDLE_FACTOR, Watchdog

KILLED_STATUSES = (-9, -15)  # killed by the user or for lack of memory, which no other plan would cure
SIGBUS_STATUS = -getattr(signal, "SIGBUS", 7)  # a mapped file was truncated, which Windows does not allow
MAX_KEPT_LINES = 20  # lines of a worker's output that are kept to explain a crash
OnEvent = Callable[[Event], None]


class WorkerDiedError(StudioError):
    """A worker process crashed or was killed before it answered."""


class WorkerHungError(WorkerDiedError):
    """A worker process stopped responding, so its watchdog killed it."""


class Worker:
    """The studio's handle on one worker process, through which it loads, checks, runs and stops a model."""

    def __init__(self, request: LoadRequest, name: str) -> None:
        self.request = request
        self._name = name
        self.ready = self.stopping = self._abandoned = False
        self._watchdog: Watchdog | None = None
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def stalled(self) -> bool:
        """Return whether we are waiting for an answer from a process that has been idle for a while."""
        return bool(self._watchdog and self._watchdog.stalled)

    def load(self, on_event: OnEvent) -> float:
        """Load the model, and return the seconds spent on converting and compiling it."""
        try:
            if compile_s := self._send_request(self.request, on_event).compile_s:
                # Converting leaves a gigabyte of libraries and fragmented heap, so restart and load from the cache.
                self._end()
                self._start()
                compile_s += self._send_request(self.request, on_event).compile_s
        except BaseException:
            self.close()
            raise
        self.ready = True
        return compile_s

    def check(self, trial: RunRequest, on_event: OnEvent) -> SelfCheckVerdict:
        """Run a self-check and return its verdict, which may be a crash or a hang. This always ends the worker."""
        running = CurrentStage()

        def on_message(message: Event | CurrentStage) -> None:
            nonlocal running
            if isinstance(message, CurrentStage):
                running = message
            else:
                on_event(message)

        with closing(self):
            try:
                return self._send_request(CheckRequest(self.request, trial), on_message).verdict or SelfCheckVerdict()
            except WorkerHungError:
                return SelfCheckVerdict(fault="hang", stage=running.stage, fallbacks=running.fallbacks)
            except WorkerDiedError:
                if (status := self._process.returncode) in KILLED_STATUSES:
                    raise
                self._log_thread.join(5)
                cause = "\n".join([*self._last_lines.copy(), f"The worker ended with status {status}."])
                return SelfCheckVerdict(fault="crash", stage=running.stage, cause=cause, fallbacks=running.fallbacks)

    def run(self, request: WorkRequest, on_event: OnEvent) -> float:
        """Run a request, passing its events to `on_event`. Return the seconds spent on converting and compiling."""
        return self._send_request(request, on_event).compile_s

    def forget_stream(self, stream: str) -> None:
        """Tell the worker to drop a closed stream's state. Any thread may call this."""
        if self.ready:
            self._outbox.send(ForgetStream(stream))

    def stop(self) -> None:
        """End every run of the current lease within a step, or abandon loading. Any thread may call this.

        A loaded model stays loaded. If the worker is frozen, or its step takes minutes, the watchdog kills it.
        """
        self.stopping = True
        if self.ready:
            self._outbox.send(StopRequest())
        else:
            self._abandoned = True
            self._process.kill()

    def close(self) -> None:
        self._abandoned = True
        self._end()

    def _start(self) -> None:
        self._process = process = start_module("studio.workers.main")
        assert process.stdin is not None
        assert process.stdout is not None
        self._channel = Channel(process.stdout, process.stdin)
        self._outbox = Outbox(process.stdin)
        # This also runs when a studio is dropped without being closed.
        self._end = weakref.finalize(self, _kill, process, self._outbox)
        self._last_lines = deque[str](maxlen=MAX_KEPT_LINES)
        output = process.stderr, self.request.model, self._last_lines
        self._log_thread = threading.Thread(target=_log_output, args=output, daemon=True)
        self._log_thread.start()
        if self._abandoned:
            process.kill()

    def _send_request(
        self,
        request: LoadRequest | CheckRequest | WorkRequest,
        on_event: Callable[[Any], None],
    ) -> FinalReply:
        """Send a request, pass its events to `on_event`, and return the final reply or raise its error."""
        self._outbox.send(request)
        if self.stopping:  # the worker ignores a stop that arrives between runs
            self._outbox.send(StopRequest())
        is_check = isinstance(request, CheckRequest)  # a check's steps are short on any chip
        idle_factor = 1 if is_check or self.request.plan.device == "cpu" else GPU_IDLE_FACTOR
        watchdog = Watchdog(
            self.pid, self._process.kill, lambda: self.stopping, idle_factor=idle_factor, limits_silence=is_check
        )
        self._watchdog = watchdog
        try:
            with closing(watchdog):
                while (message := self._channel.receive()) and not isinstance(message, FinalReply):
                    with watchdog.pause():
                        on_event(message)
        except BaseException:  # the rest of the answer is still in the channel
            self.close()
            raise
        finally:
            self._watchdog = None
        if message is None:
            with suppress(subprocess.TimeoutExpired):  # let it exit with its own status before we kill it
                self._process.wait(5)
        if message is None or not message.healthy:
            self._end()
        if message is None:
            if self._abandoned or (watchdog.timed_out and self.stopping):
                raise StoppedError
            raise self._hang_error() if watchdog.timed_out else self._death_error()
        if message.error:
            raise message.error
        return message

    def _hang_error(self) -> StudioError:
        logger.error("The {} worker hung, and was ended", self.request.model)
        return WorkerHungError(f"The worker running {self._name} stopped responding, and was ended; try again.")

    def _death_error(self) -> StudioError:
        logger.error("The {} worker ended with status {}", self.request.model, self._process.returncode)
        if self._process.returncode == SIGBUS_STATUS:
            return WorkerDiedError(f"A file of {self._name}'s was cut short or lost its drive while in use; try again.")
        return WorkerDiedError(
            f"The worker running {self._name} was killed or crashed, perhaps for lack of memory; "
            "close other programs and try again."
        )


def _kill(process: "subprocess.Popen[bytes]", outbox: Outbox) -> None:
    outbox.close()
    process.kill()  # it holds nothing that needs saving
    process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            if pipe:
                pipe.close()


def _log_output(output: IO[bytes], model: str, last_lines: deque[str]) -> None:
    with output:
        for line in output:
            text = line.decode(errors="replace").rstrip()
            last_lines.append(text)
            logger.info("{}: {}", model, text)

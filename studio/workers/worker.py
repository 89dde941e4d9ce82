"""The studio's end of one worker process."""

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
    BatchRequest,
    Channel,
    CheckRequest,
    CurrentStage,
    FinalReply,
    ForgetStream,
    LoadRequest,
    Outbox,
    RunRequest,
    StopRequest,
    StreamRequest,
)
from studio.workers.watchdog import GPU_PATIENCE, Watchdog

KILLED = (-9, -15)  # by the user or for lack of memory, which no other plan would cure
FILE_CUT = -getattr(signal, "SIGBUS", 7)  # under its mapping, which Windows does not allow
LAST_LINES = 20  # of a worker's output, which are kept to explain a crash
OnEvent = Callable[[Event], None]


class WorkerDiedError(StudioError):
    pass


class WorkerHungError(WorkerDiedError):
    pass


class Worker:
    def __init__(self, request: LoadRequest, name: str) -> None:
        self.request, self._name = request, name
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
        """Whether an answer is awaited, and the process has done nothing for a while."""
        return bool(self._watchdog and self._watchdog.stalled)

    def load(self, on_event: OnEvent) -> float:
        """Returns the seconds that went on converting and compiling."""
        try:
            if compile_s := self._ask(self.request, on_event).compile_s:
                # Converting leaves a gigabyte of libraries and scattered heap behind; a new process has neither.
                self._end()
                self._start()
                compile_s += self._ask(self.request, on_event).compile_s
        except BaseException:
            self.close()
            raise
        self.ready = True
        return compile_s

    def check(self, trial: RunRequest, on_event: OnEvent) -> SelfCheckVerdict:
        """Ends the worker, whatever it finds."""
        running = CurrentStage()

        def hear(message: Event | CurrentStage) -> None:
            nonlocal running
            if isinstance(message, CurrentStage):
                running = message
            else:
                on_event(message)

        with closing(self):
            try:
                return self._ask(CheckRequest(self.request, trial), hear).verdict or SelfCheckVerdict()
            except WorkerHungError:
                return SelfCheckVerdict(fault="hang", stage=running.stage, fallbacks=running.fallbacks)
            except WorkerDiedError:
                if (status := self._process.returncode) in KILLED:
                    raise
                self._logging.join(5)
                cause = "\n".join([*self._last_lines.copy(), f"The worker ended with status {status}."])
                return SelfCheckVerdict(fault="crash", stage=running.stage, cause=cause, fallbacks=running.fallbacks)

    def run(self, request: RunRequest | BatchRequest | StreamRequest, on_event: OnEvent) -> float:
        """Returns the seconds that went on converting and compiling."""
        return self._ask(request, on_event).compile_s

    def forget_stream(self, stream: str) -> None:
        """From any thread."""
        if self.ready:
            self._outbox.send(ForgetStream(stream))

    def stop(self) -> None:
        """From any thread. Each run of this lease ends within a step, and the model stays; loading is abandoned.

        A worker that is frozen, or whose step goes on for minutes, is ended by its watchdog.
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
        self._channel, self._outbox = Channel(process.stdout, process.stdin), Outbox(process.stdin)
        # This also runs when a studio is dropped without being closed.
        self._end = weakref.finalize(self, _end, process, self._outbox)
        self._last_lines = deque[str](maxlen=LAST_LINES)
        output = process.stderr, self.request.model, self._last_lines
        self._logging = threading.Thread(target=_log_output, args=output, daemon=True)
        self._logging.start()
        if self._abandoned:
            process.kill()

    def _ask(
        self,
        request: LoadRequest | CheckRequest | RunRequest | BatchRequest | StreamRequest,
        on_event: Callable[[Any], None],
    ) -> FinalReply:
        self._outbox.send(request)
        if self.stopping:  # a Stop that came between runs went unheard
            self._outbox.send(StopRequest())
        is_check = isinstance(request, CheckRequest)  # whose steps are short on any chip
        patience = 1 if is_check or self.request.plan.device == "cpu" else GPU_PATIENCE
        watchdog = Watchdog(
            self.pid, self._process.kill, lambda: self.stopping, patience=patience, limits_silence=is_check
        )
        self._watchdog = watchdog
        try:
            with closing(watchdog):
                while (message := self._channel.receive()) and not isinstance(message, FinalReply):
                    with watchdog.paused():
                        on_event(message)
        except BaseException:  # the channel is left in mid-answer
            self.close()
            raise
        finally:
            self._watchdog = None
        if message is None:
            with suppress(subprocess.TimeoutExpired):  # so that its own status is not taken for our killing it
                self._process.wait(5)
        if message is None or not message.healthy:
            self._end()
        if message is None:
            if self._abandoned or (watchdog.timed_out and self.stopping):
                raise StoppedError
            raise self._hang() if watchdog.timed_out else self._death()
        if message.error:
            raise message.error
        return message

    def _hang(self) -> StudioError:
        logger.error("The {} worker hung, and was ended", self.request.model)
        return WorkerHungError(f"The worker running {self._name} stopped responding, and was ended; try again.")

    def _death(self) -> StudioError:
        logger.error("The {} worker ended with status {}", self.request.model, self._process.returncode)
        if self._process.returncode == FILE_CUT:
            return WorkerDiedError(f"A file of {self._name}'s was cut short or lost its drive while in use; try again.")
        return WorkerDiedError(
            f"The worker running {self._name} was killed or crashed, perhaps for lack of memory; "
            "close other programs and try again."
        )


def _end(process: "subprocess.Popen[bytes]", outbox: Outbox) -> None:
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
            last_lines.append(text := line.decode(errors="replace").rstrip())
            logger.info("{}: {}", model, text)

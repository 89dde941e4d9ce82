"""The studio's end of one worker process."""

import signal
import subprocess
import threading
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO

from studio.core.errors import StoppedError, StudioError
from studio.core.events import Event
from studio.core.log import logger
from studio.manager.channel import Channel, Check, Done, Forget, Load, Recite, Run, Say, Stop
from studio.manager.processes import start_module
from studio.manager.verdicts import Verdict
from studio.manager.watchdog import Watchdog

KILLED = (-9, -15)  # by the user or for lack of memory, which no other plan would cure
FILE_CUT = -getattr(signal, "SIGBUS", 7)  # under its mapping, which Windows does not allow
OnEvent = Callable[[Event], None]


class DeathError(StudioError):
    pass


class Worker:
    def __init__(self, request: Load, name: str) -> None:
        self.request, self._name = request, name
        self.ready = self.stopping = self._abandoned = False
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def load(self, on_event: OnEvent) -> float:
        """Returns the seconds that went on converting and compiling."""
        try:
            self._send(self.request)
            if compile_s := self._follow(on_event).compile_s:
                # Converting leaves a gigabyte of libraries and scattered heap behind; a new process has neither.
                self._end()
                self._start()
                self._send(self.request)
                compile_s += self._follow(on_event).compile_s
        except BaseException:
            self.close()
            raise
        self.ready = True
        return compile_s

    def check(self, trial: Run, on_event: OnEvent) -> Verdict:
        """Ends the worker, whatever it finds."""
        with closing(self), closing(Watchdog(self.pid, self._process.kill)) as watchdog:

            def hear(event: Event) -> None:
                watchdog.heard()
                on_event(event)

            try:
                self._send(Check(self.request, trial))
                return self._follow(hear).verdict or Verdict()
            except DeathError:
                if not watchdog.barked and self._process.returncode in KILLED:
                    raise
                return Verdict(fault="hang" if watchdog.barked else "crash")

    def run(self, request: Run | Recite | Say, on_event: OnEvent) -> float:
        """Returns the seconds that went on converting and compiling."""
        self._send(request)
        if self.stopping:  # a Stop that came between runs went unheard
            self._send(Stop())
        return self._follow(on_event).compile_s

    def forget(self, stream: str) -> None:
        """From any thread."""
        if self.ready:
            self._send(Forget(stream))

    def stop(self) -> None:
        """From any thread. Each run of this lease ends within a step, and the model stays; loading is abandoned."""
        self.stopping = True
        if self.ready:
            self._send(Stop())
        else:
            self._abandoned = True
            self._process.kill()

    def close(self) -> None:
        self._abandoned = True
        self._end()

    def _start(self) -> None:
        self._process = process = start_module("studio.manager.worker_main")
        assert process.stdin is not None
        assert process.stdout is not None
        self._channel = Channel(process.stdout, process.stdin)
        self._end = weakref.finalize(self, _end, process)  # also runs when a studio is dropped without being closed
        threading.Thread(target=_log_output, args=(process.stderr, self.request.model), daemon=True).start()
        if self._abandoned:
            process.kill()

    def _send(self, message: object) -> None:
        with suppress(OSError, ValueError):  # a dead worker shows when we next listen
            self._channel.send(message)

    def _follow(self, on_event: OnEvent) -> Done:
        try:
            while (message := self._channel.receive()) and not isinstance(message, Done):
                on_event(message)
        except BaseException:  # the channel is left in mid-answer
            self.close()
            raise
        if message is None:
            with suppress(subprocess.TimeoutExpired):  # so that its own status is not taken for our killing it
                self._process.wait(5)
        if message is None or not message.healthy:
            self._end()
        if message is None:
            raise StoppedError if self._abandoned else self._death()
        if message.error:
            raise message.error
        return message

    def _death(self) -> StudioError:
        logger.error("The {} worker ended with status {}", self.request.model, self._process.returncode)
        if self._process.returncode == FILE_CUT:
            return DeathError(f"A file of {self._name}'s was cut short or lost its drive while in use; try again.")
        return DeathError(
            f"The worker running {self._name} was killed or crashed, perhaps for lack of memory; "
            "close other programs and try again."
        )


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()  # it holds nothing that needs saving
    process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            if pipe:
                pipe.close()


def _log_output(output: IO[bytes], model: str) -> None:
    with output:
        for line in output:
            logger.info("{}: {}", model, line.decode(errors="replace").rstrip())

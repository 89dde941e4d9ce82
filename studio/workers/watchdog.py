"""Telling a process that hangs from one that is slow."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

GLANCE_S = 1.0
STALLED_S = 10  # with no use of the processor, after which the process is reported as stalled
MAX_STILL_S = 180  # with no use of the processor
MAX_SILENCE_S = 1800  # over one stage of a self-check; converting the largest takes minutes on two cores
GPU_PATIENCE = 10  # a process that waits for a graphics chip may use no processor time, so it gets so much longer
STILL_AFTER_STOP_S = 3
BUSY_AFTER_STOP_S = 120  # by then, loading the model again costs less than waiting for the end of the step


class Watchdog:
    """Watches a process while an answer is awaited. It counts glances, not the clock, so a laptop's sleep is no hang.

    `patience` multiplies the time that the process may be still. With `limits_silence`, being busy is no excuse for
    never answering.
    """

    def __init__(
        self,
        pid: int,
        on_hang: Callable[[], None],
        is_stopping: Callable[[], bool] = lambda: False,
        *,
        patience: float = 1,
        limits_silence: bool = False,
    ) -> None:
        self.timed_out = self._paused = False
        self._on_hang, self._is_stopping, self._over = on_hang, is_stopping, threading.Event()
        self._patience, self._limits_silence = patience, limits_silence
        self._silent_s = self._still_s = self._stopping_s = 0.0
        threading.Thread(target=self._watch, args=[pid], daemon=True).start()

    @property
    def stalled(self) -> bool:
        return not self._over.is_set() and self._still_s > STALLED_S * self._patience

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop counting while a message of the process is handled, since it may then be waiting for us."""
        self._paused, self._silent_s, self._still_s = True, 0.0, 0.0
        try:
            yield
        finally:
            self._paused = False

    def close(self) -> None:
        self._over.set()

    def _watch(self, pid: int) -> None:
        used_s = 0.0
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            while not self._over.wait(GLANCE_S):
                if self._paused:
                    continue
                before_s, used_s = used_s, _used_s(process)
                self._still_s = self._still_s + GLANCE_S if used_s == before_s else 0
                self._silent_s += GLANCE_S
                self._stopping_s += GLANCE_S * self._is_stopping()
                if self._has_hung() and not self._over.is_set():
                    self.timed_out = True
                    self._on_hang()
                    return

    def _has_hung(self) -> bool:
        return (
            self._still_s > MAX_STILL_S * self._patience
            or (self._limits_silence and self._silent_s > MAX_SILENCE_S)
            or min(self._still_s, self._stopping_s) >= STILL_AFTER_STOP_S * self._patience
            or self._stopping_s > BUSY_AFTER_STOP_S
        )


def _used_s(process: psutil.Process) -> float:
    """With its children: on Windows, an environment's python.exe only starts the real one."""
    used_s = sum(process.cpu_times()[:2])
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            used_s += sum(child.cpu_times()[:2])
    return used_s

"""This module tells a hung worker from a slow one by watching its CPU time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

POLL_INTERVAL_S = 1.0
STALLED_S = 10  # after this long without using the CPU, the process is reported as stalled
MAX_IDLE_S = 180  # after this long without using the CPU, it has hung
MAX_SILENCE_S = 1800  # for one stage of a self-check; converting the largest takes minutes on two cores
# A process that waits for a GPU may use no CPU time, so its idle limits are this many times longer.
GPU_IDLE_FACTOR = 10
MAX_IDLE_AFTER_STOP_S = 3
MAX_BUSY_AFTER_STOP_S = 120  # after this, reloading the model costs less than waiting for the step to end


class Watchdog:
    """A watchdog watches a process while we wait for its answer, and calls `on_hang` if it hangs.

    It counts polls rather than clock time, so a laptop's sleep is not taken for a hang. `idle_factor` multiplies the
    time for which the process may be idle. With `limits_silence`, even a busy process must send a message in time.
    """

    def __init__(
        self,
        pid: int,
        on_hang: Callable[[], None],
        is_stopping: Callable[[], bool] = lambda: False,
        *,
        idle_factor: float = 1,
        limits_silence: bool = False,
    ) -> None:
        self.timed_out = self._paused = False
        self._on_hang = on_hang
        self._is_stopping = is_stopping
        self._closed = threading.Event()
        self._idle_factor = idle_factor
        self._limits_silence = limits_silence
        self._silent_s = self._idle_s = self._stopping_s = 0.0
        threading.Thread(target=self._watch, args=[pid], daemon=True).start()

    @property
    def stalled(self) -> bool:
        """Return whether the process has been idle for long enough to tell the user."""
        return not self._closed.is_set() and self._idle_s > STALLED_S * self._idle_factor

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Stop counting while we handle a message from the process, since it may be waiting for us."""
        self._paused = True
        self._silent_s = 0.0
        self._idle_s = 0.0
        try:
            yield
        finally:
            self._paused = False

    def close(self) -> None:
        self._closed.set()

    def _watch(self, pid: int) -> None:
        used_s = 0.0
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            while not self._closed.wait(POLL_INTERVAL_S):
                if self._paused:
                    continue
                before_s = used_s
                used_s = _read_cpu_time_s(process)
                self._idle_s = self._idle_s + POLL_INTERVAL_S if used_s == before_s else 0
                self._silent_s += POLL_INTERVAL_S
                if self._is_stopping():
                    self._stopping_s += POLL_INTERVAL_S
                if self._has_hung() and not self._closed.is_set():
                    self.timed_out = True
                    self._on_hang()
                    return

    def _has_hung(self) -> bool:
        return (
            self._idle_s > MAX_IDLE_S * self._idle_factor
            or (self._limits_silence and self._silent_s > MAX_SILENCE_S)
            or min(self._idle_s, self._stopping_s) >= MAX_IDLE_AFTER_STOP_S * self._idle_factor
            or self._stopping_s > MAX_BUSY_AFTER_STOP_S
        )


def _read_cpu_time_s(process: psutil.Process) -> float:
    """Return the CPU time of a process and its children. On Windows, a venv's python.exe only starts the real one."""
    used_s = sum(process.cpu_times()[:2])
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            used_s += sum(child.cpu_times()[:2])
    return used_s

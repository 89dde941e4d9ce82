"""A clock that stands still while the computer sleeps, or while the studio or a worker is suspended.

`time.monotonic` runs on through sleep on Windows, and through Ctrl-Z everywhere. So a thread reads it twice a second,
and a long gap between two readings is left out.
"""

import threading
import time
from functools import cache

from studio.core.processes import is_any_suspended

TICK_S = 0.5
MAX_GAP_S = 2.0  # a busy computer may delay a tick by this much


class RunningClock:
    """A monotonic clock that leaves out the time during which the computer slept or a process was suspended."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read_at = time.monotonic()
        self._cpu_s = time.process_time()
        self._suspended_s = 0.0

    def now_s(self) -> float:
        """Return the seconds of running since some fixed moment."""
        with self._lock:
            self._advance(worker_is_suspended=False)
            return self._read_at - self._suspended_s

    def suspended_s(self) -> float:
        """Return the seconds that have been left out so far."""
        with self._lock:
            self._advance(worker_is_suspended=False)
            return self._suspended_s

    def tick(self) -> None:
        worker_is_suspended = is_any_suspended()
        with self._lock:
            self._advance(worker_is_suspended)

    def _advance(self, worker_is_suspended: bool) -> None:
        now, cpu_s = time.monotonic(), time.process_time()
        gap_s = now - self._read_at
        idle_s = gap_s - (cpu_s - self._cpu_s)  # a thread that holds the interpreter also delays a tick
        if worker_is_suspended or idle_s > MAX_GAP_S:
            self._suspended_s += gap_s
        self._read_at, self._cpu_s = now, cpu_s


@cache
def running_clock() -> RunningClock:
    """Return this process's clock, which starts to tick at the first call."""
    clock = RunningClock()

    def keep_ticking() -> None:
        while True:
            time.sleep(TICK_S)
            clock.tick()

    threading.Thread(target=keep_ticking, name="clock", daemon=True).start()
    return clock

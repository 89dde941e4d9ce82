"""This module measures the peak memory of a process and its children."""

import threading
from contextlib import suppress
from typing import Self

import psutil

SAMPLE_INTERVAL_S = 0.1


def private_bytes(process: psutil.Process) -> int:
    """Return a process's memory without its mapped files, which the system can drop. On macOS they are included."""
    memory = process.memory_info()
    return getattr(memory, "private", memory.rss - getattr(memory, "shared", 0))


class MemoryMeter:
    """Samples the memory of a process and its children during a `with` block, and keeps the peaks."""

    def __init__(self, pid: int | None = None) -> None:
        self.private_gb = self.resident_gb = 0.0
        self._root = psutil.Process(pid)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()

    def _sample(self) -> None:
        while True:
            with suppress(psutil.Error):  # a process may end between two reads
                processes = [self._root, *self._root.children(recursive=True)]
                self.private_gb = max(self.private_gb, sum(map(private_bytes, processes)) / 1e9)
                self.resident_gb = max(self.resident_gb, sum(process.memory_info().rss for process in processes) / 1e9)
            if self._stopped.wait(SAMPLE_INTERVAL_S):
                return

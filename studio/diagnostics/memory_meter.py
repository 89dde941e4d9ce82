"""The memory that a process and its children hold, and the most that it has been."""

import threading
from contextlib import suppress
from typing import Self

import psutil

SAMPLE_EVERY_S = 0.1


def private_bytes(process: psutil.Process) -> int:
    """Without mapped files, which the system can drop; macOS does not tell the two apart."""
    held = process.memory_info()
    return getattr(held, "private", held.rss - getattr(held, "shared", 0))


class MemoryMeter:
    def __init__(self, pid: int | None = None) -> None:
        self.private_gb = self.resident_gb = 0.0  # the peaks
        self._root, self._over = psutil.Process(pid), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._thread.join()

    def _watch(self) -> None:
        while True:
            with suppress(psutil.Error):  # a process may end between two reads
                processes = [self._root, *self._root.children(recursive=True)]
                self.private_gb = max(self.private_gb, sum(map(private_bytes, processes)) / 1e9)
                self.resident_gb = max(self.resident_gb, sum(one.memory_info().rss for one in processes) / 1e9)
            if self._over.wait(SAMPLE_EVERY_S):
                return

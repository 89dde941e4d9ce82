"""Finding the studio that is already open, so that a second click shows that one."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
from filelock import FileLock, Timeout

from studio.core.errors import StudioError
from studio.core.files import write_atomically
from studio.library.folder_move import FolderMove

PATIENCE_S = 90  # a first start on a slow disk imports Gradio for most of a minute


class SingleInstanceLock:
    """Whoever holds the lock has its address in the file. The system frees the lock of one that was killed."""

    def __init__(self, home: Path) -> None:
        self._lock, self._address = FileLock(home / ".open.lock"), home / ".open"

    def find_running_instance(self) -> str | None:
        """Its address, once it answers. If there is none, the place is now ours."""
        deadline = time.monotonic() + PATIENCE_S
        while not self._claim():
            with suppress(OSError, httpx2.HTTPError):  # it is starting, or closing
                address = self._address.read_text(encoding="utf-8")
                answer = httpx2.get(f"{address}health", timeout=5, trust_env=False)  # never by a proxy
                if answer.status_code in (200, 503):  # the second while a job waits on a frozen worker
                    return address
            if time.monotonic() > deadline:
                raise StudioError("Tonewright is already running but does not answer; close its window and try again.")
            time.sleep(0.2)
        return None

    def announce(self, address: str) -> None:
        """Unless another was first."""
        if self._claim():
            with suppress(StudioError):  # a full disk must not keep the user from the page, where it can be cleared
                write_atomically(self._address, address.encode())

    def close(self) -> None:
        self._lock.release()

    def _claim(self) -> bool:
        try:
            if not self._lock.is_locked:
                self._lock.acquire(timeout=0)
                self._address.unlink(missing_ok=True)
        except OSError as error:  # in a home that cannot be written to, each studio is on its own
            return not isinstance(error, Timeout)
        return True


@dataclass
class Shutdown:
    stop: Callable[[], None] = lambda: None
    reopens: bool = False  # at the same address, on the data folder that was just chosen
    move: FolderMove | None = None  # to make before it reopens

"""The server's life cycle: the lock that finds an instance that is already running, and the request to shut down."""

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

MAX_STARTUP_WAIT_S = 90  # a first start on a slow disk imports Gradio for most of a minute


class SingleInstanceLock:
    """Lets a second launch find the studio that is already running, so that it can show that one instead.

    The instance that holds the lock file writes its address beside it. The system frees the lock if it is killed.
    """

    def __init__(self, home: Path) -> None:
        self._lock = FileLock(home / ".open.lock")
        self._address_file = home / ".open"

    def find_running_instance(self) -> str | None:
        """Return another instance's address once it answers, or take the lock and return None if there is none."""
        deadline = time.monotonic() + MAX_STARTUP_WAIT_S
        while not self._try_acquire():
            with suppress(OSError, httpx2.HTTPError):  # the other instance is starting or closing
                address = self._address_file.read_text(encoding="utf-8")
                response = httpx2.get(f"{address}health", timeout=5, trust_env=False)  # bypass any proxy
                if response.status_code in (200, 503):  # 503 means that a job is waiting on a frozen worker
                    return address
            if time.monotonic() > deadline:
                raise StudioError("Tonewright is already running but does not answer; close its window and try again.")
            time.sleep(0.2)
        return None

    def record_address(self, address: str) -> None:
        """Record our address, unless another instance holds the lock."""
        if self._try_acquire():
            with suppress(StudioError):  # a full disk must not keep the user from the web UI, where they can free space
                write_atomically(self._address_file, address.encode())

    def close(self) -> None:
        self._lock.release()

    def _try_acquire(self) -> bool:
        try:
            if not self._lock.is_locked:
                self._lock.acquire(timeout=0)
                self._address_file.unlink(missing_ok=True)
        except OSError as error:  # in a read-only data folder, instances do not coordinate
            return not isinstance(error, Timeout)
        return True


@dataclass
class Shutdown:
    """Lets a route stop the running server, and tells `serve` what to do once it has stopped."""

    stop: Callable[[], None] = lambda: None  # `serve` sets this once the server exists
    restart: bool = False  # serve again at the same address, from the data folder that was just chosen
    move: FolderMove | None = None  # a move of the data folder to make before restarting

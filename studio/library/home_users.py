"""Knowing whether another process has a data folder open.

Each services holds a lock file of its own while it is open. The system releases the lock of a process that was killed.
"""

from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

FOLDER = "in-use"
THIS_PROCESS = uuid4().hex  # containers that share a folder may also share a process id


class HomeUse:
    """Marks a data folder as in use until it is closed."""

    def __init__(self, home: Path) -> None:
        self._path = home / FOLDER / f"{THIS_PROCESS}-{uuid4().hex}.lock"
        self._lock = FileLock(self._path, thread_local=False)
        _delete_released_locks(home)
        with suppress(OSError):  # a folder that is full or read-only must still open
            self._lock.acquire(timeout=1)

    def close(self) -> None:
        self._lock.release()
        with suppress(OSError):
            self._path.unlink()


def is_used_by_another_process(home: Path) -> bool:
    return any(_is_held(path) for path in _others_locks(home))


def _delete_released_locks(home: Path) -> None:
    for path in _others_locks(home):
        with suppress(OSError):
            if not _is_held(path):
                path.unlink()


def _others_locks(home: Path) -> list[Path]:
    return [path for path in (home / FOLDER).glob("*.lock") if not path.name.startswith(THIS_PROCESS)]


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path).acquire(timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)

"""This module chooses the data folder, which holds the library, models and cache, and tracks who has it open."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil
from filelock import FileLock, Timeout

from studio.core.errors import InputError, explain_write_errors
from studio.core.files import sync_folder, write_atomically
from studio.core.formatting import shorten
from studio.core.paths import DATA_FOLDER_POINTER, DATA_FOLDER_POINTER_FORMAT, Paths, default_home

FOLDER_NAME = "Tonewright"
MIN_FREE_BYTES = 4_000_000_000  # a drive with less is not offered, which also leaves out boot partitions
LOCKS_FOLDER = "in-use"
THIS_PROCESS = uuid4().hex  # not the process id, which containers that share a folder may have in common


def choose_data_folder(typed: str) -> Path:
    """Switch to a folder without moving anything, and return the one that later starts will use."""
    folder = resolve_data_folder(typed)
    create_data_folder(folder)
    use_data_folder(folder)
    return folder


def resolve_data_folder(typed: str) -> Path:
    """Return the folder that was typed, or a subfolder of it if it already holds unrelated files."""
    folder = Path(os.path.expanduser(typed.strip().strip("\"'")))  # "Copy as path" adds quotes
    if not folder.is_absolute() or not str(folder).isprintable():
        raise InputError(f"Type a folder's whole path, such as {Path.home() / FOLDER_NAME}.")
    folder = Path(os.path.realpath(folder))
    with _explain_unusable_folder(folder):
        return folder / FOLDER_NAME if _has_unrelated_files(folder) else folder


def create_data_folder(folder: Path) -> None:
    with _explain_unusable_folder(folder):
        log = Paths(folder, folder).log
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()  # this proves that the folder is writable, and marks it as a data folder


def use_data_folder(folder: Path) -> None:
    """Make later starts use the folder. This is one rename or deletion, so a crash leaves one folder or the other."""
    if folder == default_home():
        with explain_write_errors(folder):
            (folder / DATA_FOLDER_POINTER).unlink(missing_ok=True)
        sync_folder(folder)
    else:
        write_atomically(
            default_home() / DATA_FOLDER_POINTER,
            json.dumps({"format": DATA_FOLDER_POINTER_FORMAT, "folder": str(folder)}).encode(),
        )


def other_drives(current: Path) -> dict[Path, int]:
    """Suggest a data folder on each usable drive but the current folder's, with the bytes that are free there."""
    suggestions = {}
    for partition in psutil.disk_partitions():
        root = Path(partition.mountpoint)
        with suppress(OSError):  # a card reader may have no card in it
            is_usable = root.is_dir() and os.access(root, os.W_OK) and free_bytes(root) >= MIN_FREE_BYTES
            if is_usable and root.stat().st_dev != existing_parent(current).stat().st_dev:
                suggestions[root / FOLDER_NAME] = free_bytes(root)
    return suggestions


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(existing_parent(folder)).free


def existing_parent(folder: Path) -> Path:
    """Return the folder itself if it exists, or else its nearest parent that does."""
    return next(place for place in (folder, *folder.parents) if os.path.exists(place))


@contextmanager
def _explain_unusable_folder(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot use {shorten(str(folder), 120)} ({error.strerror}); choose another.") from None


def _has_unrelated_files(folder: Path) -> bool:
    paths = Paths(folder, folder)
    is_ours = folder == default_home() or paths.log.exists() or (paths.library / "takes").exists()
    return not is_ours and folder.is_dir() and (os.path.ismount(folder) or any(folder.iterdir()))


class DataFolderLock:
    """Marks a data folder as in use until it is closed, so that the folder is not moved in the meantime.

    Each instance holds a lock file of its own, so any number of processes can share the folder. The system releases the
    lock of a process that was killed.
    """

    def __init__(self, home: Path) -> None:
        self._path = home / LOCKS_FOLDER / f"{THIS_PROCESS}-{uuid4().hex}.lock"
        self._lock = FileLock(self._path, thread_local=False)
        _delete_released_locks(home)
        with suppress(OSError):  # a folder that is full or read-only must still open
            self._lock.acquire(timeout=1)

    def close(self) -> None:
        self._lock.release()
        with suppress(OSError):
            self._path.unlink()


def is_used_by_another_process(home: Path) -> bool:
    return any(_is_held(path) for path in _other_processes_locks(home))


def _delete_released_locks(home: Path) -> None:
    for path in _other_processes_locks(home):
        with suppress(OSError):
            if not _is_held(path):
                path.unlink()


def _other_processes_locks(home: Path) -> list[Path]:
    return [path for path in (home / LOCKS_FOLDER).glob("*.lock") if not path.name.startswith(THIS_PROCESS)]


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path).acquire(timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)

"""Writing files so that a crash or a full disk never leaves half of one.

A file is written to a scratch file and then renamed. On Linux the scratch file has no name, so a killed process leaves
nothing. Elsewhere it is hidden, and a note in the data folder lets the next start delete it.
"""

import filecmp
import os
import shutil
import stat
import time
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Self
from uuid import uuid4

import psutil
from pathvalidate import sanitize_filename

from studio.core.errors import DiskFullError, InputError, explain_write_errors
from studio.core.formatting import format_size, join_words, replace_surrogates, shorten
from studio.core.paths import Paths, default_home

SCRATCH_NOTES_FOLDER = "unfinished-files"
ABANDONED_AFTER_S = 3600  # a half-written file that is younger may be another process's


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    with explain_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_file(path) as scratch:
            yield scratch
            sync_file(scratch)
            with suppress(OSError):  # a private file stays private
                shutil.copymode(path, scratch)
    sync_folder(path.parent)


class ScratchFolder:
    """A new folder that is deleted when its `with` block ends, unless a job has taken it over by then."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / uuid4().hex
        self._is_kept = False

    def __enter__(self) -> Self:
        with explain_write_errors(self.path.parent):
            self.path.mkdir(parents=True)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            self.delete()

    def keep(self) -> None:
        """Leave the folder for a later call of `delete`."""
        self._is_kept = True

    def delete(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


def delete_if_abandoned(scratch: Path) -> None:
    """Delete a half-written file if it is so old that its process must have been killed."""
    with suppress(OSError):
        if time.time() - scratch.stat().st_mtime > ABANDONED_AFTER_S:
            scratch.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def safe_file_name(text: str) -> str:
    """Return the text in a form that is valid in a file name on any system. The result may be empty."""
    return sanitize_filename(unicodedata.normalize("NFC", replace_surrogates(text)), max_len=120).strip(" .-…")


def suffix_of_format(name: str, suffixes: Collection[str]) -> str:
    """Return the suffix for a format's name, such as ".mp3" for "mp3", or refuse one that is not among these."""
    if (suffix := f".{name}") not in suffixes:
        names = join_words((known.removeprefix(".") for known in suffixes), "or")
        raise InputError(f"There is no format {shorten(name, 20)!r}; choose {names}.")
    return suffix


def unused_path(path: Path) -> Path:
    """Return `path` if it is free, and otherwise the first free one of "name (2)", "name (3)" and so on."""
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())


def copy_without_overwriting(file: Path, wanted: Path) -> Path:
    """Copy a file to `wanted`, or to a numbered name if a different file is there. Return the path of the copy."""
    if wanted.is_file() and filecmp.cmp(file, wanted, shallow=False):
        return wanted
    copy = unused_path(wanted)
    with atomic_path(copy) as scratch:
        shutil.copyfile(file, scratch)
    return copy


def sync_file(path: Path) -> None:
    """Flush a file's content to the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Flush a folder's entries to the disk, so that a power cut cannot undo a rename. On Windows it does nothing."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def require_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before a long wait, an output that cannot be written or would replace a file that must be kept.

    Those are the job's `inputs`, the library's and the models' files, and read-only files.
    """
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file inside it.")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}, since {folder} is not a folder you may write to; choose another place.")
    if not os.path.exists(path):
        return
    # Comparing files, not names, also catches links and names that differ only in case.
    if any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise InputError(f"{path} is one of this job's inputs and would be overwritten; give the output another name.")
    paths = Paths.from_environment()
    if any(path.resolve().is_relative_to(own.resolve()) for own in (paths.library, paths.models)):
        raise InputError(f"{path} is part of the studio's library or models; save the output in another folder.")
    # Renaming over a file ignores its permissions, and os.access lets root write anything.
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise InputError(f"{path} is read-only; give the output another name.")


def require_space(folder: Path, needed: int) -> None:
    """Raise DiskFullError unless the folder's disk has `needed` bytes free."""
    with explain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(folder).free
    if free < needed:
        raise DiskFullError(
            f"The disk that holds {folder} is too full ({format_size(needed)} needed, {format_size(free)} free); "
            "free some space and try again."
        )


def folder_size(folder: Path) -> int:
    """Return the total size in bytes of the files under a folder."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # another process may be tidying up
                total += Path(parent, name).stat().st_size
    return total


@contextmanager
def scratch_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and rename it to `path` if the block finishes."""
    hidden = path.absolute().with_name(f".{uuid4().hex}.part")
    if (descriptor := _open_unnamed(path.parent)) is None:
        with _track_for_deletion(hidden):
            yield hidden
            hidden.replace(path)
        return
    try:
        unnamed = Path(f"/proc/self/fd/{descriptor}")
        yield unnamed
        with _track_for_deletion(hidden):  # a link cannot replace a file, so it takes two steps
            # Giving a descriptor selects linkat, which alone follows the link in /proc.
            os.link(unnamed, hidden, src_dir_fd=descriptor)
            hidden.replace(path)
    finally:
        os.close(descriptor)


def delete_abandoned_scratch_files() -> None:
    """Delete the scratch files of processes that are no longer running."""
    for note in (default_home() / SCRATCH_NOTES_FOLDER).glob("*.part-*"):
        name, _, pid = note.name.rpartition("-")
        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(pid)):
                if folder := os.fsdecode(note.read_bytes()):
                    Path(folder, f".{name}").unlink(missing_ok=True)
                note.unlink()


def _open_unnamed(folder: Path) -> int | None:
    """Open a file with no name in `folder`, or return None if the system or the drive has no such files."""
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except (AttributeError, OSError):
        return None


@contextmanager
def _track_for_deletion(scratch: Path) -> Iterator[None]:
    """Delete the scratch file after the block, or at the next start if this process is killed first."""
    note = default_home() / SCRATCH_NOTES_FOLDER / f"{scratch.name.removeprefix('.')}-{os.getpid()}"
    with suppress(OSError):  # a data folder that is full or read-only must not stop an export
        note.parent.mkdir(exist_ok=True)
        note.write_bytes(os.fsencode(scratch.parent))
    try:
        yield
    finally:
        for file in (scratch, note):
            with suppress(OSError):
                file.unlink()

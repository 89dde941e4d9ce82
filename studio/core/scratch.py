"""Scratch files that do not stay in a user's folder when the process that writes them is killed.

Linux can write a file that has no name yet. Elsewhere the file is hidden, and a note in the home lets the next start
delete it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil

from studio.core.paths import first_home

NOTES = "unfinished-files"


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and rename it to `path` if the block finishes."""
    hidden = path.absolute().with_name(f".{uuid4().hex}.part")
    if (descriptor := _open_unnamed(path.parent)) is None:
        with _deleted_even_after_a_kill(hidden):
            yield hidden
            hidden.replace(path)
        return
    try:
        yield (unnamed := Path(f"/proc/self/fd/{descriptor}"))
        with _deleted_even_after_a_kill(hidden):  # a link cannot replace a file, so it takes two steps
            # Giving a descriptor selects linkat, which alone follows the link in /proc.
            os.link(unnamed, hidden, src_dir_fd=descriptor)
            hidden.replace(path)
    finally:
        os.close(descriptor)


def delete_abandoned_scratch_files() -> None:
    """Delete the scratch files of processes that are no longer running."""
    for note in (first_home() / NOTES).glob("*.part-*"):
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
def _deleted_even_after_a_kill(scratch: Path) -> Iterator[None]:
    note = first_home() / NOTES / f"{scratch.name.removeprefix('.')}-{os.getpid()}"
    with suppress(OSError):  # a home that is full or read-only must not stop an export
        note.parent.mkdir(exist_ok=True)
        note.write_bytes(os.fsencode(scratch.parent))
    try:
        yield
    finally:
        for file in (scratch, note):
            with suppress(OSError):
                file.unlink()

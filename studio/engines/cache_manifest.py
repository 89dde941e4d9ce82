"""The record of a cached folder's files, which tells a whole one from a damaged one before a library reads it."""

import json
import os
import stat
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from studio.core.files import sync_file, write_atomically

NAME = "manifest.json"
ALWAYS_READ_BYTES = 16_000_000  # a larger file is read through only if its date has changed


class Record(NamedTuple):
    size: int
    modified_ns: int
    checksum: int


def record(folder: Path) -> None:
    """Vouch for the files now in the folder. Nothing is written if none has changed."""
    old = _records(folder)
    new = {file.name: _current(file, old.get(file.name)) for file in _files(folder)}
    if new != old:
        write_atomically(folder / NAME, json.dumps(new).encode())


def matches(folder: Path) -> bool:
    records = _records(folder)
    return bool(records) and all(_is_sound(folder / name, known) for name, known in records.items())


def discard_unsound(folder: Path) -> None:
    """Remove the files that are damaged, or were never recorded."""
    records = _records(folder)
    for file in _files(folder):
        if file.name not in records or not _is_sound(file, records[file.name]):
            _make_writable(file)
            file.unlink()


def mark_used(folder: Path) -> None:
    """In the time of access, so that a warm start modifies nothing."""
    with suppress(OSError):
        os.utime(folder / NAME, ns=(time.time_ns(), (folder / NAME).stat().st_mtime_ns))


def last_used(folder: Path) -> int:
    with suppress(OSError):
        return (folder / NAME).stat().st_atime_ns
    return 0


def _files(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if file.is_file() and file.name != NAME]


def _records(folder: Path) -> dict[str, Record]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: Record(*fields) for name, fields in json.loads((folder / NAME).read_bytes()).items()}
    return {}


def _current(file: Path, known: Record | None) -> Record:
    status = file.stat()
    if known and (known.size, known.modified_ns) == (status.st_size, status.st_mtime_ns):
        return known
    _make_writable(file)
    sync_file(file)
    return Record(status.st_size, status.st_mtime_ns, _checksum(file))


def _is_sound(file: Path, known: Record) -> bool:
    with suppress(OSError):
        status = file.stat()
        trusted = status.st_size > ALWAYS_READ_BYTES and status.st_mtime_ns == known.modified_ns
        return status.st_size == known.size and (trusted or _checksum(file) == known.checksum)
    return False


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _make_writable(file: Path) -> None:
    """OpenVINO leaves its blobs read-only, and Windows neither flushes nor deletes such a file."""
    file.chmod(file.stat().st_mode | stat.S_IWUSR)

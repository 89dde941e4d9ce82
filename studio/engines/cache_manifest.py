"""A manifest lists the files of a cached folder, so that damage is detected before a library reads them."""

import json
import os
import stat
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from studio.core.files import sync_file, write_atomically

MANIFEST_FILE = "manifest.json"
MAX_ALWAYS_CHECKED_BYTES = 16_000_000  # a larger file is checksummed only if its modification time has changed


class FileStamp(NamedTuple):
    """The size, modification time and CRC-32 that a cached file had when it was recorded."""

    size: int
    modified_ns: int
    checksum: int


def record_files(folder: Path) -> None:
    """Record the folder's current files in its manifest. Nothing is written if none has changed."""
    old = _read_manifest(folder)
    new = {file.name: _stamp_file(file, old.get(file.name)) for file in _list_files(folder)}
    if new != old:
        write_atomically(folder / MANIFEST_FILE, json.dumps(new).encode())


def is_intact(folder: Path) -> bool:
    """Return whether the folder has a manifest, and every file in it is undamaged."""
    stamps = _read_manifest(folder)
    return bool(stamps) and all(_is_undamaged(folder / name, known) for name, known in stamps.items())


def discard_damaged(folder: Path) -> None:
    """Remove the files that are damaged, or were never recorded."""
    stamps = _read_manifest(folder)
    for file in _list_files(folder):
        if file.name not in stamps or not _is_undamaged(file, stamps[file.name]):
            _make_writable(file)
            file.unlink()


def mark_used(folder: Path) -> None:
    """Set the manifest's access time to now. Its modification time stays, so a warm start modifies nothing."""
    with suppress(OSError):
        os.utime(folder / MANIFEST_FILE, ns=(time.time_ns(), (folder / MANIFEST_FILE).stat().st_mtime_ns))


def last_used(folder: Path) -> int:
    """Return the time of the last `mark_used` in nanoseconds, or 0 if there is no manifest."""
    with suppress(OSError):
        return (folder / MANIFEST_FILE).stat().st_atime_ns
    return 0


def _list_files(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*") if file.is_file() and file.name != MANIFEST_FILE]


def _read_manifest(folder: Path) -> dict[str, FileStamp]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: FileStamp(*fields) for name, fields in json.loads((folder / MANIFEST_FILE).read_bytes()).items()}
    return {}


def _stamp_file(file: Path, known: FileStamp | None) -> FileStamp:
    status = file.stat()
    if known and (known.size, known.modified_ns) == (status.st_size, status.st_mtime_ns):
        return known
    _make_writable(file)
    sync_file(file)
    return FileStamp(status.st_size, status.st_mtime_ns, _checksum(file))


def _is_undamaged(file: Path, known: FileStamp) -> bool:
    with suppress(OSError):
        status = file.stat()
        trusted = status.st_size > MAX_ALWAYS_CHECKED_BYTES and status.st_mtime_ns == known.modified_ns
        return status.st_size == known.size and (trusted or _checksum(file) == known.checksum)
    return False


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _make_writable(file: Path) -> None:
    """Clear a file's read-only flag. OpenVINO sets it on blobs, and Windows cannot sync or delete such a file."""
    file.chmod(file.stat().st_mode | stat.S_IWUSR)

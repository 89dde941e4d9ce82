"""The SHA-256 of files, read once for as long as a file stays as it is."""

import hashlib
from functools import lru_cache
from pathlib import Path


def file_stamp(path: Path) -> list[int]:
    """Return numbers that change when the file does, even if a copy kept its date."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def checksum(path: Path) -> str:
    return _checksum(path, *file_stamp(path))


@lru_cache(maxsize=64)
def _checksum(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""This module computes cached checksums, which tell whether a recording or a model's files have changed."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.events import Progress, ProgressCallback
from studio.core.files import write_atomically
from studio.core.paths import Paths


def file_stamp(path: Path) -> list[int]:
    """Return numbers that change whenever the file does, even if a copy kept its date."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def checksum(path: Path, algorithm: str = "sha256") -> str:
    """Return the file's checksum. The file is read again only when it has changed."""
    return _cached_checksum(path, algorithm, *file_stamp(path))


@lru_cache(maxsize=64)
def _cached_checksum(path: Path, algorithm: str, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def find_model_changes(card: Card, paths: Paths, on_progress: ProgressCallback) -> tuple[object, ...]:
    """List how a model's files and output version differ from its card's revision as that was first released.

    The list goes into the key of each cached passage, so that a changed model speaks it again. A file that is not
    downloaded yet counts as the published one. Checksums are saved, so each file is read only once.
    """
    cache_file = paths.compiled / card.id / "checksums.json"
    cached = {}
    with suppress(OSError, ValueError, TypeError):
        cached = dict(json.loads(cache_file.read_bytes()))

    checksums = {}
    changes: list[object] = [] if card.output_version == 1 else [card.output_version]
    for file in card.every_file or card.files:
        path = card.path(paths.models, file)
        if not path.is_file():
            continue
        key = f"{file.path} {file_stamp(path)}"
        if key not in cached:
            on_progress(Progress("check", f"Reading {card.name}'s files (happens once)", detail=file.path))
        checksums[key] = cached.get(key) or checksum(path, file.algorithm)
        if checksums[key] != file.checksum:
            changes.append((file.path, checksums[key]))

    if checksums != cached:
        with suppress(StudioError):
            write_atomically(cache_file, json.dumps(checksums).encode())
    return tuple(changes)

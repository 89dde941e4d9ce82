"""Telling whether a model is still the one that spoke the passages that are kept."""

import json
from contextlib import suppress

from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.events import Progress, ProgressCallback
from studio.core.files import write_atomically
from studio.core.paths import Paths
from studio.library.checksums import checksum, file_stamp


def model_changes(card: Card, paths: Paths, report: ProgressCallback) -> tuple[object, ...]:
    """List how the model differs from its card's revision as first released: in its files, and in its output.

    A file that is not there yet counts as the published one. Each file is read once, and its checksum is kept.
    """
    record, known, checksums = paths.compiled / card.id / "checksums.json", {}, {}
    with suppress(OSError, ValueError, TypeError):
        known = dict(json.loads(record.read_bytes()))
    changes: list[object] = [] if card.output_version == 1 else [card.output_version]
    for file in card.every_file or card.files:
        if (path := card.path(paths.models, file)).is_file():
            if (key := f"{file.path} {file_stamp(path)}") not in known:
                report(Progress("check", f"Reading {card.name}'s files (happens once)", detail=file.path))
            checksums[key] = known.get(key) or checksum(path)
            if checksums[key] != file.sha256:
                changes.append((file.path, checksums[key]))
    if checksums != known:
        with suppress(StudioError):
            write_atomically(record, json.dumps(checksums).encode())
    return tuple(changes)

"""This module knows the folder of one version of a narration: its name, its files, and how each format is read."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from studio.core.errors import InputError, NewerFormatError
from studio.core.log import logger
from studio.library import narration_format_1
from studio.library.narration_records import FORMAT, Narration, NarrationResult, VersionedRecord

# The contents of a version's folder:
REQUEST_FILE = "narration.json"
RESULT_FILE = "result.json"
PASSAGE_KEYS_FILE = "passages.txt"
UNFINISHED_MARKER = "unfinished"
AUDIO_FOLDER = "sound"

VERSION_ID = re.compile(r"([0-9a-f]{32})(?:-([2-9]|[1-9][0-9]{1,8}))?")


def split_version_id(version_id: str) -> tuple[str, int]:
    """Return the narration's id and the version's number."""
    if not (found := VERSION_ID.fullmatch(version_id)):
        raise InputError("That narration is not in the library; reload the page.")
    return found[1], int(found[2] or 1)


def read_passage_keys(path: Path) -> list[str]:
    return path.read_text(errors="replace").split() if path.exists() else []


def refuse_if_newer(path: Path) -> None:
    with suppress(OSError):
        if _read_format_number(path, *_stamp(path)) > FORMAT:
            raise NewerFormatError.of("narration", path.parent)


def _stamp(path: Path) -> tuple[int, int, int]:
    stat = path.stat()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def read_record(path: Path) -> Any:
    """Read a request or a result, according to the file's name. Return None if it is missing or damaged."""
    try:
        return _parse_record(path, *_stamp(path))
    except OSError:
        return None


@lru_cache(maxsize=4096)
def _read_format_number(path: Path, *_stamp: int) -> int:
    try:
        return VersionedRecord.model_validate_json(path.read_bytes()).format
    except ValueError:
        return FORMAT


@lru_cache(maxsize=32)  # the web UI asks several times a second, and a book's records have megabytes
def _parse_record(path: Path, *stamp: int) -> Narration | NarrationResult | None:
    format_number = _read_format_number(path, *stamp)
    if format_number > FORMAT:
        raise NewerFormatError.of("narration", path.parent)
    try:
        return _parse_result(path, format_number) if path.name == RESULT_FILE else _parse_request(path, format_number)
    except (ValueError, LookupError, TypeError) as error:
        logger.warning("{} is damaged: {!r}", path, error)
        return None


def _parse_result(path: Path, format_number: int) -> NarrationResult:
    if format_number == 1:
        result = narration_format_1.read_result(path)
    else:
        result = NarrationResult.model_validate_json(path.read_bytes())
    return result.model_copy(update={"version_id": path.parent.name})


def _parse_request(path: Path, format_number: int) -> Narration:
    if format_number == 1:
        result = read_record(path.with_name(RESULT_FILE))
        passage_keys = read_passage_keys(path.with_name(PASSAGE_KEYS_FILE))
        narration = narration_format_1.read_narration(path, result, passage_keys, library=path.parents[2])
    else:
        narration = Narration.model_validate_json(path.read_bytes())
    if format_number == 2:  # it has the same fields but for the later ones, and detected scripts by other rules
        result = read_record(path.with_name(RESULT_FILE))
        fixed_blocks = {fix.block for fix in narration.fixes if fix.applies}
        spoken_blocks = {passage.block for passage in result.passages} if result else set()
        narration = narration_format_1.with_original_read_as(narration, fixed_blocks | spoken_blocks)
    narration_id, version = split_version_id(path.parent.name)
    return narration.model_copy(update={"id": narration_id, "version": version})

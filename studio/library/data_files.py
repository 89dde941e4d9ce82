"""This module lists the user's files in a data folder, and copies them one at a time to another data folder."""

import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.core.files import sync_file

FileStamp = tuple[int, int]  # a file's size and modification time
BLOCK_BYTES = 1 << 22
FOLDERS_WITH_RECORDS = ("library", "forms")  # their JSON files may store absolute paths
DISPOSABLE_FOLDERS = ("drafts", "passages")  # folders of the library whose contents the user would not miss


def list_files(home: Path, entries: Iterable[str]) -> dict[str, FileStamp]:
    """Return the files and links under these entries of `home`, by relative path. Links are not followed."""
    files: dict[str, FileStamp] = {}

    def add(path: Path) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                for child in sorted(path.iterdir()):
                    add(child)
            else:
                files[path.relative_to(home).as_posix()] = status.st_size, status.st_mtime_ns

    for entry in entries:
        add(home / entry)
    return files


def _is_lock(name: str) -> bool:
    """Tell whether this is one of the studio's lock files. A repository in the models root may have others."""
    return name.endswith(".lock") and (name.startswith("library/") or Path(name).name.startswith("."))


def is_regenerated(name: str) -> bool:
    """Tell whether the studio makes this file again by itself, so that a copy could only be stale."""
    return name.startswith("library/index.sqlite") or _is_lock(name)


def has_user_data(home: Path) -> bool:
    """Tell whether the folder's library has a take, a voice or anything else that a user made."""
    for name in list_files(home / "library", ["."]):
        *folders, file = name.split("/")
        if folders and folders[0] not in DISPOSABLE_FOLDERS and not file.startswith(".") and not file.endswith(".lock"):
            return True
    return False


def scratch_path(target: Path) -> Path:
    """Return the temporary path for a copy. It is predictable, so that an interrupted copy can be cleaned up."""
    return target.with_name(f".{target.name}.moving")


def copy_file(source: Path, target: Path, moved: Mapping[Path, Path], on_bytes: Callable[[int], None]) -> None:
    """Copy a file atomically. Paths in a JSON record or a link are rewritten by `moved`, from old folders to new."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_path(target)
    delete_file(scratch)
    if source.is_symlink():
        scratch.symlink_to(_rewrite_paths(os.path.realpath(source), moved), source.is_dir())
    elif record := _rewrite_record(source, moved):
        scratch.write_bytes(record)
        _finish_copy(source, scratch)
    else:
        try:
            scratch.hardlink_to(source)  # on the same drive, this takes neither time nor space
        except OSError:
            with source.open("rb") as original, scratch.open("wb") as copy:
                while block := original.read(BLOCK_BYTES):
                    copy.write(block)
                    on_bytes(copy.tell())
            _finish_copy(source, scratch)
    delete_file(target)
    scratch.replace(target)


def delete_file(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except PermissionError:  # Windows does not delete a read-only file, and OpenVINO leaves its blobs so
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        file.unlink()


def delete_empty_folders(top: Path) -> None:
    if top.is_symlink():
        return
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def _finish_copy(source: Path, copy: Path) -> None:
    """Flush the copy and give it the source's date, by which compiled models and self-checks identify weights."""
    sync_file(copy)
    with suppress(OSError):  # some file systems have no permissions to set
        shutil.copystat(source, copy)


def _rewrite_record(file: Path, moved: Mapping[Path, Path]) -> bytes | None:
    """Return a JSON record with its paths updated, or None if there are none to update."""
    if file.suffix != ".json" or not any(
        old.name in FOLDERS_WITH_RECORDS and file.is_relative_to(old) for old in moved
    ):
        return None
    with suppress(ValueError, RecursionError):  # a damaged record is copied as it is
        record = json.loads(file.read_bytes())
        updated = _rewrite_paths(record, moved)
        if updated != record:
            return json.dumps(updated, ensure_ascii=False, indent=1).encode(errors="backslashreplace")
    return None


def _rewrite_paths(value: Any, moved: Mapping[Path, Path]) -> Any:
    if isinstance(value, dict):
        return {key: _rewrite_paths(item, moved) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewrite_paths(item, moved) for item in value]
    if isinstance(value, str) and Path(value).is_absolute():
        for old, new in moved.items():
            if Path(value).is_relative_to(old):
                return str(new / Path(value).relative_to(old))
    return value

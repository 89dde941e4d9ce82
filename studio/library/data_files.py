"""The files in a data folder that belong to the user, and copying one of them to another data folder."""

import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from studio.core.files import sync_file

Stamp = tuple[int, int]  # a file's size and modification time
BLOCK_BYTES = 1 << 22
WITH_RECORDS = ("library", "forms")  # folders of the home whose JSON files may store paths
DISPOSABLE = ("drafts", "passages")  # folders of the library that hold no work of their own


def list_files(home: Path, entries: Iterable[str]) -> dict[str, Stamp]:
    """Return the files and links under these entries of `home`, by relative path. Links are not followed."""
    files: dict[str, Stamp] = {}

    def add(path: Path) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISDIR((status := path.lstat()).st_mode):
                for child in sorted(path.iterdir()):
                    add(child)
            else:
                files[path.relative_to(home).as_posix()] = status.st_size, status.st_mtime_ns

    for entry in entries:
        add(home / entry)
    return files


def _is_lock(name: str) -> bool:
    """Whether this is one of the studio's lock files. A repository cloned into the models root may have others."""
    return name.endswith(".lock") and (name.startswith("library/") or Path(name).name.startswith("."))


def is_rebuilt(name: str) -> bool:
    """Whether the studio makes this file again by itself, so that a copy could only be stale."""
    return name.startswith("library/index.sqlite") or _is_lock(name)


def has_user_data(home: Path) -> bool:
    """Whether the folder's library has a take, a voice or anything else that a user made."""
    paths = (name.split("/") for name in list_files(home / "library", ["."]) if not name.endswith(".lock"))
    return any(len(parts) > 1 and parts[0] not in DISPOSABLE and not parts[-1].startswith(".") for parts in paths)


def scratch_path(target: Path) -> Path:
    """The name is fixed, so that what a killed copy left can be found."""
    return target.with_name(f".{target.name}.moving")


def copy_file(source: Path, target: Path, moved: Mapping[Path, Path], on_bytes: Callable[[int], None]) -> None:
    """Make `target` whole or not at all. `moved` maps old folders to new ones, for the paths that a file stores."""
    target.parent.mkdir(parents=True, exist_ok=True)
    delete(scratch := scratch_path(target))
    if source.is_symlink():
        scratch.symlink_to(_repointed(os.path.realpath(source), moved), source.is_dir())
    elif record := _repointed_record(source, moved):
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
    delete(target)
    scratch.replace(target)


def delete(file: Path) -> None:
    try:
        file.unlink(missing_ok=True)
    except PermissionError:  # Windows does not delete a read-only file, and OpenVINO leaves its blobs so
        file.chmod(file.stat().st_mode | stat.S_IWUSR)
        file.unlink()


def delete_empty_folders(top: Path) -> None:
    for folder, _, _ in () if top.is_symlink() else os.walk(top, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()


def _finish_copy(source: Path, copy: Path) -> None:
    """The date is kept because compiled models and self-checks know their weights by it."""
    sync_file(copy)
    with suppress(OSError):  # some file systems have no permissions to set
        shutil.copystat(source, copy)


def _repointed_record(file: Path, moved: Mapping[Path, Path]) -> bytes | None:
    """Return a JSON record with its paths updated, or None if there are none to update."""
    if file.suffix != ".json" or not any(old.name in WITH_RECORDS and file.is_relative_to(old) for old in moved):
        return None
    with suppress(ValueError, RecursionError):  # a damaged record is copied as it is
        record = json.loads(file.read_bytes())
        if (updated := _repointed(record, moved)) != record:
            return json.dumps(updated, ensure_ascii=False, indent=1).encode(errors="backslashreplace")
    return None


def _repointed(value: Any, moved: Mapping[Path, Path]) -> Any:
    if isinstance(value, dict):
        return {key: _repointed(item, moved) for key, item in value.items()}
    if isinstance(value, list):
        return [_repointed(item, moved) for item in value]
    if isinstance(value, str) and Path(value).is_absolute():
        for old, new in moved.items():
            if Path(value).is_relative_to(old):
                return str(new / Path(value).relative_to(old))
    return value

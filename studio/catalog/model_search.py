"""This module finds a model's files in a folder of the user's: a clone, a hub cache, a models root or loose files.

Many models have a `config.json` and a `model.safetensors`, so a name alone is never enough to go by.
"""

import hashlib
import json
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from studio.catalog.cards import Bundle, ModelFile, all_cards

MAX_DEPTH = 10  # folders; Piper's files lie nine below ~/.cache
MIN_WEIGHTS_BYTES = 20_000_000  # above this only weights are found, and their exact size identifies them
LFS_POINTER = b"version https://git-lfs"
MAX_HEADER_BYTES = 100_000_000  # the safetensors format's own limit


@dataclass(frozen=True)
class FoundFiles:
    """The result of searching a folder for a model's files."""

    files: dict[ModelFile, Path]
    unusable: list[str]  # a clause for each file that has the right name but cannot be used


def find_model_files(bundle: Bundle, wanted: list[ModelFile], top: Path, on_folder: Callable[[], None]) -> FoundFiles:
    """Choose the best source under `top` for each wanted file. `on_folder` may raise to stop the search."""
    sizes = _sizes_by_folder({_file_name(file) for file in bundle.files}, top, on_folder)
    found = {}
    unusable = []
    for file in wanted:
        name = _file_name(file)
        ranks = {folder: _rank(bundle, file, folder, held, top) for folder, held in sizes.items() if name in held}
        best_first = sorted(filter(ranks.__getitem__, ranks), key=ranks.__getitem__, reverse=True)
        faults = {path: _find_fault(path, file) for path in (folder / name for folder in best_first)}
        if source := next((path for path, fault in faults.items() if not fault), None):
            found[file] = source
        else:
            unusable += [f"{path} {fault}" for path, fault in faults.items()]
    return FoundFiles(found, unusable)


def _sizes_by_folder(names: set[str], top: Path, on_folder: Callable[[], None]) -> dict[Path, dict[str, int]]:
    """Return the size of each file under `top` that has one of the names, by folder."""
    sizes: dict[Path, dict[str, int]] = defaultdict(dict)
    for parent, subfolders, files in os.walk(top):
        on_folder()
        folder = Path(parent)
        for name in names.intersection(files):
            if os.path.isfile(folder / name):  # a hub cache's link may have lost its blob
                sizes[folder][name] = (folder / name).stat().st_size
        is_deepest = len(folder.relative_to(top).parts) >= MAX_DEPTH
        # The hub cache marks a file that a repository lacks with an empty one under .no_exist.
        subfolders[:] = [] if is_deepest else sorted(set(subfolders) - {".git", ".no_exist"})
    return sizes


def _rank(bundle: Bundle, file: ModelFile, folder: Path, held: dict[str, int], top: Path) -> tuple[int, ...]:
    """Say how good a source the folder is for the file. Higher is better, and an empty rank rules it out."""
    size = held[_file_name(file)]
    repository = file.repository or bundle.repository
    subfolder = PurePosixPath(file.path).parent
    relatives = [other for other in bundle.files if other.repository == file.repository]
    siblings = [other for other in relatives if posixpath.dirname(other.path) == posixpath.dirname(file.path)]
    published = [other.size for other in siblings if held.get(_file_name(other)) == other.size]
    is_named = folder.name == subfolder.name if subfolder.name else _is_named_after(folder, repository)
    is_named &= not _is_in_another_cache(folder, repository)  # many repositories have an onnx/model.onnx
    has_the_weights = max(published, default=0) > MIN_WEIGHTS_BYTES
    has_the_layout = not subfolder.name and (
        any("/" in other.path and os.path.isfile(folder / other.path) for other in relatives)
        or (
            folder == top
            and len(held.keys() & map(_file_name, siblings)) == len(siblings)
            and not _names_a_model(folder)
        )
    )
    is_identified = is_named or ((has_the_weights or has_the_layout) and not _is_another_file(file, size))
    if not (is_identified or (size == file.size and (file.url or _has_checksum(folder / _file_name(file), file)))):
        return ()
    is_pinned = (file.revision or bundle.revision) in folder.parts
    return sum(published), size == file.size, is_pinned, is_named, len(held), -len(folder.parts)


def _is_named_after(folder: Path, repository: str) -> bool:
    """Tell whether a folder is the repository's clone, or its models--owner--name/snapshots/revision in a hub cache."""
    owner, _, name = repository.casefold().partition("/")
    own_name = folder.parent.parent.name if folder.parent.name == "snapshots" else folder.name
    return own_name.casefold() in (name, f"models--{owner}--{name}")


def _is_in_another_cache(folder: Path, repository: str) -> bool:
    """Tell whether a folder lies in the part of a hub cache that holds another repository."""
    own_name = f"models--{repository.replace('/', '--')}".casefold()
    return any(part.startswith("models--") and part.casefold() != own_name for part in folder.parts)


def _names_a_model(folder: Path) -> bool:
    """Tell whether the folder's name says which model it holds."""
    repositories = {file.repository or card.repository for card in all_cards().values() for file in card.every_file}
    return folder.parent.name == "snapshots" or any(_is_named_after(folder, name) for name in repositories)


def _is_another_file(file: ModelFile, size: int) -> bool:
    """Tell whether a file of this name and size is one that a card lists for something else."""
    others = (other for card in all_cards().values() for other in card.every_file)
    return size != file.size and any((_file_name(other), other.size) == (_file_name(file), size) for other in others)


def _has_checksum(path: Path, file: ModelFile) -> bool:
    with suppress(OSError), path.open("rb") as content:
        return hashlib.file_digest(content, file.algorithm).hexdigest() == file.checksum
    return False


def _find_fault(path: Path, file: ModelFile) -> str:
    """Say why the file cannot be the model's, or return nothing if it can. Another size alone is no fault."""
    if (size := path.stat().st_size) == file.size:
        return ""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError), path.open("rb") as content:
        start = content.read(len(LFS_POINTER))
        if start == LFS_POINTER:
            return "is only a Git LFS pointer, which git lfs pull replaces with the file"
        if path.suffix == ".safetensors" and (length := int.from_bytes(start[:8], "little")) < MAX_HEADER_BYTES:
            content.seek(8)
            tensors = (entry for name, entry in json.loads(content.read(length)).items() if name != "__metadata__")
            if size < 8 + length + max(tensor["data_offsets"][1] for tensor in tensors):
                return "is cut short"
    return "" if size else "is empty"


def _file_name(file: ModelFile) -> str:
    return posixpath.basename(file.path)

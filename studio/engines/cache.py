"""This module keeps converted and compiled models on disk, in `<root>/<model>/<stage>.<variant>.<fingerprint>/`.

Each such folder is an entry. The part of its name before the fingerprint is its slot, and a new entry replaces the
others in its slot.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout

from studio.core.errors import StudioError, explain_write_errors
from studio.core.events import Progress, ProgressCallback
from studio.core.files import folder_size
from studio.core.log import logger
from studio.engines import cache_manifest as manifest
from studio.engines.environment import read_cache_limit_bytes

SMALL_FILE_BYTES = 1_000_000
MIN_FREE_BYTES = 1_000_000
SCRATCH_FOLDER = ".building"
CONVERTING = "Converting the model for this computer (happens once)"
MODULE_LIBRARIES = ("torch", "transformers", "diffusers")  # they define the networks that are converted


def fingerprint(sources: Iterable[Path], *settings: object) -> str:
    """Return a short hash that changes when any source file or setting does.

    Code and configs are hashed whole. Weights count by their size, modification time and first bytes.
    """
    digest = hashlib.sha256(repr(settings).encode())
    for source in sources:
        with source.open("rb") as file:
            digest.update(file.read(SMALL_FILE_BYTES))
        if (stat := source.stat()).st_size > SMALL_FILE_BYTES:
            digest.update(f"{stat.st_size}:{stat.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]


@cache
def library_versions(*libraries: str) -> tuple[str | None, ...]:
    """Return the versions of the studio and of the named libraries, without importing them."""
    return tuple(map(_version, ("tonewright", *libraries)))


class CompiledCache:
    """The on-disk cache of converted and compiled stages, which several processes may share.

    A model's folder is read and written only under its file lock, which the system releases if the holder dies. When
    the cache outgrows its limit, the least recently used entries are removed.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.limit = read_cache_limit_bytes()
        self._in_use: set[Path] = set()

    def entry(self, model: str, slot: str, key: str) -> Path:
        return self.root / model / f"{slot}.{key}"

    @contextmanager
    def open_entry(self, entry: Path, build: Callable[[Path], None], on_progress: ProgressCallback) -> Iterator[None]:
        """Hold a complete entry for the duration of the block, during which no other process touches it.

        If the entry is missing or damaged, `build` is first called to fill an empty folder.
        """
        self._in_use.add(entry)
        with self._hold_lock(entry.parent.name, on_progress):
            before = folder_size(entry)
            if not manifest.is_intact(entry):
                if entry.is_dir():
                    logger.warning("Rebuilding {}, which is damaged.", entry)
                on_progress(Progress("convert", CONVERTING, detail=entry.name.partition(".")[0].replace("_", " ")))
                with explain_write_errors(self.root):
                    _build_entry(entry, build)
            manifest.mark_used(entry)
            yield
            has_grown = folder_size(entry) > before
        if has_grown:
            self._trim()

    @contextmanager
    def lend_entry(self, entry: Path, label: str, on_progress: ProgressCallback) -> Iterator[bool]:
        """Let a library use a whole entry as its own cache, as `lend_folder` does. Yield whether it was intact."""
        self._in_use.add(entry)
        with self._hold_lock(entry.parent.name, on_progress):
            if not (is_intact := manifest.is_intact(entry)):
                on_progress(Progress("convert", CONVERTING, detail=label))
            with explain_write_errors(self.root), lend_folder(entry):
                yield is_intact
            manifest.mark_used(entry)

    def sizes(self) -> dict[str, int]:
        """Return the bytes that the cache holds for each model."""
        return {folder.name: folder_size(folder) for folder in sorted(self.root.glob("*/"))}

    def clear(self, model: str | None = None) -> int:
        """Remove one model's entries, or every model's, and return the bytes freed."""
        sizes_to_clear = {name: size for name, size in self.sizes().items() if model in (None, name)}
        for name in sizes_to_clear:
            try:
                with self._lock(name).acquire(timeout=0), suppress(FileNotFoundError):
                    shutil.rmtree(self.root / name)
            except Timeout:
                raise StudioError(f"{name} is being converted or loaded; clear the cache when it is done.") from None
            except OSError as error:
                advice = "close other studios, and check the folder's permissions"
                raise StudioError(f"Cannot clear {self.root / name} ({error.strerror}); {advice}.") from None
        return sum(sizes_to_clear.values())

    def _trim(self) -> None:
        """Remove the least recently used entries until the cache is within its limit. Loose files stay."""
        excess = sum(self.sizes().values()) - self.limit
        for entry in sorted(set(self.root.glob("*/*/")) - self._in_use, key=manifest.last_used):
            if excess <= 0:
                return
            with suppress(Timeout, OSError), self._lock(entry.parent.name).acquire(timeout=0):
                size = folder_size(entry)
                _remove(entry)
                excess -= size
                logger.info("Removed {} to keep the cache within its limit.", entry)

    @contextmanager
    def _hold_lock(self, model: str, on_progress: ProgressCallback) -> Iterator[None]:
        lock = self._lock(model)
        while not lock.is_locked:
            with explain_write_errors(self.root), suppress(Timeout):
                lock.acquire(timeout=1)
            if not lock.is_locked:  # reporting progress also lets a Stop interrupt the wait
                on_progress(Progress("load", "Waiting for another studio, which is preparing this model"))
        try:
            yield
        finally:
            lock.release()

    def _lock(self, model: str) -> FileLock:
        return FileLock(self.root / f".{model}.lock")


@contextmanager
def lend_folder(folder: Path) -> Iterator[None]:
    """Let a library use a folder inside an open entry as its own cache.

    Such a library writes in place and trusts whatever it finds. So files are recorded after it returns, and any that
    are unrecorded or damaged are removed before it is called again.
    """
    with explain_write_errors(folder):
        manifest.discard_damaged(folder)
        for outdated in _others_in_slot(folder):
            shutil.rmtree(outdated, ignore_errors=True)
    yield
    with suppress(OSError, StudioError):  # an unrecorded file is simply built again
        # On a full disk, a write may have been truncated silently.
        if shutil.disk_usage(folder).free > MIN_FREE_BYTES:
            manifest.record_files(folder)


def _build_entry(entry: Path, build: Callable[[Path], None]) -> None:
    """Build an entry atomically, and remove the outdated entries in its slot."""
    scratch = entry.with_name(SCRATCH_FOLDER)
    for leftover in (scratch, entry, *_others_in_slot(entry)):
        shutil.rmtree(leftover, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        build(scratch)
        manifest.record_files(scratch)
        scratch.rename(entry)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _others_in_slot(folder: Path) -> list[Path]:
    return [other for other in folder.parent.glob("*/") if other.stem == folder.stem and other != folder]


def _remove(entry: Path) -> None:
    """Remove an entry by renaming it first. Windows refuses that while a file is open, so the entry stays whole."""
    scratch = entry.with_name(SCRATCH_FOLDER)
    shutil.rmtree(scratch, ignore_errors=True)
    if entry != scratch:
        shutil.rmtree(entry.rename(scratch))


def _version(library: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    return None

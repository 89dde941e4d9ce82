"""The cache of converted and compiled models: `<root>/<model>/<stage>.<variant>.<fingerprint>/`."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout

from studio.core.errors import InputError, StudioError, explain_write_errors
from studio.core.events import Progress, ProgressCallback
from studio.core.files import folder_size
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.engines import cache_manifest as manifest

SMALL_FILE_BYTES = 1_000_000
LIMIT_SWITCH, DEFAULT_LIMIT_GB = "TONEWRIGHT_CACHE_GB", 40
NEARLY_FULL_BYTES = 1_000_000
SCRATCH = ".building"
MODULE_LIBRARIES = ("torch", "transformers", "diffusers")  # they define the networks that are converted


def fingerprint(sources: Iterable[Path], *settings: object) -> str:
    """Changes when any source does. Code and configs count by content; weights by size, date and first bytes."""
    digest = hashlib.sha256(repr(settings).encode())
    for source in sources:
        with source.open("rb") as file:
            digest.update(file.read(SMALL_FILE_BYTES))
        if (stat := source.stat()).st_size > SMALL_FILE_BYTES:
            digest.update(f"{stat.st_size}:{stat.st_mtime_ns}".encode())
    return digest.hexdigest()[:16]


@cache
def library_versions(*libraries: str) -> tuple[str | None, ...]:
    """Ours and theirs, without importing them."""
    return tuple(map(_version, ("tonewright", *libraries)))


class CompiledCache:
    """A model's folder is read and written only under its lock, which the system releases if the holder dies."""

    def __init__(self, root: Path) -> None:
        self.root, self.limit = root, _limit()
        self._in_use: set[Path] = set()

    def entry(self, model: str, slot: str, key: str) -> Path:
        return self.root / model / f"{slot}.{key}"

    @contextmanager
    def opened(self, entry: Path, build: Callable[[Path], None], report: ProgressCallback) -> Iterator[None]:
        """Inside, the entry is whole and no other process touches it. `build` fills a folder if it was not whole."""
        self._in_use.add(entry)
        with self._turn(entry.parent.name, report):
            before = folder_size(entry)
            if not manifest.matches(entry):
                if entry.is_dir():
                    logger.warning("Rebuilding {}, which is damaged.", entry)
                part = entry.name.partition(".")[0].replace("_", " ")
                report(Progress("convert", "Converting the model for this computer (happens once)", detail=part))
                with explain_write_errors(self.root):
                    _fill(entry, build)
            manifest.mark_used(entry)
            yield
            has_grown = folder_size(entry) > before
        if has_grown:
            self._trim()

    def sizes(self) -> dict[str, int]:
        """Bytes held for each model."""
        return {folder.name: folder_size(folder) for folder in sorted(self.root.glob("*/"))}

    def clear(self, model: str | None = None) -> int:
        """Remove one model's entries, or all of them. Returns the bytes freed."""
        doomed = {name: size for name, size in self.sizes().items() if model in (None, name)}
        for name in doomed:
            try:
                with self._lock(name).acquire(timeout=0), suppress(FileNotFoundError):
                    shutil.rmtree(self.root / name)
            except Timeout:
                raise StudioError(f"{name} is being converted or loaded; clear the cache when it is done.") from None
            except OSError as error:
                advice = "close other studios, and check the folder's permissions"
                raise StudioError(f"Cannot clear {self.root / name} ({error.strerror}); {advice}.") from None
        return sum(doomed.values())

    def _trim(self) -> None:
        """Only folders are entries: a file that lies beside them stays."""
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
    def _turn(self, model: str, report: ProgressCallback) -> Iterator[None]:
        lock = self._lock(model)
        while not lock.is_locked:
            with explain_write_errors(self.root), suppress(Timeout):
                lock.acquire(timeout=1)
            if not lock.is_locked:  # reporting is also how Stop is heard
                report(Progress("load", "Waiting for another studio, which is preparing this model"))
        try:
            yield
        finally:
            lock.release()

    def _lock(self, model: str) -> FileLock:
        return FileLock(self.root / f".{model}.lock")


@contextmanager
def lend_folder(folder: Path) -> Iterator[None]:
    """Lend a folder of an opened entry to a library that writes in place, and reads whatever it finds.

    It finds only files that were whole when it last returned.
    """
    with explain_write_errors(folder):
        manifest.discard_unsound(folder)
        for outdated in _others_in_slot(folder):
            shutil.rmtree(outdated, ignore_errors=True)
    yield
    with suppress(OSError, StudioError):  # what is not recorded is made again
        if shutil.disk_usage(folder).free > NEARLY_FULL_BYTES:  # or a write may have been cut short in silence
            manifest.record(folder)


def _fill(entry: Path, build: Callable[[Path], None]) -> None:
    """Build an entry whole or not at all, in place of its slot's outdated ones."""
    scratch = entry.with_name(SCRATCH)
    for leftover in (scratch, entry, *_others_in_slot(entry)):
        shutil.rmtree(leftover, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        build(scratch)
        manifest.record(scratch)
        scratch.rename(entry)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _others_in_slot(folder: Path) -> list[Path]:
    return [other for other in folder.parent.glob("*/") if other.stem == folder.stem and other != folder]


def _remove(entry: Path) -> None:
    """By way of a rename, which Windows refuses while a file is open, and so leaves the entry whole."""
    scratch = entry.with_name(SCRATCH)
    shutil.rmtree(scratch, ignore_errors=True)
    if entry != scratch:
        shutil.rmtree(entry.rename(scratch))


def _limit() -> int:
    wanted = os.environ.get(LIMIT_SWITCH) or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= (limit := float(wanted) * 1e9) < math.inf:
            return round(limit)
    raise InputError(f"{LIMIT_SWITCH} cannot be {shorten(wanted, 40)!r}; set it to a number of gigabytes, such as 20.")


def _version(library: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library)
    return None

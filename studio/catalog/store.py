"""The models root, which is the folder that holds every model's files."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path

from filelock import FileLock, Timeout

from studio.catalog.cards import Bundle, Card, ModelFile, set_aside_path
from studio.catalog.downloads import download, partial_path, partial_size
from studio.catalog.hub import ConnectionLostError, FetchError
from studio.catalog.model_search import FoundFiles, find_model_files
from studio.core.errors import InputError, StudioError, explain_write_errors
from studio.core.events import Progress, ProgressCallback
from studio.core.files import atomic_path, require_space
from studio.core.formatting import format_size, join_words
from studio.core.log import logger

MIN_CONSENT_BYTES = 1_000_000_000  # a download of this size or more needs the user's consent


class ModelStore:
    """Downloads, imports and removes models' files. A lock file keeps two processes from changing one model at once."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def bytes_to_fetch(self, card: Bundle) -> int:
        return sum(max(file.size - partial_size(self._path(card, file)), 0) for file in card.missing(self.root))

    def needs_consent(self, card: Bundle) -> bool:
        """Return whether so much is left to download that the user must ask for it."""
        return self.bytes_to_fetch(card) >= MIN_CONSENT_BYTES

    def require_consent(self, card: Bundle) -> None:
        """Refuse a missing model that is too large to download without asking."""
        if self.needs_consent(card):
            size = self.bytes_to_fetch(card)
            if set(card.set_aside(self.root)) & set(card.files):
                raise InputError(*self._checksum_error(card).args)
            missing = card.missing(self.root)
            lacks_only_parts = len(missing) < len(card.files) and all(file.part for file in missing)
            name = f"A part of {card.name}" if lacks_only_parts else card.name
            raise InputError(
                f"{name} ({card.licence}) is missing: allow its {format_size(size)} download with --yes, "
                f"{self._manual_steps(card)}.",
                f"{name} is not on this computer yet; download it ({format_size(size)}) or import it first.",
            )

    def download(self, card: Bundle, on_progress: ProgressCallback) -> None:
        """Download the missing files, resuming any that were begun."""
        if not card.missing(self.root):
            return
        with self._lock_or_wait(card, on_progress):
            # Small ones first, so that a bad mirror shows at once; those that no mirror has, last.
            files = sorted(card.missing(self.root), key=lambda file: (bool(file.url), file.size))
            require_space(card.folder(self.root), self.bytes_to_fetch(card))
            self._download_licence(card, on_progress)
            meter = TransferMeter(f"Downloading {card.name}", card.stated_licence(self.root), files, on_progress)
            mismatched = False
            for file in files:
                try:
                    mismatched |= not download(card, file, self._path(card, file), meter.update)
                except FetchError as cause:
                    if mismatched:
                        raise self._checksum_error(card).with_note(
                            f"the rest did not arrive, because {cause}"
                        ) from cause
                    raise self._download_error(card, file, cause) from cause
                if mismatched and not isinstance(card, Card):  # a LoRA's checksum is the hub's own, so this is damage
                    set_aside_path(self._path(card, file)).unlink()
                    raise self._download_error(card, file, FetchError(f"{file.path} did not match the hub's checksum"))
                meter.finished += file.size
            if mismatched:
                raise self._checksum_error(card)

    def accept(self, card: Bundle) -> list[ModelFile]:
        """Install the downloaded files that were set aside for failing their checksums, and return them."""
        with self._lock_or_refuse(card, "accepting its files"):
            if not (files := card.set_aside(self.root)):
                raise InputError(f"No file of {card.name} has been set aside, so there is nothing to accept.")
            for file in files:
                target = self._path(card, file)
                set_aside_path(target).replace(target)
        return files

    def import_folder(self, card: Bundle, folder: Path, on_progress: ProgressCallback) -> None:
        """Bring in whichever missing files the folder holds, and fail if the model still lacks any.

        The folder is left as it is.
        """
        if not os.path.isdir(folder):
            raise InputError(f"{folder} is not a folder; name the one that holds {card.name}'s files.")
        whole = card.with_every_file()
        has_voices = isinstance(card, Card) and card.has_voices  # which are worth having before the model itself
        searching = Progress("import", f"Looking for {card.name}'s files")
        with self._lock_or_wait(card, on_progress):
            found = find_model_files(whole, whole.missing(self.root), folder.resolve(), lambda: on_progress(searching))
            found.files.update(self._find_other_voices(whole, folder, found))
            meter = TransferMeter(f"Importing {card.name}", card.licence, list(found.files), on_progress)
            for file, source in found.files.items():
                target = self._path(card, file)
                _link_or_copy(source, target, meter)
                meter.finished += file.size
                with explain_write_errors(target):
                    for superseded in (partial_path(target), set_aside_path(target)):
                        superseded.unlink(missing_ok=True)
        if card.missing(self.root) and not (has_voices and any(file.part for file in found.files)):
            raise self._import_error(card, folder, found)

    def odd_sized(self, card: Bundle) -> list[str]:
        """List the weights that are not the published size, being another build or a copy that was cut short."""
        present = (file for file in card.files if file.size > 1_000_000 and self._path(card, file).is_file())
        return [card.label(file) for file in present if self._path(card, file).stat().st_size != file.size]

    def remove(self, card: Bundle) -> int:
        """Delete the card's own files and no others, and return the bytes freed."""
        targets = [self._path(card, file) for file in card.with_every_file().files]
        paths = [path for target in targets for path in (target, partial_path(target), set_aside_path(target))]
        freed = sum(path.stat().st_size for path in paths if path.is_file())
        with self._lock_or_refuse(card, "removing it"):
            for path in paths:
                path.unlink(missing_ok=True)
        return freed

    def _download_licence(self, card: Bundle, on_progress: ProgressCallback) -> None:
        """Fetch the file that states a voice's licence. A mirror may lack it, and the licence is then its address."""
        if not (file := card.licence_file) or self._path(card, file).is_file():
            return
        asking = Progress("download", f"Reading the licence of {card.name}")
        try:
            download(card, file, self._path(card, file), lambda _: on_progress(asking))
        except ConnectionLostError as cause:
            raise self._download_error(card, file, cause) from cause
        except FetchError as cause:
            logger.info("{} was not fetched, because {}", file.path, cause)

    def _find_other_voices(self, card: Bundle, folder: Path, found: FoundFiles) -> dict[ModelFile, Path]:
        """Return the files of the user's own voices, and of other versions of published voices that are missing."""
        if not (isinstance(card, Card) and card.has_voices):
            return {}
        missing = set(card.missing(self.root)) - found.files.keys()
        settled = {file.path for file in card.files if file not in missing}
        return {
            ModelFile(path=path, size=source.stat().st_size, sha256=None, part=path): source
            for path, source in card.voice_options.find_voice_files(folder, settled).items()
        }

    def _download_error(self, card: Bundle, file: ModelFile, cause: FetchError) -> StudioError:
        start = f"The download of {card.name} stopped because {cause}"
        elsewhere = f"fetch {file.url} by other means" if file.url else "set HF_ENDPOINT to a mirror"
        in_page = ", or import a folder on the Models tab, which lists the files" if isinstance(card, Card) else ""
        return StudioError(
            f"{start}: try again to resume it, {elsewhere}, {self._manual_steps(card)}.",
            f"{start}; try again to resume it{in_page}.",
        )

    def _checksum_error(self, card: Bundle) -> StudioError:
        files = card.set_aside(self.root)
        start = f"{card.name}'s {join_words(map(card.label, files))} did not match the expected checksum"
        places = join_words(set_aside_path(self._path(card, file)) for file in files)
        return StudioError(
            f"{start}, so the download was set aside as {places}: if you trust its source, use it "
            f"(tonewright models accept {card.id}), or download it again (with --yes, if it is large).",
            f"{start}, so the download was set aside; if you trust its source, press Use anyway on the Models tab, "
            "or download it again.",
        )

    def _import_error(self, card: Bundle, folder: Path, found: FoundFiles) -> InputError:
        missing = card.missing(self.root)
        names = join_words(map(card.label, missing))
        if found.files:
            start = f"{card.name} is incomplete: {len(found.files)} of its files came from {folder}, but not {names}"
        else:
            start = f"{folder} holds none of the files that {card.name} lacks ({names})"
        cause = f", since {found.unusable[0]}" if found.unusable else ""
        rest = f"the missing {format_size(self.bytes_to_fetch(card))}"
        if all(file.url for file in missing):  # so no other clone or cache would help
            start = f"{card.name} now lacks only {names}{cause or ', which its makers publish outside the hub'}"
            return InputError(
                f"{start}; fetch {rest} (tonewright models download {card.id}), or let its first use do so.",
                f"{start}; press Download on the model's card to fetch {rest}, or let its first use do so.",
            )
        return InputError(
            f"{start}{cause}; import another folder, or fetch {rest} (tonewright models download {card.id}).",
            f"{start}{cause}; import another folder, or press Download on the model's card to fetch {rest}.",
        )

    def _manual_steps(self, card: Bundle) -> str:
        """Describe how to get the missing files without a download, as a clause."""
        places = (f"{join_words(paths)} in {folder}" for folder, paths in card.missing_by_folder(self.root).items())
        importing = f"import a folder (tonewright models import {card.id} FOLDER), " if isinstance(card, Card) else ""
        return f"{importing}or put {', and '.join(places)}"

    def _path(self, card: Bundle, file: ModelFile) -> Path:
        return card.path(self.root, file)

    def _lock(self, card: Bundle) -> FileLock:
        return FileLock(self.root / f".{card.id}.lock")

    @contextmanager
    def _lock_or_refuse(self, card: Bundle, action: str) -> Iterator[None]:
        """Hold the model's lock, and refuse rather than wait if a download has it."""
        with explain_write_errors(self.root):
            try:
                with self._lock(card).acquire(timeout=0):
                    yield
            except Timeout:
                raise StudioError(f"{card.name} is being downloaded; stop that before {action}.") from None

    @contextmanager
    def _lock_or_wait(self, card: Bundle, on_progress: ProgressCallback) -> Iterator[None]:
        lock = self._lock(card)
        with explain_write_errors(self.root):
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=0.5)
                except Timeout:
                    on_progress(Progress("download", f"Waiting for another download of {card.name}"))
        try:
            yield
        finally:
            lock.release()


class TransferMeter:
    """Reports the bytes done, the rate and the time left of a download or an import of several files."""

    WINDOW_S = 10.0
    REPORT_EVERY_S = 0.1
    STALLED_AFTER_S = 3.0

    def __init__(self, label: str, licence: str, files: list[ModelFile], on_progress: ProgressCallback) -> None:
        self.finished = 0  # bytes, in the files that are complete
        self._total = sum(file.size for file in files)
        self._on_progress = on_progress
        self._file_ends = set(accumulate(file.size for file in files))
        self._label = f"{label} ({format_size(self._total)}; licence: {licence})"
        self._history: deque[tuple[float, int]] = deque(maxlen=round(self.WINDOW_S / self.REPORT_EVERY_S))

    def update(self, file_bytes: int) -> None:
        """Report progress, given how much of the current file is done."""
        now = time.monotonic()
        done = min(self.finished + file_bytes, self._total)
        if self._history and now - self._history[-1][0] < self.REPORT_EVERY_S and done < self._total:
            return
        self._history.append((now, done))
        since, earlier = self._history[0]
        detail = f"{format_size(done)} of {format_size(self._total)}"
        remaining_s = None
        if done > earlier and now > since:
            rate = (done - earlier) / (now - since)
            detail = f"{detail} at {format_size(rate)}/s"
            remaining_s = (self._total - done) / rate
        elif now - since > self.STALLED_AFTER_S:
            detail = f"{detail}, {'checking' if file_bytes and done in self._file_ends else 'waiting'}"
        self._on_progress(Progress("download", self._label, done / self._total, detail, remaining_s))


def _link_or_copy(source: Path, target: Path, meter: TransferMeter) -> None:
    with explain_write_errors(target.parent):
        target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # on the same disk, a second name takes no space
        target.hardlink_to(source.resolve())
        return
    if not os.access(source, os.R_OK):
        raise InputError(f"Cannot read {source}; check its permissions.")
    require_space(target.parent, source.stat().st_size)
    with atomic_path(target) as scratch, source.open("rb") as original, scratch.open("wb") as copy:
        while block := original.read(1 << 24):
            copy.write(block)
            meter.update(copy.tell())

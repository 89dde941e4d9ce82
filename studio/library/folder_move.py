"""This module moves the library, models and settings to another data folder. A crash at any point loses nothing.

Everything is copied while the old folder is still in use. One rename then switches to the new folder, and only after
that are the originals deleted. A journal in the default data folder lets the next start resume an interrupted move.
"""

import filecmp
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout
from pydantic import BaseModel

from studio.core.errors import BusyError, InputError, NewerFormatError, StudioError, explain_write_errors, is_disk_full
from studio.core.events import Progress, ProgressCallback
from studio.core.files import sync_folder, write_atomically
from studio.core.formatting import format_size
from studio.core.log import logger
from studio.core.paths import Paths, default_home
from studio.library.data_files import (
    FileStamp,
    copy_file,
    delete_empty_folders,
    delete_file,
    has_user_data,
    is_regenerated,
    list_files,
    scratch_path,
)
from studio.library.data_folder import existing_parent, free_bytes, is_used_by_another_process, use_data_folder

JOURNAL_FILE = "data-folder-move.json"
JOURNAL_FORMAT = 1
MIN_SPARE_BYTES = 100_000_000  # must stay free after the move, so that the next take can be saved
MOVE_LABEL = "Moving your library, models and settings"
POLL_INTERVAL_S = 0.2  # between checks of whether another process has finished


class FolderMove(BaseModel):
    """A resumable move from one data folder to another. Its fields are saved as the move's journal."""

    format: int = JOURNAL_FORMAT
    source: Path
    destination: Path
    entries: list[str]  # top-level names to move; the library is last, so that a partial copy seldom looks like one
    files: dict[str, FileStamp] = {}  # each file's size and date when its copy began
    existing: set[str] = set()  # the files that the destination already had, which undoing the move must leave

    @classmethod
    def of(cls, paths: Paths, destination: Path) -> Self:
        """Plan a move of the current data folder. A models root that is set by the environment stays where it is."""
        models = [] if os.environ.get("TONEWRIGHT_MODELS") else ["models"]
        others = [path.name for path in (paths.compiled, paths.timings, paths.settings, paths.forms, paths.library)]
        return cls(source=paths.home, destination=destination, entries=[*models, *others])

    @classmethod
    def unfinished(cls) -> Self | None:
        """Return the move that a crash or a power cut interrupted, if there is one."""
        journal = default_home() / JOURNAL_FILE
        if not os.path.isfile(journal):
            return None
        try:
            move = cls.model_validate_json(journal.read_bytes())
        except (OSError, ValueError) as error:  # the folder in use is complete, whichever of the two it is
            logger.warning("Skipping {}: {!r}", journal, error)
            return None
        if move.format > JOURNAL_FORMAT:
            raise NewerFormatError.of("file", journal)
        return move if Paths.from_environment().home in (move.source, move.destination) else None

    def has_anything_to_move(self) -> bool:
        return has_user_data(self.source) or any(name.startswith(("models", "settings")) for name in self._list_files())

    def size(self) -> int:
        return sum(size for size, _ in self._list_files().values())

    def check(self) -> None:
        """Refuse a move that cannot succeed, before anything is changed."""
        for entry in self.entries:
            is_inside_source = self.destination.is_relative_to(self.source / entry)
            if is_inside_source or self.source.is_relative_to(self.destination / entry):
                raise InputError(f"One of these folders lies within the other's {entry}; choose another folder.")
        if has_user_data(self.destination):
            raise InputError(
                f"{self.destination} already holds a library, and two libraries are never mixed; "
                "switch to that one, or choose another folder."
            )
        listing = self._list_files()
        absent = {name for name in listing if not os.path.lexists(self.destination / name)}
        for name in listing.keys() - absent:
            self._require_no_conflict(name, compare=False)
        is_one_drive = self.source.stat().st_dev == existing_parent(self.destination).stat().st_dev
        needed = MIN_SPARE_BYTES + (0 if is_one_drive else sum(listing[name][0] for name in absent))
        if (free := free_bytes(self.destination)) < needed:
            raise InputError(
                f"The move needs {format_size(needed)}, "
                f"and the drive of {self.destination} has {format_size(free)} free; "
                "free some space, remove a model on the Models tab, or choose another folder."
            )
        if is_used_by_another_process(self.source):
            raise BusyError("Another Tonewright is using the present folder; let it finish, or close it.")

    def run(self, on_progress: ProgressCallback) -> None:
        """Make the move, or finish it. If it fails or `on_progress` raises before the switch, it is undone."""
        with explain_write_errors(default_home()):
            try:
                held = FileLock(default_home() / ".move.lock").acquire(timeout=0)
            except Timeout:
                raise BusyError("Another Tonewright is moving the data folder; let it finish.") from None
        with held:
            if Paths.from_environment().home == self.source:
                try:
                    self._copy_all(on_progress)
                    use_data_folder(self.destination)
                except Exception:
                    if Paths.from_environment().home == self.source:
                        self._delete_copies()
                    raise
            self._delete_originals()

    def _list_files(self) -> dict[str, FileStamp]:
        try:
            files = list_files(self.source, self.entries)
        except OSError as error:
            raise StudioError(f"Cannot read {error.filename} ({error.strerror}); check its permissions.") from None
        return {name: stamp for name, stamp in files.items() if not is_regenerated(name)}

    def _list_files_when_idle(self, on_progress: ProgressCallback) -> dict[str, FileStamp]:
        """List the files once no other process has the old folder open, since it might go on writing there."""
        while is_used_by_another_process(self.source):
            on_progress(
                Progress("move", MOVE_LABEL, detail="Waiting for another Tonewright, which is using the old folder")
            )
            time.sleep(POLL_INTERVAL_S)
        listing = self._list_files()
        if not self.source.is_dir():  # its files would all seem to have been deleted
            raise StudioError(f"{self.source} is not there; connect its drive, and start the studio again.")
        return listing

    def _require_no_conflict(self, name: str, *, compare: bool) -> None:
        """Refuse to replace a different model file, which may be the only copy. Cache and settings may be replaced."""
        original, copy = self.source / name, self.destination / name
        is_model_file = name.startswith("models/") and not name.endswith((".partial", ".unverified"))
        if self._is_shared(name) or not (is_model_file or original.is_dir() or copy.is_dir()):
            return
        is_alike = original.is_file() and copy.is_file() and original.stat().st_size == copy.stat().st_size
        if not is_alike or (compare and not filecmp.cmp(original, copy, shallow=False)):
            raise InputError(f"{copy} is already there and differs from yours; remove it, or choose another folder.")

    def _require_distinct(self, name: str, other: str) -> None:
        """Refuse two names that differ only in case if the new drive ignores case, since one file would be lost."""
        target = self.destination / name
        if name != other and target.exists() and target.samefile(self.destination / other):
            raise InputError(
                f"{self.source / name} and {self.source / other} would be one file on the new drive, "
                "which ignores capitals; rename one of them."
            )

    def _is_shared(self, name: str) -> bool:
        """Tell whether a link makes the source's file and the destination's the same file."""
        return os.path.realpath(self.source / name) == os.path.realpath(self.destination / name)

    def _copy_all(self, on_progress: ProgressCallback) -> None:
        if not self.destination.is_dir():
            raise StudioError(f"{self.destination} is not there; connect its drive, and choose it again.")
        copied: dict[str, FileStamp] | None = None
        # Copy until nothing has changed, since a command may add or delete a take in the meantime.
        while (listing := self._list_files_when_idle(on_progress)) != copied:
            with explain_write_errors(self.destination):
                for name in (copied or {}).keys() - listing.keys() - self.existing:
                    delete_file(self.destination / name)
            self._update_journal(listing)
            self._copy_files(listing, on_progress)
            copied = listing
        for folder in {self.destination / parent for name in listing for parent in Path(name).parents}:
            sync_folder(folder)

    def _update_journal(self, listing: dict[str, FileStamp]) -> None:
        """Write the journal, and drop the copies of files that have changed since it was last written."""
        with explain_write_errors(self.destination):
            for name, stamp in listing.items():
                if name not in self.files:
                    if os.path.lexists(self.destination / name):
                        self.existing.add(name)
                elif self.files[name] != stamp and name not in self.existing and not self._is_shared(name):
                    delete_file(self.destination / name)
        self.files |= listing
        write_atomically(default_home() / JOURNAL_FILE, self.model_dump_json().encode())

    def _copy_files(self, listing: dict[str, FileStamp], on_progress: ProgressCallback) -> None:
        moved = {self.source / entry: self.destination / entry for entry in self.entries}
        total = sum(size for size, _ in listing.values())
        started = time.monotonic()
        done = written = 0
        first_spellings: dict[str, str] = {}

        def report_bytes(file_bytes: int) -> None:
            so_far = done + file_bytes
            rate = (written + file_bytes) / (time.monotonic() - started + 1e-3)
            detail = f"{format_size(so_far)} of {format_size(total)}"
            remaining_s = (total - so_far) / rate if rate else None
            on_progress(Progress("move", MOVE_LABEL, so_far / (total or 1), detail, remaining_s))

        for name, (size, _) in listing.items():
            report_bytes(0)
            source, target = self.source / name, self.destination / name
            try:
                self._require_distinct(name, first_spellings.setdefault(name.casefold(), name))
                if name in self.existing:
                    self._require_no_conflict(name, compare=True)
                if (name in self.existing and not self._is_shared(name)) or not os.path.lexists(target):
                    copy_file(source, target, moved, report_bytes)
                    written += size
            except OSError as error:
                if os.path.lexists(source):  # otherwise a command has just deleted it
                    advice = "free some space" if is_disk_full(error) else "check the drive and its permissions"
                    raise StudioError(f"Cannot copy {source} to {target} ({error.strerror}); {advice}.") from error
            done += size
        report_bytes(0)

    def _delete_copies(self) -> None:
        for name in self.files:
            with suppress(OSError):
                delete_file(scratch_path(self.destination / name))
                if name not in self.existing and self._is_redundant(name, folder=self.destination):
                    delete_file(self.destination / name)
        self._finish(self.destination)

    def _delete_originals(self) -> None:
        """Delete the moved files from the old folder, except those that changed after they were copied."""
        with suppress(OSError):
            for name, stamp in list_files(self.source, self.entries).items():
                is_copied = self.files.get(name) == stamp and self._is_redundant(name, folder=self.source)
                # Records may still name a file by way of a link that stands in for the whole library.
                if is_regenerated(name) or (
                    is_copied and not (name == "library" and (self.source / name).is_symlink())
                ):
                    with suppress(OSError):
                        delete_file(self.source / name)
        self._finish(self.source)

    def _is_redundant(self, name: str, folder: Path) -> bool:
        """Tell whether a file can be deleted from `folder`, because the other folder has its own copy."""
        is_in_both = os.path.lexists(self.source / name) and os.path.lexists(self.destination / name)
        return is_in_both and ((folder / name).is_symlink() or not self._is_shared(name))

    def _finish(self, emptied: Path) -> None:
        for entry in self.entries:
            delete_empty_folders(emptied / entry)
        with explain_write_errors(default_home()):
            (default_home() / JOURNAL_FILE).unlink(missing_ok=True)

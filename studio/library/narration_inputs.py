"""This module keeps copies of the texts, music and recordings that narrations use, so the originals can be deleted."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from studio.core.errors import InputError
from studio.core.files import atomic_path, safe_file_name, write_atomically
from studio.documents.manuscript import Manuscript
from studio.library.checksums import checksum
from studio.library.narration_records import NarrationOptions

MAX_OPENED_TEXTS = 8  # each browser window may have one open


class NarrationFiles:
    """Stores copies of the music and reference recordings that narrations use.

    A copy is saved at `narration-files/<checksum>/<file name>` in the library, and that relative path is its name.
    """

    def __init__(self, library: Path) -> None:
        self._library = library
        self.folder = library / "narration-files"

    def name_for(self, file: Path) -> str:
        """Return the name that the file's copy has or would have. Files with the same content share one copy."""
        folder = self.folder / checksum(file)[:32]
        copy = next(folder.glob("[!.]*"), folder / (safe_file_name(file.name) or "audio"))
        return copy.relative_to(self._library).as_posix()

    def save_copy(self, file: Path, name: str) -> None:
        """Copy the file into the library, unless an intact copy is there already."""
        copy = self._library / name
        if not (copy.is_file() and checksum(copy) == checksum(file)):
            with atomic_path(copy) as scratch:
                shutil.copyfile(file, scratch)

    def delete_unused(self, in_use: Iterable[NarrationOptions]) -> None:
        """Delete the copies that none of these narrations' options refer to."""
        references = " ".join(options.model_dump_json(include={"speech", "intro", "bed"}) for options in in_use)
        for folder in self.folder.glob("*/"):
            if folder.name not in references:
                shutil.rmtree(folder, ignore_errors=True)


class OpenedText(BaseModel):
    """A book, script or subtitle file that the user has opened on the Narration tab, already parsed."""

    model_config = ConfigDict(frozen=True)

    name: str  # the name of the user's file
    manuscript: Manuscript


class OpenedTexts:
    """Stores the texts that are open on the Narration tab, so that they are still open after a restart.

    A text's key is the digest of its content, so a text that is opened twice is stored once.
    """

    def __init__(self, library: Path) -> None:
        self.folder = library / "opened"

    def add(self, text: OpenedText) -> str:
        """Save the text and return its key. Only the most recent texts are kept."""
        content = text.model_dump_json().encode()
        key = hashlib.sha256(content).hexdigest()[:32]
        write_atomically(self._path(key), content)
        with suppress(OSError):
            for old in sorted(self.folder.glob("*.json"), key=os.path.getmtime)[:-MAX_OPENED_TEXTS]:
                old.unlink()
        return key

    def get(self, key: str) -> OpenedText:
        path = self._path(key)
        try:
            return _read_opened_text(path, path.stat().st_mtime_ns)
        except (OSError, ValueError):
            raise InputError("The file that was open on the Narration tab is no longer kept; open it again.") from None

    def _path(self, key: str) -> Path:
        return self.folder / f"{Path(key).name}.json"


@lru_cache(maxsize=2)  # the web UI reads it at every change of a control
def _read_opened_text(path: Path, _modified: int) -> OpenedText:
    return OpenedText.model_validate_json(path.read_bytes())

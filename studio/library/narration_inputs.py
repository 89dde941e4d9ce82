"""This module keeps copies of the texts, music and recordings that narrations use, so the originals can be deleted."""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from studio.audio.pictures import Picture, decode_picture, read_prepared_picture
from studio.core.errors import InputError
from studio.core.files import atomic_path, safe_file_name, write_atomically
from studio.documents.loading import read_cover
from studio.documents.manuscript import Manuscript
from studio.library.checksums import checksum
from studio.library.narration_records import NarrationOptions

MAX_OPENED_TEXTS = 8  # each browser window may have one open
MAX_OPENED_COVERS = 4 * MAX_OPENED_TEXTS
SOURCE_SUFFIX = ".source"
_COVER_LOCK = threading.Lock()  # the page may ask for a cover while a narration does


class NarrationFiles:
    """Stores copies of the music, covers and reference recordings that narrations use.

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

    def name_for_cover(self, picture: Picture) -> str:
        """Return the name that a cover has or would have."""
        return f"{self.folder.name}/{hashlib.sha256(picture.jpeg).hexdigest()[:32]}/cover.jpg"

    def save_cover(self, picture: Picture) -> None:
        write_atomically(self._library / self.name_for_cover(picture), picture.jpeg)

    def read_cover(self, name: str) -> Picture:
        try:
            return read_prepared_picture(self._library / name)
        except OSError:
            raise InputError(
                "The narration's cover is no longer in the library; narrate its text again, which reuses its passages."
            ) from None

    def delete_unused(self, in_use: Iterable[NarrationOptions]) -> None:
        """Delete the copies that none of these narrations' options refer to."""
        references = " ".join(
            options.model_dump_json(include={"speech", "intro", "bed", "cover"}) for options in in_use
        )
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

    def add(self, text: OpenedText, file: Path) -> str:
        """Save the text and return its key. Only the most recent texts are kept.

        Drawing a cover can take a second, so the text's file is kept until its cover is first asked for.
        """
        content = text.model_dump_json().encode()
        key = hashlib.sha256(content).hexdigest()[:32]
        self._keep(self._path(key), content, MAX_OPENED_TEXTS)
        with _COVER_LOCK:
            with atomic_path(self._path(key, SOURCE_SUFFIX)) as scratch:
                shutil.copyfile(file, scratch)
            self._delete_oldest(SOURCE_SUFFIX, MAX_OPENED_TEXTS)
        return key

    def add_cover(self, picture: Picture) -> str:
        """Save a cover that the user has chosen, and return its key."""
        key = hashlib.sha256(picture.jpeg).hexdigest()[:32]
        self._keep(self._path(key, ".jpg"), picture.jpeg, MAX_OPENED_COVERS)
        return key

    def find_cover(self, key: str) -> Path | None:
        """Return the file of a chosen cover, or of an opened text's own, if there is one."""
        cover, source = self._path(key, ".jpg"), self._path(key, SOURCE_SUFFIX)
        with _COVER_LOCK:
            if source.is_file():
                cover.unlink(missing_ok=True)  # another edition may have had the same text
                if content := read_cover(source, self.get(key).name):
                    self._keep(cover, decode_picture(content, "The book's cover").jpeg, MAX_OPENED_COVERS)
                source.unlink()
        return cover if cover.is_file() else None

    def get(self, key: str) -> OpenedText:
        path = self._path(key)
        try:
            return _read_opened_text(path, path.stat().st_mtime_ns)
        except (OSError, ValueError):
            raise InputError("The file that was open on the Narration tab is no longer kept; open it again.") from None

    def _keep(self, path: Path, content: bytes, limit: int) -> None:
        write_atomically(path, content)
        self._delete_oldest(path.suffix, limit)

    def _delete_oldest(self, suffix: str, limit: int) -> None:
        with suppress(OSError):
            for old in sorted(self.folder.glob(f"*{suffix}"), key=os.path.getmtime)[:-limit]:
                old.unlink()

    def _path(self, key: str, suffix: str = ".json") -> Path:
        return self.folder / f"{Path(key).name}{suffix}"


@lru_cache(maxsize=2)  # the web UI reads it at every change of a control
def _read_opened_text(path: Path, _modified: int) -> OpenedText:
    return OpenedText.model_validate_json(path.read_bytes())

"""The books, scripts and subtitles that are open on the page, kept so that they outlast a restart."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from studio.core.errors import InputError
from studio.core.files import write_atomically
from studio.documents.manuscript import Manuscript

KEPT = 8  # each browser window may have one open


class OpenedText(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str  # of the user's file
    manuscript: Manuscript


class OpenedTexts:
    """A text's key is the digest of its record, so one that is opened again is not stored again."""

    def __init__(self, library: Path) -> None:
        self.folder = library / "opened"

    def add(self, text: OpenedText) -> str:
        """Keep it, forget the oldest ones, and return its key."""
        key = hashlib.sha256(content := text.model_dump_json().encode()).hexdigest()[:32]
        write_atomically(self._path(key), content)
        with suppress(OSError):
            for old in sorted(self.folder.glob("*.json"), key=os.path.getmtime)[:-KEPT]:
                old.unlink()
        return key

    def get(self, key: str) -> OpenedText:
        try:
            return _read(path := self._path(key), path.stat().st_mtime_ns)
        except (OSError, ValueError):
            raise InputError("The file that was open on the Narration tab is no longer kept; open it again.") from None

    def _path(self, key: str) -> Path:
        return self.folder / f"{Path(key).name}.json"


@lru_cache(maxsize=2)  # the page reads it at every change of a control
def _read(path: Path, _modified: int) -> OpenedText:
    return OpenedText.model_validate_json(path.read_bytes())

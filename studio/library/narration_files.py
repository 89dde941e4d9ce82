"""Copies of the music and recordings that narrations use, so that a narration outlasts the originals."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from studio.core.files import atomic_path, safe_file_name
from studio.library.checksums import checksum
from studio.library.narration_records import NarrationOptions


class NarrationFiles:
    """A copy is `narration-files/<checksum>/<file name>` in the library, and is named by that relative path."""

    def __init__(self, library: Path) -> None:
        self._library, self.folder = library, library / "narration-files"

    def name_for(self, file: Path) -> str:
        """Return the name that its copy has or would have. Files with the same content share one."""
        folder = self.folder / checksum(file)[:32]
        copy = next(folder.glob("[!.]*"), folder / (safe_file_name(file.name) or "audio"))
        return copy.relative_to(self._library).as_posix()

    def keep(self, file: Path, name: str) -> None:
        if not ((copy := self._library / name).is_file() and checksum(copy) == checksum(file)):
            with atomic_path(copy) as scratch:
                shutil.copyfile(file, scratch)

    def keep_only(self, directions: Iterable[NarrationOptions]) -> None:
        """Delete the copies that none of these directions names."""
        named = " ".join(one.model_dump_json(include={"speech", "intro", "bed"}) for one in directions)
        for folder in self.folder.glob("*/"):
            if folder.name not in named:
                shutil.rmtree(folder, ignore_errors=True)

"""This module names the files of a narration's chapters, and guards what is already in the folder that gets them."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from studio.audio.decoding import read_tags
from studio.audio.long_files import ChapterMarker
from studio.core.errors import InputError, explain_write_errors
from studio.core.files import require_writable, safe_file_name
from studio.library.narration_records import NarrationResult
from studio.library.take import SYNTHETIC_SPEECH

NARRATION_KEY = "narration"  # the key of the narration's id in a chapter's comment tag


def chapter_tags(result: NarrationResult, chapter: ChapterMarker) -> dict[str, str]:
    """Return the tags of one chapter's file, in which the book is the album."""
    tags = result.tags | {"title": chapter.title, "track": f"{chapter.number}/{result.last_chapter_number}"}
    tags["album_artist"] = tags.get("artist", "")
    if comment := tags.get("comment"):
        tags["comment"] = json.dumps(json.loads(comment) | {NARRATION_KEY: result.narration_id}, separators=(",", ":"))
    return tags


@dataclass(frozen=True)
class ChapterFolder:
    """A folder that gets a numbered file for each chapter of one narration.

    The user does not name those files, so only an earlier export of the same book is ever replaced.
    """

    folder: Path
    suffix: str
    narration_id: str
    book_title: str
    last_number: int

    def path(self, number: int, title: str) -> Path:
        """Return a chapter's path, such as "03 The Quay.mp3". The numbers are padded, so that the names sort."""
        stem = f"{self._prefix(number)} {safe_file_name(title)}".rstrip()
        return self.folder / f"{stem}{self.suffix}"

    def require_free(self, chapters: Iterable[tuple[int, str]], inputs: Sequence[Path]) -> None:
        """Refuse a folder in which any of these chapters, given by number and title, would replace another file."""
        for number, title in chapters:
            path = self.path(number, title)
            require_writable(path, inputs)
            if path.exists() and not self._is_of_this_book(_read_tags_if_audio(path)):
                raise InputError(f"{path} is not a chapter of this narration and would be lost; choose another folder.")

    def delete_formerly_titled(self, chapter: ChapterMarker, inputs: Sequence[Path]) -> None:
        """Delete the export of this chapter under an earlier title, which a player would play as well."""
        kept = [file for file in (self.path(chapter.number, chapter.title), *inputs) if file.exists()]
        for path in self.folder.glob(f"{self._prefix(chapter.number)}*{self.suffix}"):
            if not path.is_file() or any(map(path.samefile, kept)):
                continue
            tags = _read_tags_if_audio(path)
            # A copy that the user has renamed is theirs.
            if self._is_of_this_book(tags) and path == self.path(chapter.number, tags.get("title", "")):
                with explain_write_errors(path):
                    path.unlink()

    def _prefix(self, number: int) -> str:
        return str(number).zfill(max(len(str(self.last_number)), 2))

    def _is_of_this_book(self, tags: dict[str, str]) -> bool:
        """Go by the narration's id, since two books may share a title. A file saved without its settings has none."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return json.loads(tags["comment"])[NARRATION_KEY] == self.narration_id
        return (tags.get("genre"), tags.get("album")) == (SYNTHETIC_SPEECH, self.book_title)


def _read_tags_if_audio(path: Path) -> dict[str, str]:
    with suppress(InputError):
        return read_tags(path)
    return {}

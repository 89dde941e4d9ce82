"""This module saves transcripts in the library, and corrects, renames and deletes them.

A transcript is a folder in `library/transcripts/`, with its record in `transcript.json`. The record keeps what the
model heard beside the user's corrections, and transcribing a recording again makes another folder.
"""

import json
import shutil
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from filelock import FileLock
from pydantic import TypeAdapter

from studio.core.errors import InputError, NewerFormatError, StudioError, explain_write_errors
from studio.core.files import write_atomically
from studio.core.formatting import replace_surrogates, shorten
from studio.core.log import logger
from studio.library.corrections import apply_correction
from studio.library.take_records import ID_TIME_FORMAT, RECORD_ERRORS, TAKE_ID
from studio.library.takes import MAX_TITLE_CHARS
from studio.library.transcript import Transcript

FORMAT = 1
RECORD = "transcript.json"
SOUND = "sound.flac"
MAX_CORRECTION_CHARS = 2000
ADAPTER = TypeAdapter(Transcript)


def new_transcript_id(created: datetime) -> str:
    return f"{created.astimezone(UTC):{ID_TIME_FORMAT}}-{uuid4().hex[:8]}"


class TranscriptLibrary:
    """Stores the user's transcripts. Each change is made to the stored record under a lock, so none undoes another."""

    def __init__(self, library: Path) -> None:
        self.folder = library / "transcripts"

    def folder_of(self, transcript_id: str) -> Path:
        """Return a transcript's folder. Whatever else is put there is deleted with it."""
        if not TAKE_ID.fullmatch(transcript_id):
            raise _not_found(transcript_id)
        return self.folder / transcript_id

    def sound_path(self, transcript_id: str) -> Path:
        """Return the path of the copy of a transcript's sound. Only one that was made from an upload has it."""
        return self.folder_of(transcript_id) / SOUND

    def save(self, transcript: Transcript) -> None:
        record = {"format": FORMAT, **ADAPTER.dump_python(transcript)}
        content = json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace")
        write_atomically(self.folder_of(transcript.id) / RECORD, content)

    def all(self, limit: int | None = None) -> list[Transcript]:
        """Return the transcripts that this version can read, newest first. Those past `limit` are not read."""
        found: list[Transcript] = []
        for file in sorted(self.folder.glob(f"*/{RECORD}"), reverse=True):  # an id begins with its time
            if len(found) == limit:
                break
            try:
                found.append(self.require(file.parent.name))
            except StudioError as error:
                logger.warning("Skipping {}: {}", file, error)
        return sorted(found, key=lambda transcript: transcript.created, reverse=True)

    def get(self, transcript_id: str) -> Transcript | None:
        """Return a transcript, or None if there is none with this id. A record that cannot be read raises."""
        if not TAKE_ID.fullmatch(transcript_id):
            return None
        file = self.folder / transcript_id / RECORD
        try:
            stat = file.stat()
            return _read_record(file, stat.st_ino, stat.st_size, stat.st_mtime_ns)
        except FileNotFoundError:
            return None
        except (OSError, *RECORD_ERRORS) as error:
            raise StudioError(f"The transcript at {file} is damaged; restore it from a backup.") from error

    def require(self, transcript_id: str) -> Transcript:
        if not (transcript := self.get(transcript_id)):
            raise _not_found(transcript_id)
        return transcript

    def correct(self, transcript_id: str, index: int, text: str, before: str | None = None) -> Transcript:
        """Replace the text of one segment. Giving the text that was heard undoes the correction.

        `before` is the text that the user saw, so that a change which was made elsewhere since is not lost.
        """
        if max(len(text), len(before or "")) > MAX_CORRECTION_CHARS:
            raise InputError(f"That line is over the limit of {MAX_CORRECTION_CHARS:,} characters; shorten it.")

        def change(transcript: Transcript) -> Transcript:
            if not 0 <= index < len(transcript.heard):
                raise InputError("The transcript has no such line; open it again.")
            seen = transcript.segments[index].text if before is None else _one_line(before)
            return apply_correction(transcript, index, seen, _one_line(text))

        return self._update(transcript_id, change)

    def rename(self, transcript_id: str, title: str) -> Transcript:
        if not (line := shorten(replace_surrogates(title), MAX_TITLE_CHARS)):
            raise InputError("A transcript needs a name; type one.")
        return self._update(transcript_id, lambda transcript: replace(transcript, title=line))

    def remove(self, transcript_id: str) -> None:
        folder = self.folder_of(transcript_id)
        with explain_write_errors(folder), self._lock():
            if folder.exists():
                shutil.rmtree(folder)

    def _update(self, transcript_id: str, change: Callable[[Transcript], Transcript]) -> Transcript:
        with explain_write_errors(self.folder), self._lock():
            _read_record.cache_clear()  # another process's change may have left the size and the date as they were
            stored = self.require(transcript_id)
            changed = replace(change(stored), revision=stored.revision + 1)
            self.save(changed)
            _read_record.cache_clear()
        return changed

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "transcripts.lock")


@lru_cache(maxsize=64)  # the web UI polls the list, and an hour's record is a megabyte
def _read_record(file: Path, *_stamp: int) -> Transcript:
    record = json.loads(file.read_bytes())
    if record["format"] > FORMAT:
        raise NewerFormatError.of("transcript", file)
    return ADAPTER.validate_python(record | {"id": file.parent.name})


def _one_line(text: str) -> str:
    return " ".join(replace_surrogates(text).split())


def _not_found(transcript_id: str) -> InputError:
    return InputError(f"There is no transcript {shorten(transcript_id, 40)!r}; it may have been deleted.")

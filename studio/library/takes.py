"""This module saves takes in the library, and finds, renames and deletes them. `TakeLibrary.save` does the saving.

A take is two files in `library/takes/`: `<id>.flac` (or `.wav`) and `<id>.json`. An SQLite index lists them all.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

import numpy as np
from filelock import FileLock

from studio.audio.decoding import read_audio
from studio.audio.encoding import read_lossless
from studio.audio.levels import round_to_24_bits, waveform_bars
from studio.audio.long_files import write_flac
from studio.catalog.tasks import find_task, option_names, option_value
from studio.core.errors import InputError, explain_write_errors
from studio.core.events import Audio, LyricLine, WordTime
from studio.core.files import write_atomically
from studio.core.formatting import replace_surrogates
from studio.core.options import Role
from studio.library.recipe_files import TaggedRecipe, read_tagged_recipe
from studio.library.sharing import without_references
from studio.library.take import Take, encode_take, stored_tags
from studio.library.take_index import TakeIndex
from studio.library.take_records import (
    ID_TIME_FORMAT,
    IMPORTED,
    OUTLINE_BARS,
    TAKE_ID,
    migrate_voice_name,
    read_take_record,
    take_to_record,
)
from studio.library.voices import VoiceLibrary

MAX_TITLE_CHARS = 120


class TakeLibrary:
    """Stores the user's takes on disk, and looks them up by id, search words, audio or an exported file's tag."""

    def __init__(self, library: Path) -> None:
        self.folder = library / "takes"
        self._voices = VoiceLibrary(library)
        self._index = TakeIndex(library / "index.sqlite", self.folder, self._voices)

    def create(
        self,
        audio: Audio,
        *,
        title: str,
        recipe: dict[str, Any],
        raw: bool = False,
        engine: str = "",
        device: str = "",
        precision: str = "",
        warnings: Iterable[str] = (),
        timings: Mapping[str, float] | None = None,
        parent: str | None = None,
        realtime: bool = False,
        lyric_lines: Iterable[LyricLine] = (),
        words: Iterable[WordTime] = (),
        input_files: Iterable[Path] = (),
    ) -> Take:
        """Return a new take for this audio, without saving it.

        Its file will be FLAC if 24 bits hold the audio exactly, and float WAV otherwise.
        """
        now = datetime.now(UTC)
        take_id = f"{now:{ID_TIME_FORMAT}}-{uuid4().hex[:8]}"
        needs_floats = raw or not np.array_equal(round_to_24_bits(audio).samples, audio.samples)
        voice = self._voices.get(recipe["options"].get("voice") or "")
        return Take(
            id=take_id,
            path=self.folder / f"{take_id}{'.wav' if needs_floats else '.flac'}",
            title=title,
            created=now.isoformat(timespec="microseconds"),
            recipe=recipe,
            raw=raw,
            seconds=audio.seconds,
            engine=engine,
            device=device,
            precision=precision,
            warnings=list(warnings),
            timings=dict(timings or {}),
            outline=waveform_bars(audio, OUTLINE_BARS),
            parent=parent,
            voice_name=voice.name if voice and self._voices.is_saved(voice) else "",
            realtime=realtime,
            lyric_lines=tuple(lyric_lines),
            words=tuple(words),
            input_files=tuple(input_files),
        )

    def assign_title(self, take: Take) -> Take:
        """Give a new take a title that no other take has. A name that the user gave its parent is passed on."""
        parent = self.get(take.parent) if take.parent else None
        name = parent.name if parent else ""
        base = replace_surrogates(name or take.title)
        return replace(take, name=name, title=_unique_title(base, take.recipe, self._index.titles_starting_with(base)))

    def save(self, take: Take, audio: Audio) -> None:
        """Save a take: first its audio, then its record, then its index row, so that whatever is listed can play."""
        self.require_writable()
        write_atomically(take.path, encode_take(take, audio, take.path.suffix, stored_tags(take)))
        self._write_record(take)

    def save_blocks(self, take: Take, blocks: Iterable[Audio]) -> None:
        """Save a take that is too long to hold in memory, as 24-bit FLAC."""
        self.require_writable()
        tags = stored_tags(take)
        write_flac(take.path, blocks, tags.title, tags.comment, tags.genre)
        self._write_record(take)

    def require_writable(self) -> None:
        """Fail now, rather than after a long job, if the library has a newer format or cannot be written to."""
        self._index.check_format()
        with explain_write_errors(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.folder).close()

    def get(self, take_id: str) -> Take | None:
        """Return the take with this id, from the index or else from its record."""
        if indexed := self._index.get(take_id):
            return indexed
        take = read_take_record(self.folder / f"{take_id}.json") if TAKE_ID.fullmatch(take_id) else None
        return take and migrate_voice_name(take, self._voices.list_saved)

    def list_newest(self, limit: int, *, tasks: Sequence[str] = (), containing: str = "") -> list[Take]:
        """List the newest takes, or only those of some tasks, or those that match every word of a search."""
        return self._index.search(containing, tasks, limit)

    def find_by_path(self, path: Path) -> Take | None:
        """Return the take whose audio file this is, if it is in the library."""
        return self.get(path.stem) if path.resolve().parent == self.folder.resolve() else None

    def find_by_tag(self, tag: TaggedRecipe) -> Take | None:
        """Find the take that a file with this tag was exported from."""
        if tag.take_id:
            return self.get(tag.take_id)
        # The first release wrote no id, but it wrote the whole recipe, with its seed.
        seed = tag.options.get("seed")
        candidates = self.list_newest(-1, tasks=[tag.task], containing=str(seed)) if isinstance(seed, int) else []
        for take in candidates:
            if migrate_voice_name(replace(take, recipe=tag.written), self._voices.list_saved).recipe == take.recipe:
                return take
        return None

    def find_by_audio(self, audio: Audio) -> Take | None:
        """Find the oldest take that has exactly these samples."""
        for take in self._index.with_duration(audio.seconds):
            with suppress(OSError, RuntimeError):
                has_same_outline = take.outline == waveform_bars(audio, OUTLINE_BARS)
                if has_same_outline and np.array_equal(read_lossless(take.path).samples, audio.samples):
                    return take
        return None

    def child_titles(self, take: Take) -> list[str]:
        """List the titles of the takes that were made from this one, oldest first."""
        return self._index.child_titles(take.id)

    def lora_names(self) -> list[str]:
        """List the LoRAs that any take was made with."""
        return self._index.lora_names()

    def rename(self, take_id: str, title: str) -> Take:
        title = _clean_title(title)
        with explain_write_errors(self.folder), self._lock():
            take = self.get(take_id)
            if not take:
                raise InputError("That take is no longer in the library.")
            renamed = replace(take, title=title, name=title)
            self._update(renamed)
        return renamed

    def replace_lora(self, old: str, new: str) -> None:
        """Update the recipe of every take that was made with a LoRA that has been renamed."""
        with explain_write_errors(self.folder), self._lock():
            for take in self._index.with_lora(old):
                options = take.recipe["options"]
                renamed = {name: new for name in option_names(Role.LORA, take.recipe) if options.get(name) == old}
                self._update(replace(take, recipe=take.recipe | {"options": options | renamed}))

    def remove(self, take: Take) -> None:
        """Delete a take. Its audio goes first, since a take without a record would be recovered from its audio."""
        self._refuse_if_newer(take)
        with explain_write_errors(self.folder), self._lock():
            take.path.unlink(missing_ok=True)
            take.path.with_suffix(".json").unlink(missing_ok=True)
            self._index.drop(take)

    def _update(self, take: Take) -> None:
        self._refuse_if_newer(take)
        self._write_record(take)

    def _refuse_if_newer(self, take: Take) -> None:
        read_take_record(take.path.with_suffix(".json"))  # raises `NewerFormatError`

    def _write_record(self, take: Take) -> None:
        write_atomically(take.path.with_suffix(".json"), json.dumps(take_to_record(take), ensure_ascii=False).encode())
        self._index.put(take)

    def _lock(self) -> FileLock:
        """Return the lock that keeps two threads or processes from undoing each other's change to a record."""
        return FileLock(self.folder.with_name(".takes.lock"))


def import_audio(library: TakeLibrary, file: Path, name: str) -> Take:
    """Save a user's audio file as a take, so that it can be a source. If a take has the same audio, return that one."""
    decoded = read_audio(file, name)
    if existing := library.find_by_audio(decoded.audio):
        return existing
    tag = read_tagged_recipe(file, name)
    origin = tag and library.find_by_tag(tag)
    recipe = without_references(origin.recipe) if origin else (tag or IMPORTED).as_dict()
    take = library.create(decoded.audio, title=name, recipe=recipe, warnings=decoded.warnings)
    library.save(take, decoded.audio)
    return take


def _clean_title(typed: str) -> str:
    title = " ".join(replace_surrogates(typed).replace("\0", "").split())
    if not 1 <= len(title) <= MAX_TITLE_CHARS:
        raise InputError(f"A take needs a title of 1 to {MAX_TITLE_CHARS} characters; type one.")
    return title


def _unique_title(base: str, recipe: Mapping[str, Any], existing: Iterable[str]) -> str:
    """Return a title that is not in use, such as "Rain", "Rain (take 2)", "Rain (draft)" or "Rain (repaint 2)"."""
    task = find_task(recipe["task"])
    if task and not task.takes_source:
        kind = "draft" if option_value(Role.DRAFT, recipe) else "take"
    else:
        kind = recipe["task"]
    first = base if kind == "take" else f"{base} ({kind})"
    numbered = re.compile(re.escape(f"{base} ({kind} ") + r"(\d{1,9})\)")
    highest = 0
    for title in existing:
        if title == first:
            highest = max(highest, 1)
        elif match := numbered.fullmatch(title):
            highest = max(highest, int(match[1]))
    return f"{base} ({kind} {highest + 1})" if highest else first

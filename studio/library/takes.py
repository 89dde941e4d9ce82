"""The library of takes: for each, lossless audio and a JSON record side by side, and an SQLite index of them all."""

import json
from collections.abc import Iterable, Sequence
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
from studio.core.errors import InputError, NewerFormatError, explain_write_errors
from studio.core.events import Audio
from studio.core.files import write_atomically
from studio.core.formatting import replace_surrogates
from studio.library.recipe_files import TaggedRecipe, read_tagged_recipe
from studio.library.search import fold, has_word, prefix_query, search_words
from studio.library.sharing import without_references
from studio.library.take import Take, encode_take, stored_tags
from studio.library.take_index import TakeIndex
from studio.library.take_records import (
    ID,
    ID_TIME,
    IMPORTED,
    OUTLINE_BARS,
    recorded,
    take_to_record,
    with_ids_for_names,
)
from studio.library.titles import checked_title, version_title
from studio.library.voices import VoiceLibrary


class TakeLibrary:
    def __init__(self, folder: Path) -> None:
        self.folder, self._voices = folder / "takes", VoiceLibrary(folder)
        self._index = TakeIndex(folder / "index.sqlite", self.folder, self._voices)

    def draft(self, audio: Audio, *, raw: bool = False, **facts: Any) -> Take:
        """A take for this audio, not yet added. It is FLAC if 24 bits hold the audio exactly, else float WAV."""
        now, floats = datetime.now(UTC), raw or not np.array_equal(round_to_24_bits(audio).samples, audio.samples)
        take_id = f"{now:{ID_TIME}}-{uuid4().hex[:8]}"
        voice = self._voices.get(facts["recipe"]["options"].get("voice") or "")
        return Take(
            id=take_id,
            path=self.folder / f"{take_id}{'.wav' if floats else '.flac'}",
            created=now.isoformat(timespec="microseconds"),
            raw=raw,
            seconds=audio.seconds,
            outline=waveform_bars(audio, OUTLINE_BARS),
            voice_name=voice.name if voice and self._voices.is_saved(voice) else "",
            **facts,
        )

    def assign_title(self, take: Take) -> Take:
        """Give a draft a title that no other take has. A name that the user gave its parent is passed on."""
        parent = self.get(take.parent) if take.parent else None
        name = parent.name if parent else ""
        base = replace_surrogates(name or take.title)
        taken = [title for (title,) in self._index.rows("SELECT title FROM takes WHERE instr(title, ?) = 1", [base])]
        return replace(take, name=name, title=version_title(base, take.recipe, taken))

    def check(self) -> None:
        """Fail now, not after a long job, if the library is a newer version's or cannot be written to."""
        self._index.select("0")
        with explain_write_errors(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.folder).close()

    def save(self, take: Take, audio: Audio) -> None:
        """The audio goes first and the index last, so whatever is listed can be played."""
        self.check()
        write_atomically(take.path, encode_take(take, audio, take.path.suffix, stored_tags(take)))
        self._record(take)

    def save_blocks(self, take: Take, blocks: Iterable[Audio]) -> None:
        """Add a take that is too long to hold in memory, as 24-bit FLAC."""
        self.check()
        write_flac(take.path, blocks, *stored_tags(take))
        self._record(take)

    def get(self, take_id: str) -> Take | None:
        if indexed := self._index.select("id = ?", [replace_surrogates(take_id)]):
            return indexed[0]
        take = recorded(self.folder / f"{take_id}.json") if ID.fullmatch(take_id) else None
        return take and with_ids_for_names(take, self._voices.saved)

    def find_by_path(self, path: Path) -> Take | None:
        return self.get(path.stem) if path.resolve().parent == self.folder.resolve() else None

    def find_by_tag(self, tag: TaggedRecipe) -> Take | None:
        """Find the take that a file with this tag was exported from."""
        if tag.take_id:
            return self.get(tag.take_id)
        # The first release wrote no id, but it wrote the whole recipe, with its seed.
        seed = tag.options.get("seed")
        candidates = self.newest(-1, tasks=[tag.task], containing=str(seed)) if isinstance(seed, int) else []
        for take in candidates:
            if with_ids_for_names(replace(take, recipe=tag.written), self._voices.saved).recipe == take.recipe:
                return take
        return None

    def find_by_audio(self, audio: Audio) -> Take | None:
        """Find the oldest take that has exactly these samples."""
        for take in self._index.select("seconds = ? ORDER BY created", [audio.seconds]):
            with suppress(OSError, RuntimeError):
                if take.outline == waveform_bars(audio, OUTLINE_BARS) and np.array_equal(
                    read_lossless(take.path).samples, audio.samples
                ):
                    return take
        return None

    def newest(self, limit: int, *, tasks: Sequence[str] = (), containing: str = "") -> list[Take]:
        """List the takes that have every word of `containing`, or a word that starts with it, in any order."""
        conditions, values = self._search_conditions(containing.strip())
        if tasks:
            conditions.append(f"task IN ({_placeholders(tasks)})")
        return self._index.select(
            f"{' AND '.join(conditions) or '1'} ORDER BY created DESC LIMIT ?", [*values, *tasks, limit]
        )

    def child_titles(self, take: Take) -> list[str]:
        """List the titles of the takes that were made from this one, oldest first."""
        query = "SELECT title FROM takes WHERE parent = ? ORDER BY created"
        return [title for (title,) in self._index.rows(query, [take.id])]

    def lora_names(self) -> list[str]:
        return [name for (name,) in self._index.rows("SELECT DISTINCT lora FROM takes WHERE lora != ''")]

    def rename(self, take_id: str, title: str) -> Take:
        title = checked_title(title)
        with explain_write_errors(self.folder), self._lock():
            if not (take := self.get(take_id)):
                raise InputError("That take is no longer in the library.")
            self._rewrite(renamed := replace(take, title=title, name=title))
        return renamed

    def replace_lora(self, old: str, new: str) -> None:
        """Make every take that calls its LoRA `old` call it `new`."""
        with explain_write_errors(self.folder), self._lock():
            for take in self._index.select("lora = ?", [old]):
                self._rewrite(replace(take, recipe=take.recipe | {"options": take.recipe["options"] | {"lora": new}}))

    def remove(self, take: Take) -> None:
        """The audio goes first, since a take would be recovered from it."""
        recorded(record := take.path.with_suffix(".json"))  # which refuses a newer version's
        with explain_write_errors(self.folder), self._lock():
            take.path.unlink(missing_ok=True)
            record.unlink(missing_ok=True)
            self._index.drop(take)

    def _search_conditions(self, search: str) -> tuple[list[str], list[object]]:
        if not search:
            return [], []
        if not (words := search_words(search)):  # only signs, which FTS5 does not index
            return ["number IN (SELECT rowid FROM search WHERE instr(words, ?))"], [fold(search)]
        # Voices' names are not in the index, since they change.
        names = dict(self._index.rows("SELECT DISTINCT voice, voice_name FROM takes WHERE voice != ''"))
        with suppress(NewerFormatError):
            names |= self._voices.current_names()
        conditions, values = [], list[object]()
        for word in words:
            voices = [voice_id for voice_id, name in names.items() if has_word(name, word)]
            in_text = "number IN (SELECT rowid FROM search WHERE search MATCH ?)"
            conditions.append(f"({in_text} OR voice IN ({_placeholders(voices)}) OR id = ?)")
            values += [prefix_query(word), *voices, replace_surrogates(search)]
        return conditions, values

    def _rewrite(self, take: Take) -> None:
        recorded(take.path.with_suffix(".json"))  # which refuses a newer version's
        self._record(take)

    def _record(self, take: Take) -> None:
        write_atomically(take.path.with_suffix(".json"), json.dumps(take_to_record(take), ensure_ascii=False).encode())
        self._index.put(take)

    def _lock(self) -> FileLock:
        """Two changes to one record, from two threads or processes, must not undo each other."""
        return FileLock(self.folder.with_name(".takes.lock"))


def _placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def import_audio(library: TakeLibrary, file: Path, name: str) -> Take:
    """Add the file's sound as a take, unless a take has that very sound already."""
    sound = read_audio(file, name)
    if existing := library.find_by_audio(sound.audio):
        return existing
    tag = read_tagged_recipe(file, name)
    origin = tag and library.find_by_tag(tag)
    recipe = without_references(origin.recipe) if origin else (tag or IMPORTED).as_dict()
    facts: dict[str, Any] = {
        "engine": "",
        "device": "",
        "precision": "",
        "timings": {},
        "warnings": list(sound.warnings),
    }
    take = library.draft(sound.audio, title=name, recipe=recipe, **facts)
    library.save(take, sound.audio)
    return take

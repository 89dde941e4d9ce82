"""The library of takes: for each, lossless audio and a JSON record side by side, and an SQLite index of them all."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

import numpy as np

from studio.audio.levels import in_24_bits, outline
from studio.core.errors import writing_to
from studio.core.events import Audio
from studio.core.files import write_whole
from studio.library.take import Take, take_bytes
from studio.library.take_index import TakeIndex
from studio.library.take_records import ID, ID_TIME, OUTLINE_BARS, record_of, recorded


class TakeLibrary:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "takes"
        self._index = TakeIndex(folder / "index.sqlite", self.folder)

    def draft(self, audio: Audio, *, raw: bool = False, **facts: Any) -> Take:
        """A take for this audio, not yet added. It is FLAC if 24 bits hold the audio exactly, else float WAV."""
        now, floats = datetime.now(UTC), raw or not np.array_equal(in_24_bits(audio).samples, audio.samples)
        take_id = f"{now:{ID_TIME}}-{uuid4().hex[:8]}"
        return Take(
            id=take_id,
            path=self.folder / f"{take_id}{'.wav' if floats else '.flac'}",
            created=now.isoformat(timespec="microseconds"),
            raw=raw,
            seconds=audio.seconds,
            outline=outline(audio, OUTLINE_BARS),
            **facts,
        )

    def check(self) -> None:
        """Fail now, not after a long job, if the library is a newer version's or cannot be written to."""
        self._index.select("0")
        with writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=self.folder).close()

    def add(self, take: Take, audio: Audio) -> None:
        """The audio goes first and the index last, so whatever is listed can be played."""
        self.check()
        write_whole(take.path, take_bytes(take, audio, take.path.suffix))
        write_whole(take.path.with_suffix(".json"), json.dumps(record_of(take), ensure_ascii=False).encode())
        self._index.put(take)

    def get(self, take_id: str) -> Take | None:
        if indexed := self._index.select("id = ?", [take_id]):
            return indexed[0]
        return recorded(self.folder / f"{take_id}.json") if ID.fullmatch(take_id) else None

    def at(self, path: Path) -> Take | None:
        return self.get(path.stem) if path.resolve().parent == self.folder.resolve() else None

    def newest(self, limit: int, *, tasks: Sequence[str] = (), containing: str = "") -> list[Take]:
        of_tasks = f"task IN ({','.join('?' * len(tasks))})" if tasks else "1"
        condition = f"{of_tasks} AND instr(words, ?) ORDER BY created DESC LIMIT ?"
        return self._index.select(condition, [*tasks, containing.strip().casefold(), limit])

    def remove(self, take: Take) -> None:
        """The audio goes first, since a take would be recovered from it."""
        recorded(record := take.path.with_suffix(".json"))  # which refuses a newer version's
        with writing_to(self.folder):
            take.path.unlink(missing_ok=True)
            record.unlink(missing_ok=True)
        self._index.drop(take)

"""The SQLite index of the takes. Their files are the truth, so it mends itself from them."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from studio.core.errors import NewerFormatError
from studio.core.files import discard_if_abandoned
from studio.core.log import logger
from studio.library.take import Take
from studio.library.take_records import DAMAGE, FORMAT, record_of, recorded, recovered, take_from

SCHEMA = "CREATE TABLE IF NOT EXISTS takes (id TEXT PRIMARY KEY, created TEXT, task TEXT, words TEXT, record TEXT)"
SEARCHED = ("tags", "lyrics", "target_tags", "target_lyrics", "text", "voice", "seed")
DAMAGED = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class TakeIndex:
    def __init__(self, path: Path, takes: Path) -> None:
        self._path, self._takes = path, takes
        self._reconciled = False

    def select(self, condition: str, values: Sequence[object] = ()) -> list[Take]:
        for _ in range(2):  # a damaged index is gone by the second try
            with suppress(sqlite3.Error), self._opened() as index:
                return self._selected(index, condition, values)
        with closing(sqlite3.connect(":memory:")) as index:  # a disk that is full or read-only still shows its takes
            index.execute(SCHEMA)
            self._reconcile(index)
            return self._selected(index, condition, values)

    def put(self, take: Take) -> None:
        """If that fails, the take is found in its files at the next use."""
        with suppress(sqlite3.Error), self._opened() as index:
            index.execute("INSERT OR REPLACE INTO takes VALUES (?, ?, ?, ?, ?)", _row(take))

    def drop(self, take: Take) -> None:
        with suppress(sqlite3.Error), self._opened() as index:
            index.execute("DELETE FROM takes WHERE id = ?", [take.id])

    def _selected(self, index: sqlite3.Connection, condition: str, values: Sequence[object]) -> list[Take]:
        rows = index.execute(f"SELECT record FROM takes WHERE {condition}", values).fetchall()
        try:
            return [take_from(json.loads(record), self._takes) for (record,) in rows]
        except DAMAGE as error:
            raise sqlite3.DatabaseError("a row is garbled") from error

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """One transaction on a connection of its own, so that threads and processes can share the library."""
        with suppress(OSError):
            self._takes.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as index, index:
                self._prepare(index)
                yield index
        except (sqlite3.Error, UnicodeDecodeError) as error:  # its message may quote a garbled schema
            logger.warning("Cannot use the index {}: {}", self._path, error)
            self._reconciled = False
            # A fault in a row's content has no code, and an extended code has its kind in the low byte.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in DAMAGED:
                with suppress(OSError):
                    self._path.unlink()
            raise sqlite3.Error from error

    def _prepare(self, index: sqlite3.Connection) -> None:
        (version,) = index.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise NewerFormatError.of("library", self._path.parent)
        if version == 0:
            index.execute(SCHEMA)
            index.execute(f"PRAGMA user_version = {FORMAT}")
        if version == 0 or not self._reconciled:
            self._reconcile(index)
            self._reconciled = True

    def _reconcile(self, index: sqlite3.Connection) -> None:
        """Rows are read before files, and written after them, so a take that is being added is never dropped."""
        indexed = {take_id for (take_id,) in index.execute("SELECT id FROM takes")}
        present = set()
        for name in os.listdir(self._takes) if os.access(self._takes, os.R_OK) else ():  # noqa: PTH208
            stem, _, suffix = name.rpartition(".")
            present.add(stem)
            if suffix == "part":
                discard_if_abandoned(self._takes / name)
            elif suffix in ("flac", "wav") and stem not in indexed and (take := _found(self._takes / name)):
                index.execute("INSERT OR IGNORE INTO takes VALUES (?, ?, ?, ?, ?)", _row(take))
        for gone in indexed - present:
            index.execute("DELETE FROM takes WHERE id = ?", [gone])


def _found(audio: Path) -> Take | None:
    try:
        take = recorded(audio.with_suffix(".json"))
    except NewerFormatError as error:  # the others still open
        logger.warning("{}", error)
        return None
    return take if take and take.path.is_file() else recovered(audio)


def _row(take: Take) -> tuple[str, ...]:
    texts = [take.title, *(str(take.recipe["options"].get(name, "")) for name in SEARCHED)]
    return take.id, take.created, take.recipe["task"], "\n".join(texts).casefold(), json.dumps(record_of(take))

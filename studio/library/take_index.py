"""The SQLite index of the takes. Their files are the truth, so it mends itself from them."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from studio.core.errors import NewerFormatError
from studio.core.files import delete_if_abandoned
from studio.core.formatting import replace_surrogates
from studio.core.log import logger
from studio.library.search import searchable_text
from studio.library.take import Take
from studio.library.take_records import DAMAGE, recorded, recovered, take_from, take_to_record, with_ids_for_names
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary

T = TypeVar("T")
FORMAT = 2
SCHEMA = (
    # `modified` is the record file's time, by which a row that has fallen behind is noticed.
    "CREATE TABLE takes (number INTEGER PRIMARY KEY, id TEXT UNIQUE, modified INTEGER, created TEXT, task TEXT,"
    " title TEXT, parent TEXT, seconds REAL, lora TEXT, voice TEXT, voice_name TEXT, record TEXT)",
    "CREATE INDEX by_time ON takes (created)",
    "CREATE INDEX by_parent ON takes (parent)",
    "CREATE INDEX by_voice ON takes (voice, voice_name)",
    "CREATE VIRTUAL TABLE search USING fts5 (words)",
    "CREATE TRIGGER unindex AFTER DELETE ON takes BEGIN DELETE FROM search WHERE rowid = old.number; END",
)
DAMAGED = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT)


class TakeIndex:
    def __init__(self, path: Path, takes: Path, voices: VoiceLibrary) -> None:
        self._path, self._takes, self._voices = path, takes, voices
        self._reconciled = False

    def select(self, condition: str, values: Sequence[object] = ()) -> list[Take]:
        return self._read(lambda index: self._selected(index, condition, values))

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self._read(lambda index: index.execute(query, values).fetchall())

    def put(self, take: Take) -> None:
        """If that fails, the take is found in its files at the next use."""
        with suppress(sqlite3.Error), self._opened() as index:
            index.execute("DELETE FROM takes WHERE id = ?", [take.id])
            _insert(index, take, _modified(take.path))

    def drop(self, take: Take) -> None:
        with suppress(sqlite3.Error), self._opened() as index:
            index.execute("DELETE FROM takes WHERE id = ?", [take.id])

    def _read(self, read: Callable[[sqlite3.Connection], T]) -> T:
        for _ in range(2):  # a damaged index is gone by the second try
            with suppress(sqlite3.Error), self._opened() as index:
                return read(index)
        with closing(sqlite3.connect(":memory:")) as index:  # a disk that is full or read-only still shows its takes
            self._create(index)
            self._reconcile(index)
            return read(index)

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
        version = _version(index)
        if version > FORMAT:
            raise NewerFormatError.of("library", self._path.parent)
        if version < FORMAT:
            self._create(index)
        if version < FORMAT or not self._reconciled:
            self._reconcile(index)
            self._reconciled = True

    def _create(self, index: sqlite3.Connection) -> None:
        """Make the tables in one transaction, keeping the rows of format 1, since a take's record may be lost."""
        index.execute("BEGIN IMMEDIATE")
        version, records = _version(index), []  # again: another process may have been first
        if version >= FORMAT:
            return
        if version == 1:
            records = index.execute("SELECT record FROM takes").fetchall()
            index.execute("DROP TABLE takes")
        for statement in (*SCHEMA, f"PRAGMA user_version = {FORMAT}"):
            index.execute(statement)
        saved_voices = cache(self._voices.saved)
        for (record,) in records:
            with suppress(NewerFormatError, *DAMAGE):
                take = with_ids_for_names(take_from(json.loads(record), self._takes), saved_voices)
                _insert(index, take, 0)

    def _reconcile(self, index: sqlite3.Connection) -> None:
        """Rows are read before files, and written after them, so a take that is being added is never dropped."""
        indexed = dict(index.execute("SELECT id, modified FROM takes"))
        present, saved_voices = set(), cache(self._voices.saved)
        for name in os.listdir(self._takes) if os.access(self._takes, os.R_OK) else ():  # noqa: PTH208
            stem, _, suffix = name.rpartition(".")
            present.add(stem)
            if suffix == "part":
                delete_if_abandoned(self._takes / name)
            elif suffix in ("flac", "wav") and indexed.get(stem) != (modified := _modified(self._takes / name)):
                take = _found(self._takes / name, saved_voices, recover=stem not in indexed)
                if take:  # a row that another process has written meanwhile stays
                    index.execute("DELETE FROM takes WHERE id = ? AND modified = ?", [stem, indexed.get(stem)])
                    _insert(index, take, modified)
        for gone in indexed.keys() - present:
            index.execute("DELETE FROM takes WHERE id = ?", [gone])


def _found(audio: Path, saved_voices: Callable[[], list[Voice]], recover: bool) -> Take | None:
    try:
        take = recorded(audio.with_suffix(".json"))
        if not (take and take.path.is_file()):
            take = recovered(audio) if recover else None
        return take and with_ids_for_names(take, saved_voices)
    except (NewerFormatError, *DAMAGE) as error:  # the others still open
        logger.warning("{}", error)
        return None


def _version(index: sqlite3.Connection) -> int:
    return index.execute("PRAGMA user_version").fetchone()[0]


def _modified(audio: Path) -> int:
    with suppress(OSError):
        return audio.with_suffix(".json").stat().st_mtime_ns
    return 0


def _insert(index: sqlite3.Connection, take: Take, modified: int) -> None:
    options = take.recipe["options"]
    texts = (take.title, take.parent, options.get("lora"), options.get("voice"), take.voice_name)
    title, parent, lora, voice, voice_name = (replace_surrogates(str(text or "")) for text in texts)
    row = (take.id, modified, take.created, take.recipe["task"], title, parent, take.seconds, lora, voice, voice_name)
    added = index.execute(
        f"INSERT OR IGNORE INTO takes VALUES (NULL{', ?' * 11})", [*row, json.dumps(take_to_record(take))]
    )
    if added.rowcount:
        index.execute("INSERT INTO search (rowid, words) VALUES (?, ?)", [added.lastrowid, searchable_text(take)])

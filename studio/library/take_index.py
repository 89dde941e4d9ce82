"""This module keeps the SQLite index of the takes, with full-text search.

The takes' own files are the source of truth, so an index that is damaged or out of date is rebuilt from them.
"""

import json
import os
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import regex

from studio.catalog.tasks import option_names, option_value
from studio.core.errors import NewerFormatError
from studio.core.files import delete_if_abandoned
from studio.core.formatting import replace_surrogates
from studio.core.log import logger
from studio.core.options import Role
from studio.library.take import Take
from studio.library.take_records import (
    RECORD_ERRORS,
    migrate_voice_name,
    read_take_record,
    recover_take,
    take_from_record,
    take_to_record,
)
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary

T = TypeVar("T")
FORMAT = 2
SCHEMA = (
    # `modified` is the record file's modification time, which reveals a row that is out of date.
    "CREATE TABLE takes (number INTEGER PRIMARY KEY, id TEXT UNIQUE, modified INTEGER, created TEXT, task TEXT,"
    " title TEXT, parent TEXT, seconds REAL, lora TEXT, voice TEXT, voice_name TEXT, record TEXT)",
    "CREATE INDEX by_time ON takes (created)",
    "CREATE INDEX by_parent ON takes (parent)",
    "CREATE INDEX by_voice ON takes (voice, voice_name)",
    "CREATE VIRTUAL TABLE search USING fts5 (words)",
    "CREATE TRIGGER unindex AFTER DELETE ON takes BEGIN DELETE FROM search WHERE rowid = old.number; END",
)
CORRUPTION_CODES = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT)

MAX_SEARCH_WORDS = 32  # SQLite limits the depth of an expression
ACCENTS = regex.compile(r"[\u0300-\u036f\u064b-\u0652\u05b0-\u05bc]")
STROKED_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# These scripts put no spaces between words, or join particles to them, so each character is indexed as a word.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")


class TakeIndex:
    """An SQLite index that lists and searches the takes without reading their files, and repairs itself from them."""

    def __init__(self, path: Path, takes_folder: Path, voices: VoiceLibrary) -> None:
        self._path = path
        self._takes_folder = takes_folder
        self._voices = voices
        self._is_reconciled = False

    def check_format(self) -> None:
        """Open the index, which raises `NewerFormatError` if a later release wrote it."""
        self._select("0")

    def put(self, take: Take) -> None:
        """Add or update a take's row. If that fails, the take is found in its files at the next use."""
        with suppress(sqlite3.Error), self._connect() as connection:
            connection.execute("DELETE FROM takes WHERE id = ?", [take.id])
            _insert(connection, take, _record_modified_ns(take.path))

    def drop(self, take: Take) -> None:
        with suppress(sqlite3.Error), self._connect() as connection:
            connection.execute("DELETE FROM takes WHERE id = ?", [take.id])

    def get(self, take_id: str) -> Take | None:
        return next(iter(self._select("id = ?", [replace_surrogates(take_id)])), None)

    def with_duration(self, seconds: float) -> list[Take]:
        """List the takes of exactly this length, oldest first."""
        return self._select("seconds = ? ORDER BY created", [seconds])

    def with_lora(self, name: str) -> list[Take]:
        return self._select("lora = ?", [name])

    def titles_starting_with(self, prefix: str) -> list[str]:
        return [title for (title,) in self._query("SELECT title FROM takes WHERE instr(title, ?) = 1", [prefix])]

    def child_titles(self, take_id: str) -> list[str]:
        rows = self._query("SELECT title FROM takes WHERE parent = ? ORDER BY created", [take_id])
        return [title for (title,) in rows]

    def lora_names(self) -> list[str]:
        return [name for (name,) in self._query("SELECT DISTINCT lora FROM takes WHERE lora != ''")]

    def search(self, text: str, tasks: Sequence[str], limit: int) -> list[Take]:
        """List the newest takes in which each word of `text` starts a word, in any order. A limit of -1 means all."""
        conditions, values = self._search_conditions(text.strip())
        if tasks:
            conditions.append(f"task IN ({_placeholders(tasks)})")
        where = " AND ".join(conditions) or "1"
        return self._select(f"{where} ORDER BY created DESC LIMIT ?", [*values, *tasks, limit])

    def _search_conditions(self, text: str) -> tuple[list[str], list[object]]:
        """Return the SQL conditions for a search, and the values for their placeholders."""
        if not text:
            return [], []
        words = [_split_unspaced(word) for word in WORD.findall(_fold(text))][:MAX_SEARCH_WORDS]
        if not words:  # the text has only symbols, which FTS5 does not index
            return ["number IN (SELECT rowid FROM search WHERE instr(words, ?))"], [_fold(text)]
        # Voices can be renamed, so their current names are matched here and not in the index.
        voice_names = dict(self._query("SELECT DISTINCT voice, voice_name FROM takes WHERE voice != ''"))
        with suppress(NewerFormatError):
            voice_names |= self._voices.current_names()
        conditions: list[str] = []
        values: list[object] = []
        for word in words:
            voice_ids = [voice_id for voice_id, name in voice_names.items() if _has_word_starting_with(name, word)]
            in_text = "number IN (SELECT rowid FROM search WHERE search MATCH ?)"
            conditions.append(f"({in_text} OR voice IN ({_placeholders(voice_ids)}) OR id = ?)")
            values += [f'"{word}" *', *voice_ids, replace_surrogates(text)]  # a word has no quotation mark to escape
        return conditions, values

    def _query(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self._read(lambda connection: connection.execute(query, values).fetchall())

    def _select(self, condition: str, values: Sequence[object] = ()) -> list[Take]:
        def read(connection: sqlite3.Connection) -> list[Take]:
            rows = connection.execute(f"SELECT record FROM takes WHERE {condition}", values).fetchall()
            try:
                return [take_from_record(json.loads(record), self._takes_folder) for (record,) in rows]
            except RECORD_ERRORS as error:
                raise sqlite3.DatabaseError("a row is garbled") from error

        return self._read(read)

    def _read(self, read: Callable[[sqlite3.Connection], T]) -> T:
        """Run a read. If the index cannot be used, for example on a full disk, one is built in memory."""
        for _ in range(2):  # a damaged index has been deleted by the second try
            with suppress(sqlite3.Error), self._connect() as connection:
                return read(connection)
        with closing(sqlite3.connect(":memory:")) as connection:
            self._create_tables(connection)
            self._reconcile(connection)
            return read(connection)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Open one transaction on a connection of its own, so that threads and processes can share the library."""
        with suppress(OSError):
            self._takes_folder.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as connection, connection:
                self._prepare(connection)
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite's message may quote a garbled schema
            logger.warning("Cannot use the index {}: {}", self._path, error)
            self._is_reconciled = False
            # A garbled row has no error code, and an extended code has its kind in the low byte.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in CORRUPTION_CODES:
                with suppress(OSError):
                    self._path.unlink()
            raise sqlite3.Error from error

    def _prepare(self, connection: sqlite3.Connection) -> None:
        version = _format_version(connection)
        if version > FORMAT:
            raise NewerFormatError.of("library", self._path.parent)
        if version < FORMAT:
            self._create_tables(connection)
        if version < FORMAT or not self._is_reconciled:
            self._reconcile(connection)
            self._is_reconciled = True

    def _create_tables(self, connection: sqlite3.Connection) -> None:
        """Create the tables in one transaction. The rows of format 1 are kept, since a take's record may be lost."""
        connection.execute("BEGIN IMMEDIATE")
        version = _format_version(connection)  # read again, in case another process has just created them
        if version >= FORMAT:
            return
        old_rows = []
        if version == 1:
            old_rows = connection.execute("SELECT record FROM takes").fetchall()
            connection.execute("DROP TABLE takes")
        for statement in (*SCHEMA, f"PRAGMA user_version = {FORMAT}"):
            connection.execute(statement)
        saved_voices = cache(self._voices.list_saved)
        for (record,) in old_rows:
            with suppress(NewerFormatError, *RECORD_ERRORS):
                take = take_from_record(json.loads(record), self._takes_folder)
                _insert(connection, migrate_voice_name(take, saved_voices), 0)

    def _reconcile(self, connection: sqlite3.Connection) -> None:
        """Bring the rows up to date with the files.

        Rows are read before the files and written after them, so a take that is being saved is never dropped.
        """
        indexed = dict(connection.execute("SELECT id, modified FROM takes"))
        saved_voices = cache(self._voices.list_saved)
        folder = self._takes_folder
        on_disk = set()
        for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():  # noqa: PTH208
            take_id, _, suffix = name.rpartition(".")
            on_disk.add(take_id)
            if suffix == "part":
                delete_if_abandoned(folder / name)
            if suffix not in ("flac", "wav"):
                continue
            modified = _record_modified_ns(folder / name)
            if indexed.get(take_id) == modified:
                continue
            if take := _load_take(folder / name, saved_voices, recover=take_id not in indexed):
                # A row that another process has written in the meantime stays.
                connection.execute("DELETE FROM takes WHERE id = ? AND modified = ?", [take_id, indexed.get(take_id)])
                _insert(connection, take, modified)
        for take_id in indexed.keys() - on_disk:
            connection.execute("DELETE FROM takes WHERE id = ?", [take_id])


def _load_take(audio: Path, saved_voices: Callable[[], list[Voice]], recover: bool) -> Take | None:
    """Read a take from its record, or from its audio alone if the record is unusable and `recover` is set."""
    try:
        take = read_take_record(audio.with_suffix(".json"))
        if not (take and take.path.is_file()):
            take = recover_take(audio) if recover else None
        return take and migrate_voice_name(take, saved_voices)
    except (NewerFormatError, *RECORD_ERRORS) as error:  # the other takes must still open
        logger.warning("{}", error)
        return None


def _insert(connection: sqlite3.Connection, take: Take, modified: int) -> None:
    def as_text(value: object) -> str:
        return replace_surrogates(str(value or ""))

    row = {
        "id": take.id,
        "modified": modified,
        "created": take.created,
        "task": take.recipe["task"],
        "title": as_text(take.title),
        "parent": as_text(take.parent),
        "seconds": take.seconds,
        "lora": as_text(option_value(Role.LORA, take.recipe)),
        "voice": as_text(take.recipe["options"].get("voice")),
        "voice_name": as_text(take.voice_name),
        "record": json.dumps(take_to_record(take)),
    }
    values = list(row.values())
    added = connection.execute(
        f"INSERT OR IGNORE INTO takes ({', '.join(row)}) VALUES ({_placeholders(values)})", values
    )
    if added.rowcount:
        connection.execute("INSERT INTO search (rowid, words) VALUES (?, ?)", [added.lastrowid, searchable_text(take)])


def _format_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _record_modified_ns(audio: Path) -> int:
    with suppress(OSError):
        return audio.with_suffix(".json").stat().st_mtime_ns
    return 0


def _placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def searchable_text(take: Take) -> str:
    """Return the words by which a take can be found, normalised for the full-text index."""
    recipe = take.recipe
    texts = [take.title, recipe["task"], recipe.get("model"), "draft" if option_value(Role.DRAFT, recipe) else None]
    texts += [recipe["options"].get(name) for name in option_names(Role.SEARCHED, recipe)]
    return _split_unspaced(_fold("\n".join(str(text) for text in texts if text is not None)))


def _has_word_starting_with(text: str, prefix: str) -> bool:
    """Match a search word against a text that is not in the index, in the way that FTS5 would."""
    words = WORD.findall(_split_unspaced(_fold(text)))
    return f" {prefix}" in " " + " ".join(words)


def _fold(text: str) -> str:
    """Remove the differences of case, width and accents."""
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(STROKED_LETTERS).encode(errors="replace").decode()


def _split_unspaced(text: str) -> str:
    """Put spaces around each character of the scripts that have none between words."""
    return " ".join(UNSPACED.sub(r" \g<0> ", text).split())

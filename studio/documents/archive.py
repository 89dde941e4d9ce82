"""Reading the files inside an EPUB or a DOCX, within limits on what they unpack to."""

import os
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from studio.core.errors import InputError
from studio.core.formatting import format_size

MAX_UNPACKED_BYTES = 50_000_000  # of the pages that are read, and not of pictures
MAX_TAGS = 2_000_000  # ten times a long book with a tag around every sentence; each takes memory
DAMAGED_FILE_ERRORS = (BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, RuntimeError)


class Archive:
    """A ZIP file, or a folder that holds the same files, as Apple Books keeps them.

    Names are matched whatever their case, because books are often made on systems where that does not matter.
    """

    def __init__(self, source: ZipFile | Path, name: str) -> None:
        self._source = source
        self._name = name
        self._unpacked_bytes = 0
        self._tags = 0
        stored = source.namelist() if isinstance(source, ZipFile) else list(_files_in(source))
        self.members = [member for member in stored if not member.rpartition("/")[2].startswith("._")]  # macOS's own
        self._by_key = {_key(member): member for member in self.members} | {one: one for one in self.members}

    def find(self, member: str) -> str | None:
        """Return the name under which a member is stored, if it is there."""
        return self._by_key.get(member) or self._by_key.get(_key(member))

    def read_markup(self, member: str) -> bytes:
        """Read a page or another XML file, which counts towards the limits."""
        self._unpacked_bytes += (size := self._size(member))
        if self._unpacked_bytes > MAX_UNPACKED_BYTES:
            limit = format_size(MAX_UNPACKED_BYTES)
            raise InputError(f"The pages of {self._name} unpack to over the limit of {limit}; narrate it in parts.")
        content = self.read(member, size)
        self._tags += content.count(b"<")
        check_tags(self._tags, self._name)
        return content

    def read(self, member: str, max_bytes: int) -> bytes:
        """Read one byte more than `max_bytes` at most, since a member may understate its size."""
        with self._open(member) as file:
            return file.read(max_bytes + 1)

    def _size(self, member: str) -> int:
        if isinstance(self._source, ZipFile):
            return self._source.getinfo(member).file_size
        return (self._source / member).stat().st_size

    def _open(self, member: str) -> IO[bytes]:
        if not isinstance(self._source, ZipFile):
            return (self._source / member).open("rb")
        if self._source.getinfo(member).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise BadZipFile("`zipfile` unpacks other compressions with no bound, and neither format allows them")
        return self._source.open(member)


@contextmanager
def open_archive(path: Path, name: str, kind: str) -> Iterator[Archive]:
    """Open a book's archive. If it or a member cannot be read, the message says that it is not of this `kind`."""
    try:
        file = None if path.is_dir() else path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {name} ({error.strerror}); check the path.") from None
    try:
        if file is None:
            yield Archive(path, name)
        else:
            with file, ZipFile(file) as archive:
                yield Archive(archive, name)
    except InputError:
        raise
    except DAMAGED_FILE_ERRORS:
        raise InputError(f"{name} is damaged or is not {kind}; get it again, or save it as text.") from None


def check_tags(count: int, name: str) -> None:
    if count > MAX_TAGS:
        raise InputError(f"The pages of {name} are over the limit of {MAX_TAGS:,} tags; narrate it in parts.")


def _files_in(folder: Path) -> Iterator[str]:
    """Yield the folder's own files. A link could lead to any file of the user's, so none is followed."""
    for parent, _, names in os.walk(folder):
        paths = (Path(parent, name) for name in names)
        yield from (path.relative_to(folder).as_posix() for path in paths if path.is_file() and not path.is_symlink())


def _key(member: str) -> str:
    return unicodedata.normalize("NFC", member).replace("\\", "/").lstrip("/").casefold()

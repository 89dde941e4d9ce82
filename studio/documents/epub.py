"""EPUB 2 and 3: the pages in reading order, with the chapters that the table of contents names."""

import posixpath
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from studio.core.errors import InputError
from studio.core.formatting import format_size
from studio.documents.html import parsed, parts_of
from studio.documents.manuscript import Manuscript, Part, TextBlock, with_chapters

MAX_UNPACKED_BYTES = 50_000_000  # of the pages that are read; pictures are never opened
MAX_TAGS = 2_000_000  # ten times a long book with a tag around every sentence; each takes memory
ENTITY_GROWTH = 100  # the most that Expat lets a file's own entities add
DEEPEST_CHAPTER = 2  # in the table of contents: parts, and their chapters
DAMAGE = (BadZipFile, zlib.error, EOFError, OSError, LookupError, ValueError, RuntimeError, ElementTree.ParseError)
Entry = tuple[str, str]  # where it points, and its title


def read_epub(path: Path, name: str) -> Manuscript:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {name} ({error.strerror}); check the path.") from None
    try:
        with file, ZipFile(file) as archive:
            return Book(archive, name).read()
    except DAMAGE:
        raise InputError(f"{name} is damaged or is not an EPUB; get it again, or save it as text.") from None


class Book:
    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive, self._name, self._expanded, self._tags = archive, name, 0, 0
        self._root = self._xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
        self._package = self._xml(self._root)
        self._items = {item.attrib["id"]: item.attrib for item in self._package.iterfind("{*}manifest/{*}item")}

    def read(self) -> Manuscript:
        pages = list(self._pages())
        self._require_no_lock(pages)
        titles, parts, chapters = dict(self._contents()), list[Part](), list[str]()
        waiting = ""  # a chapter may begin with a page that is only a picture
        for page in pages:
            waiting = titles.get(page, waiting)
            for part in parts_of(parsed(self._bytes(page))):
                named = [titles[link] for anchor in part.anchors if (link := f"{page}#{anchor}") in titles]
                parts.append(part)
                chapters.append(named[-1] if named else waiting)
                waiting = ""
        if len(set(filter(None, chapters))) > 1:
            pairs = zip(parts, chapters, strict=True)
            blocks = tuple(TextBlock(part.text, chapter=title, is_heading=bool(part.level)) for part, title in pairs)
        else:
            blocks = with_chapters(parts).blocks
        title, author = (self._package.findtext(f".//{{*}}{fact}") or "" for fact in ("title", "creator"))
        return Manuscript(blocks, " ".join(title.split()), " ".join(author.split()))

    def _pages(self) -> Iterator[str]:
        for reference in self._package.iterfind("{*}spine/{*}itemref"):
            item = self._items[reference.attrib["idref"]]
            if reference.get("linear") != "no" and "html" in item["media-type"] and not _is_contents(item):
                yield _resolved(self._root, item["href"])

    def _contents(self) -> Iterator[Entry]:
        """From EPUB 3's navigation page, or else from EPUB 2's NCX."""
        items = self._items.values()
        if item := next(filter(_is_contents, items), None):
            page = parsed(self._bytes(base := _resolved(self._root, item["href"])))
            for link in (page.select_one(r"nav[epub\:type~=toc]") or page).select("a[href]"):
                if len(link.find_parents("li")) <= DEEPEST_CHAPTER:
                    yield _resolved(base, str(link["href"])), " ".join(link.get_text().split())
        elif item := next((item for item in items if "dtbncx" in item["media-type"]), None):
            ncx = self._xml(base := _resolved(self._root, item["href"]))
            for depth in range(1, DEEPEST_CHAPTER + 1):
                for point in ncx.iterfind("{*}navMap" + "/{*}navPoint" * depth):
                    title = " ".join((point.findtext("{*}navLabel/{*}text") or "").split())
                    yield _resolved(base, point.findall("{*}content")[0].attrib["src"]), title

    def _require_no_lock(self, pages: list[str]) -> None:
        """Many free books encrypt only their fonts."""
        if (listing := "META-INF/encryption.xml") in self._archive.namelist():
            locked = {unquote(one.get("URI", "")) for one in self._xml(listing).iterfind(".//{*}CipherReference")}
            if locked.intersection(pages):
                raise InputError(f"{self._name} is locked against copying (DRM); use a copy that is not.")

    def _xml(self, member: str) -> ElementTree.Element:
        content = self._bytes(member).lstrip()
        if b"<!ENTITY" in content.replace(b"\0", b""):
            self._count(ENTITY_GROWTH * len(content))
        return ElementTree.fromstring(content)

    def _bytes(self, member: str) -> bytes:
        entry = self._archive.getinfo(member)
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # `zipfile` unpacks the others with no bound
            raise BadZipFile("EPUB allows no other compression")
        self._count(entry.file_size)
        with self._archive.open(entry) as file:
            content = file.read(entry.file_size + 1)  # however the entry understates it
        self._tags += content.count(b"<")
        if self._tags > MAX_TAGS:
            raise InputError(f"The pages of {self._name} are over the limit of {MAX_TAGS:,} tags; narrate it in parts.")
        return content

    def _count(self, size: int) -> None:
        self._expanded += size
        if self._expanded > MAX_UNPACKED_BYTES:
            limit = format_size(MAX_UNPACKED_BYTES)
            raise InputError(f"The pages of {self._name} unpack to over the limit of {limit}; narrate it in parts.")


def _is_contents(item: dict[str, str]) -> bool:
    return "nav" in item.get("properties", "").split()


def _resolved(base: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(link)))

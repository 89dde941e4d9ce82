"""Reading EPUB 2 and 3 books: the pages in reading order, with the chapters that the table of contents names."""

import posixpath
import zlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from studio.core.errors import InputError
from studio.core.formatting import format_size
from studio.documents.html import extract_paragraphs, parse_html
from studio.documents.manuscript import Manuscript, Paragraph, TextBlock, build_manuscript

MAX_UNPACKED_BYTES = 50_000_000  # of the pages that are read; pictures are never opened
MAX_TAGS = 2_000_000  # ten times a long book with a tag around every sentence; each takes memory
MAX_ENTITY_GROWTH = 100  # Expat lets an XML file's entities make it this many times larger
MAX_CHAPTER_DEPTH = 2  # in the table of contents: parts, and their chapters
DAMAGED_FILE_ERRORS = (
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    RuntimeError,
    ElementTree.ParseError,
)


def read_epub(path: Path, name: str) -> Manuscript:
    """Read an EPUB, or raise InputError if it is damaged, too large or has DRM. Messages call it `name`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {name} ({error.strerror}); check the path.") from None
    try:
        with file, ZipFile(file) as archive:
            return EpubReader(archive, name).read()
    except DAMAGED_FILE_ERRORS:
        raise InputError(f"{name} is damaged or is not an EPUB; get it again, or save it as text.") from None


class EpubReader:
    """Reads the text, chapters, title and author from an EPUB's archive, within limits on what it unpacks."""

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive = archive
        self._name = name
        self._unpacked_bytes = 0
        self._tags = 0
        container = self._read_xml("META-INF/container.xml")
        self._package_path = container.findall(".//{*}rootfile")[0].attrib["full-path"]
        self._package = self._read_xml(self._package_path)
        self._manifest = {item.attrib["id"]: item.attrib for item in self._package.iterfind("{*}manifest/{*}item")}

    def read(self) -> Manuscript:
        pages = list(self._page_paths())
        self._refuse_drm(pages)
        paragraphs, chapters = self._read_pages(pages, dict(self._table_of_contents()))
        if len(set(filter(None, chapters))) > 1:
            blocks = tuple(
                TextBlock(paragraph.text, chapter=chapter, is_heading=bool(paragraph.level))
                for paragraph, chapter in zip(paragraphs, chapters, strict=True)
            )
        else:  # the table of contents is of no use, so the headings give the chapters
            blocks = build_manuscript(paragraphs).blocks
        return Manuscript(blocks, self._metadata("title"), self._metadata("creator"))

    def _metadata(self, name: str) -> str:
        return " ".join(self._package.findtext(f".//{{*}}{name}", "").split())

    def _read_pages(self, pages: list[str], titles: dict[str, str]) -> tuple[list[Paragraph], list[str]]:
        """Return the paragraphs and, for each, the title of the chapter that it opens or an empty string."""
        paragraphs: list[Paragraph] = []
        chapters: list[str] = []
        pending_title = ""  # a chapter may begin with a page that is only a picture
        for page in pages:
            pending_title = titles.get(page, pending_title)
            for paragraph in extract_paragraphs(parse_html(self._read_member(page))):
                for anchor in paragraph.anchors:
                    pending_title = titles.get(f"{page}#{anchor}", pending_title)
                paragraphs.append(paragraph)
                chapters.append(pending_title)
                pending_title = ""
        return paragraphs, chapters

    def _page_paths(self) -> Iterator[str]:
        """Yield the path in the archive of each page of the reading order."""
        for reference in self._package.iterfind("{*}spine/{*}itemref"):
            item = self._manifest[reference.attrib["idref"]]
            if reference.get("linear") != "no" and "html" in item["media-type"] and not _is_navigation_page(item):
                yield _resolve_link(self._package_path, item["href"])

    def _table_of_contents(self) -> Iterator[tuple[str, str]]:
        """Yield each chapter's link and title, from EPUB 3's navigation page or else from EPUB 2's NCX file."""
        items = self._manifest.values()
        if item := next(filter(_is_navigation_page, items), None):
            yield from self._read_navigation_page(_resolve_link(self._package_path, item["href"]))
        elif item := next((item for item in items if "dtbncx" in item["media-type"]), None):
            yield from self._read_ncx(_resolve_link(self._package_path, item["href"]))

    def _read_navigation_page(self, member: str) -> Iterator[tuple[str, str]]:
        page = parse_html(self._read_member(member))
        for link in (page.select_one(r"nav[epub\:type~=toc]") or page).select("a[href]"):
            if len(link.find_parents("li")) <= MAX_CHAPTER_DEPTH:
                yield _resolve_link(member, str(link["href"])), " ".join(link.get_text().split())

    def _read_ncx(self, member: str) -> Iterator[tuple[str, str]]:
        ncx = self._read_xml(member)
        for depth in range(1, MAX_CHAPTER_DEPTH + 1):
            for point in ncx.iterfind("{*}navMap" + "/{*}navPoint" * depth):
                title = " ".join(point.findtext("{*}navLabel/{*}text", "").split())
                yield _resolve_link(member, point.findall("{*}content")[0].attrib["src"]), title

    def _refuse_drm(self, pages: list[str]) -> None:
        """Raise InputError if a page is encrypted. Many books without DRM encrypt only their fonts."""
        if (listing := "META-INF/encryption.xml") in self._archive.namelist():
            locked = {unquote(one.get("URI", "")) for one in self._read_xml(listing).iterfind(".//{*}CipherReference")}
            if locked.intersection(pages):
                raise InputError(f"{self._name} is locked against copying (DRM); use a copy that is not.")

    def _read_xml(self, member: str) -> ElementTree.Element:
        content = self._read_member(member).lstrip()
        if b"<!ENTITY" in content.replace(b"\0", b""):
            self._count_unpacked(MAX_ENTITY_GROWTH * len(content))
        return ElementTree.fromstring(content)

    def _read_member(self, member: str) -> bytes:
        entry = self._archive.getinfo(member)
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # `zipfile` unpacks the others with no bound
            raise BadZipFile("EPUB allows no other compression")
        self._count_unpacked(entry.file_size)
        with self._archive.open(entry) as file:
            content = file.read(entry.file_size + 1)  # the entry may understate its size
        self._tags += content.count(b"<")
        if self._tags > MAX_TAGS:
            raise InputError(f"The pages of {self._name} are over the limit of {MAX_TAGS:,} tags; narrate it in parts.")
        return content

    def _count_unpacked(self, size: int) -> None:
        self._unpacked_bytes += size
        if self._unpacked_bytes > MAX_UNPACKED_BYTES:
            limit = format_size(MAX_UNPACKED_BYTES)
            raise InputError(f"The pages of {self._name} unpack to over the limit of {limit}; narrate it in parts.")


def _is_navigation_page(item: dict[str, str]) -> bool:
    return "nav" in item.get("properties", "").split()


def _resolve_link(base: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(link)))

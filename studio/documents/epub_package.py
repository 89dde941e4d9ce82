"""Reading an EPUB's package: its details, its reading order, its table of contents and its cover.

Packages are often flawed where the pages are sound. So they are parsed as leniently as HTML, which also expands no
entities, and whatever is missing from them is done without.
"""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

import regex
from bs4 import NavigableString, Tag

from studio.core.formatting import join_words
from studio.documents.archive import Archive
from studio.documents.details import build_details
from studio.documents.html_parser import parse_html
from studio.documents.manuscript import Manuscript
from studio.documents.paragraphs import OutlineEntry

PAGE_SUFFIXES = (".xhtml", ".html", ".htm")
MAX_AUTHORS = 4
MAX_LABEL_NODES = 50


@dataclass(frozen=True)
class ManifestItem:
    """One file that the package lists."""

    link: str  # its path in the archive, as the package spells it
    media_type: str
    properties: tuple[str, ...]

    @property
    def is_page(self) -> bool:
        return "html" in self.media_type or self.link.lower().endswith(PAGE_SUFFIXES)


class EpubPackage:
    """The files that describe an EPUB."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._path = self._find_package()
        self._elements = self._read_elements(self._path)
        self._manifest = {
            _attribute(item, "id"): ManifestItem(
                resolve_link(self._path, _attribute(item, "href")),
                _attribute(item, "media-type").lower(),
                tuple(_attribute(item, "properties").split()),
            )
            for item in self._elements.get("item", [])
        }

    def details(self) -> Manuscript:
        roles = {
            _attribute(meta, "refines").lstrip("#"): str(meta.next_sibling or "").strip()  # HTML's <meta> is empty
            for meta in self._elements.get("meta", [])
            if _attribute(meta, "property") == "role"
        }
        creators = self._elements.get("creator", [])
        authors = [one for one in creators if (one.get("opf:role") or roles.get(_attribute(one, "id"), "aut")) == "aut"]
        names = [element_text(one) for one in (authors or creators)[:MAX_AUTHORS]]
        title, date, language = (
            next(map(element_text, self._elements.get(name, [])), "") for name in ("title", "date", "language")
        )
        return build_details(title, join_words(names) if names else "", date, language)

    def reading_order(self) -> list[tuple[str, bool]]:
        """Return the link of each page, and whether it is part of the main text."""
        references = self._elements.get("itemref", [])
        spine = [(self._manifest.get(_attribute(one, "idref")), one.get("linear") != "no") for one in references]
        listed = [(item, is_linear) for item, is_linear in spine if item]
        if len(listed) < len(spine) or not spine:
            listed = self._with_unlisted_pages(spine)
        pages = {item.link: is_linear for item, is_linear in listed if item.is_page and "nav" not in item.properties}
        if any(map(self._archive.find, pages)):
            return list(pages.items())
        members = [member for member in self._archive.members if member.lower().endswith(PAGE_SUFFIXES)]
        return [(member, True) for member in sorted(members, key=_natural_order)]

    def outlines(self) -> Iterator[list[OutlineEntry]]:
        """Yield the table of contents from EPUB 3's navigation page, and then the one from EPUB 2's NCX file."""
        items = self._manifest.values()
        if page := self._first_present(item for item in items if "nav" in item.properties):
            markup = parse_html(self._archive.read_markup(page))
            contents = next((nav for nav in markup.find_all("nav") if "toc" in _attribute(nav, "epub:type")), markup)
            yield list(self._read_entries(page, contents, entry="li", label="a", link=("a", "href")))
        if ncx := self._first_present(
            item for item in items if "dtbncx" in item.media_type or item.link.endswith(".ncx")
        ):
            markup = parse_html(self._archive.read_markup(ncx))
            yield list(self._read_entries(ncx, markup, entry="navpoint", label="text", link=("content", "src")))

    def locked_members(self) -> set[str | None]:
        """Return the files that are encrypted. Many books without DRM encrypt only their fonts."""
        references = self._read_elements(self._ending_in("meta-inf/encryption.xml")).get("cipherreference", [])
        root = self._ending_in("meta-inf/encryption.xml")[: -len("meta-inf/encryption.xml")]
        return {self._archive.find(root + unquote(_attribute(one, "uri"))) for one in references}

    def cover(self) -> str | None:
        """Return the picture that the package calls its cover, or else one that has that name."""
        named = {_attribute(meta, "content") for meta in self._elements.get("meta", []) if meta.get("name") == "cover"}
        pictures = {key: item for key, item in self._manifest.items() if item.media_type.startswith("image")}
        stated = [item for key, item in pictures.items() if "cover-image" in item.properties or key in named]
        likely = [item for key, item in pictures.items() if "cover" in f"{key} {posixpath.basename(item.link)}".lower()]
        return self._first_present(iter(stated + likely))

    def _with_unlisted_pages(self, spine: list[tuple[ManifestItem | None, bool]]) -> list[tuple[ManifestItem, bool]]:
        """Put the pages that the spine leaves out where its first broken reference is."""
        known = {item for item, _ in spine}
        unlisted = [(item, True) for item in self._manifest.values() if item not in known]
        gap = next((index for index, (item, _) in enumerate(spine) if not item), 0)
        return [(item, is_linear) for item, is_linear in [*spine[:gap], *unlisted, *spine[gap:]] if item]

    def _read_entries(
        self, base: str, root: Tag, entry: str, label: str, link: tuple[str, str]
    ) -> Iterator[OutlineEntry]:
        """Yield the entries of nested lists. An entry that links to nothing does not count towards their depth."""
        stack = [(root, -1)]
        depths = [0]  # of an entry at each level of nesting
        title = ""
        while stack:
            tag, nesting = stack.pop()
            name = _local_name(tag)
            if name == entry:
                nesting += 1
                del depths[nesting + 1 :]
                depths.append(depths[-1])
            elif name == label:
                title = element_text(tag)
            if name == link[0] and tag.get(link[1]) and (nesting >= 0 or entry == "li"):
                path, _, fragment = _attribute(tag, link[1]).partition("#")
                page = self._archive.find(resolve_link(base, path) if path else base)
                yield OutlineEntry(title, f"{page}#{unquote(fragment)}", depths[max(nesting, 0)])
                if nesting >= 0:
                    depths[nesting + 1] = depths[nesting] + 1
            stack += [(child, nesting) for child in reversed(tag.contents) if isinstance(child, Tag)]

    def _find_package(self) -> str:
        container = self._ending_in("meta-inf/container.xml")
        root = container[: -len("meta-inf/container.xml")]  # a folder may have been zipped whole
        stated = (_attribute(one, "full-path") for one in self._read_elements(container).get("rootfile", []))
        found = (self._archive.find(root + unquote(path)) for path in stated)
        package = next(filter(None, found), "") or self._ending_in(".opf")
        if not (package or container or self._ending_in("mimetype")):
            raise LookupError("nothing shows that it is an EPUB")
        return package

    def _ending_in(self, ending: str) -> str:
        return next((one for one in self._archive.members if one.lower().replace("\\", "/").endswith(ending)), "")

    def _first_present(self, items: Iterator[ManifestItem]) -> str | None:
        return next(filter(None, (self._archive.find(item.link) for item in items)), None)

    def _read_elements(self, member: str) -> dict[str, list[Tag]]:
        return read_elements(self._archive, member) if member else {}


def read_elements(archive: Archive, member: str) -> dict[str, list[Tag]]:
    """Return the elements of an XML file by their names, in lower case and without their namespaces."""
    elements: dict[str, list[Tag]] = {}
    for tag in parse_html(archive.read_markup(member)).find_all():
        elements.setdefault(_local_name(tag), []).append(tag)
    return elements


def resolve_link(base: str, link: str) -> str:
    return posixpath.normpath(
        posixpath.join(posixpath.dirname(base.replace("\\", "/")), unquote(link).replace("\\", "/"))
    )


def _local_name(tag: Tag) -> str:
    return tag.name.rpartition(":")[2]


def _attribute(tag: Tag, name: str) -> str:
    return " ".join(filter(None, tag.get_attribute_list(name))).strip()


def element_text(tag: Tag) -> str:
    """Return the text of a small element. One that is never closed holds all that follows, so the search is bounded."""
    pieces, stack = [], list(reversed(tag.contents[:MAX_LABEL_NODES]))
    for _ in range(MAX_LABEL_NODES):
        node = stack.pop() if stack else None
        if isinstance(node, NavigableString):
            pieces.append(str(node))
        elif isinstance(node, Tag) and (":" in node.name or node.name in ("ol", "li", "content")):
            break
        elif isinstance(node, Tag) and node.name not in ("rt", "rp"):
            stack += reversed(node.contents[:MAX_LABEL_NODES])
            pieces.append(" " * (node.name == "br"))
    return " ".join("".join(pieces).split())


def _natural_order(member: str) -> str:
    """Return a key by which "chapter-2" comes before "chapter-10"."""
    return regex.sub(r"\d+", lambda digits: digits[0].zfill(9), member.lower())

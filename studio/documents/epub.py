"""Reading EPUB 2 and 3 books: the pages in reading order, with the chapters that the table of contents names."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.documents.archive import Archive, open_archive
from studio.documents.epub_package import EpubPackage
from studio.documents.html import extract_paragraphs
from studio.documents.html_parser import parse_html
from studio.documents.manuscript import Manuscript
from studio.documents.paragraphs import PAGE_GAP, OutlineEntry, Paragraph, check_length
from studio.documents.structure import build_manuscript


def read_epub(path: Path, name: str) -> Manuscript:
    """Read an EPUB, or raise InputError if it is damaged, too large or has DRM. Messages call it `name`."""
    with open_archive(path, name, "an EPUB") as archive:
        package = EpubPackage(archive)
        order = package.reading_order()
        pages = {page: is_linear for link, is_linear in order if (page := archive.find(link))}
        if package.locked_members().intersection(pages):
            raise InputError(f"{name} is locked against copying (DRM); use a copy that is not.")
        if not pages:
            raise LookupError("it has no pages")
        paragraphs = _read_pages(archive, pages)
        outline = _first_useful(package.outlines(), paragraphs)
        details = package.details()
    check_length(sum(len(paragraph.text) for paragraph in paragraphs), name)
    if missing := [link for link, _ in order if not archive.find(link)]:
        warning = f"{name} lacks {len(missing)} of its pages, such as {shorten(missing[0], 60)!r}; the rest are read."
        details = replace(details, cautions=(warning,))
    return build_manuscript(paragraphs, details, outline)


def _read_pages(archive: Archive, pages: dict[str, bool]) -> list[Paragraph]:
    """Return the paragraphs of the pages, each of which is either in the main text or not."""
    paragraphs: list[Paragraph] = []
    page_anchors: list[str] = []  # a chapter may begin with a page that is only a picture
    has_main_text = any(pages.values())
    for page, is_linear in pages.items():
        markup = parse_html(archive.read_markup(page))
        own = extract_paragraphs(markup, "Outside the reading order" if has_main_text and not is_linear else "")
        for paragraph in own:
            paragraph.anchors = tuple(f"{page}#{anchor}" for anchor in paragraph.anchors)
        page_anchors.append(f"{page}#")
        if own:
            own[0].anchors, own[0].gap = (*page_anchors, *own[0].anchors), PAGE_GAP
            page_anchors = []
        else:
            page_anchors += [f"{page}#{tag['id']}" for tag in markup.find_all(id=True)]
        paragraphs += own
    return paragraphs


def _first_useful(outlines: Iterable[list[OutlineEntry]], paragraphs: list[Paragraph]) -> list[OutlineEntry]:
    """Return the first outline that leads to several places. A link to a missing anchor leads to its page."""
    anchors = {anchor for paragraph in paragraphs for anchor in paragraph.anchors}
    for outline in outlines:
        taken = {entry.anchor for entry in outline}
        entries = []
        for entry in outline:
            page_start = entry.anchor.rpartition("#")[0] + "#"
            if entry.anchor not in anchors and page_start not in taken:
                entry = replace(entry, anchor=page_start)
                taken.add(page_start)
            entries.append(entry)
        if len(anchors & taken) > 1:
            return entries
    return []

"""Reading the text of a PDF, with the chapters that its outline names."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from studio.core.errors import InputError
from studio.core.text_files import read_bytes
from studio.documents.conversion import MAX_DOCUMENT_BYTES, run_converter
from studio.documents.details import build_details
from studio.documents.manuscript import Manuscript
from studio.documents.numbering import parse_numbering
from studio.documents.paragraphs import OutlineEntry, check_length
from studio.documents.pdf_layout import Line, Page, ParagraphBuilder, join_fragments, remove_running_heads
from studio.documents.structure import build_manuscript

USE_OCR = "run text recognition (OCR) on it"
MIN_TEXT_SHARE = 0.75  # of the pages; with fewer, the user is warned


def read_pdf(path: Path, name: str) -> Manuscript:
    document = json.loads(run_converter("pdf_to_lines", read_bytes(path, MAX_DOCUMENT_BYTES), name))
    if document.get("is_locked"):
        raise InputError(f"{name} is locked by a password or against copying; use a copy that is not.")
    pages = [join_fragments([Line(**line) for line in page if line["text"].strip()]) for page in document["pages"]]
    check_length(sum(len(line.text) for page in pages for line in page), name)
    pages = remove_running_heads(pages)
    if not any(character.isalpha() for page in pages for line in page for character in line.text):
        raise InputError(f"{name} is a scan, with pictures of pages and no text; {USE_OCR}.")
    outline = [
        entry for number, one in enumerate(document["outline"]) if (entry := _place_entry(str(number), one, pages))
    ]
    details = build_details(*(document["details"].get(key, "") for key in ("Title", "Author", "CreationDate")))
    if (with_text := sum(map(bool, pages))) < MIN_TEXT_SHARE * len(pages) - 1:
        warning = f"Only {with_text} of the {len(pages)} pages of {name} have text; if the rest are scans, {USE_OCR}."
        details = replace(details, cautions=(warning,))
    return build_manuscript(ParagraphBuilder(pages).build(), details, outline)


def _place_entry(anchor: str, bookmark: dict[str, Any], pages: list[Page]) -> OutlineEntry | None:
    """Put an anchor on the line that a bookmark leads to: the one with its title, or else the first below it."""
    following = (pages[number] for number in range(bookmark["page"], min(bookmark["page"] + 3, len(pages))))
    page = next(following, [])
    lines = [line for line in page if line.baseline <= bookmark["top"] + line.size] or next(filter(None, following), [])
    if not lines:
        return None
    title = _letters(bookmark["title"])
    index = next((index for index, line in enumerate(lines) if _letters(line.text) == title and not line.anchors), 0)
    if index and (numbering := parse_numbering(lines[index - 1].text)) and not numbering.title:
        index -= 1  # "Chapter 2", above its title
    lines[index].anchors.append(anchor)
    return OutlineEntry(bookmark["title"], anchor, bookmark["depth"])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))

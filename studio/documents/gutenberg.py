"""Finding the header and the licence that Project Gutenberg puts around a book, in any format."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from studio.documents.details import build_details
from studio.documents.manuscript import Manuscript
from studio.documents.paragraphs import Paragraph

HEADER = "Project Gutenberg’s header"
LICENCE = "Project Gutenberg’s licence"
START = regex.compile(
    r"(?i)\*{3} ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]{0,300}(?:\*{3})?|\*END\*? ?THE SMALL PRINT!.{0,80}"
)
END = regex.compile(r"(?im)^\W{0,8}END OF (?:TH(?:E|IS) )?PROJECT GUTENBERG")
CREDIT = regex.compile(
    r"(?is)\s*(?:(?:this )?e-?(?:text|book) (?:was )?(?:prepared|produced)|produced by|transcribed (?:from|by)"
    r"|scanned by|credits:|note: project gutenberg)"
    r"|.{0,400}(?:gutenberg\.(?:org|net)|pgdp\.net|archive\.org|distributed proofread)"
)
FIELD = regex.compile(r"(?m)^\s?(Title|Authors?|Language|Original publication|Release [Dd]ate|Posting Date) ?: *(.*)")
MAX_CREDIT_CHARS = 800


def mark_boilerplate(paragraphs: list[Paragraph]) -> list[Paragraph]:
    """Return the paragraphs with the header, the transcribers' credits and the licence marked as matter."""
    paragraphs = [part for paragraph in paragraphs for part in _split_at_markers(paragraph)]
    mentions = [index for index, paragraph in enumerate(paragraphs) if _may_have_marker(paragraph.text)]
    start = next((index + 1 for index in mentions if START.search(paragraphs[index].text)), 0)
    ends = (index for index in mentions if index >= start and END.match(paragraphs[index].text.strip()))
    end = next(ends, len(paragraphs))
    while 0 < start < end and len(text := paragraphs[start].text) < MAX_CREDIT_CHARS and CREDIT.match(text):
        start += 1
    for name, part in [(HEADER, paragraphs[:start]), (LICENCE, paragraphs[end:])]:
        for paragraph in part:
            paragraph.matter = name
    return paragraphs


def read_header(paragraphs: list[Paragraph]) -> Manuscript:
    """Return a manuscript with no text, and with the details that the header gives."""
    header = "\n".join(paragraph.text for paragraph in paragraphs if paragraph.matter == HEADER)
    fields = {name.lower().rstrip("s"): " ".join(value.split()) for name, value in reversed(FIELD.findall(header))}
    dates = " ".join(fields.get(name, "") for name in ("original publication", "release date", "posting date"))
    return build_details(fields.get("title", ""), fields.get("author", ""), dates, fields.get("language", ""))


def _may_have_marker(text: str) -> bool:
    return "GUTENBERG" in text or "Gutenberg" in text or "SMALL PRINT" in text


def _split_at_markers(paragraph: Paragraph) -> Iterator[Paragraph]:
    """Give a marker its own paragraph, so that no word of the book is left out with it."""
    text = paragraph.text
    if not _may_have_marker(text):
        yield paragraph
        return
    start, end = START.search(text), END.search(text)
    cuts = sorted({0, start.end() if start else 0, end.start() if end else 0})
    parts = [text[first:last] for first, last in zip(cuts, [*cuts[1:], None], strict=True)]
    for number, part in enumerate(filter(str.strip, parts)):
        yield replace(paragraph, text=part.strip("\n"), anchors=() if number else paragraph.anchors)

"""Building a manuscript from a reader's paragraphs. Every format of book takes these same steps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from studio.documents.contents import mark_contents
from studio.documents.gutenberg import mark_boilerplate, read_header
from studio.documents.headings import find_chapters
from studio.documents.manuscript import Manuscript, TextBlock
from studio.documents.matter import mark_matter
from studio.documents.numbering import names_a_chapter
from studio.documents.numerals import find_numerals
from studio.documents.outline import apply_outline
from studio.documents.paragraphs import OutlineEntry, Paragraph
from studio.documents.plays import find_characters
from studio.documents.typography import apply_typography

NO_DETAILS = Manuscript(())
DETAILS = ("title", "author", "year", "language")


def build_manuscript(
    paragraphs: list[Paragraph],
    details: Manuscript = NO_DETAILS,
    outline: Sequence[OutlineEntry] = (),
    appendix: Sequence[Paragraph] = (),
) -> Manuscript:
    """Find the matter, chapters and characters of a text. `details` has the title and such that its file states.

    `appendix` is matter that the reader has taken out of the text. A top-level heading that opens the text, and is
    the only one, is the title if the file states none.
    """
    paragraphs = apply_typography(mark_boilerplate(paragraphs))
    header = read_header(paragraphs)
    has_outline = apply_outline(paragraphs, outline)
    mark_contents(paragraphs)
    characters = find_characters(paragraphs)
    title = _opening_title(paragraphs)
    if not has_outline:
        find_chapters([one for one in paragraphs[1 if title else 0 :] if not one.matter], characters)
    mark_matter(paragraphs)
    found = {name: getattr(header, name) or getattr(details, name) for name in DETAILS}
    found["title"] = found["title"] or title
    return replace(
        details,
        blocks=tuple(_to_blocks([*_with_whole_chapters(paragraphs), *appendix], found["title"])),
        characters=characters,
        **found,
    )


def _opening_title(paragraphs: Sequence[Paragraph]) -> str:
    top_headings = (one for one in paragraphs if one.level == 1 and not names_a_chapter(one.line))
    first, second = next(top_headings, None), next(top_headings, None)
    return first.line if first and first is paragraphs[0] and not second else ""


def _with_whole_chapters(paragraphs: Sequence[Paragraph]) -> Iterator[Paragraph]:
    """Yield the paragraphs, with any matter that interrupts a chapter moved to that chapter's end."""
    held: list[Paragraph] = []
    in_body = False
    for paragraph in paragraphs:
        if paragraph.matter and in_body:
            held.append(paragraph)
            continue
        if paragraph.chapter:
            yield from held
            held = []
        in_body = not paragraph.matter
        yield paragraph
    yield from held


def _to_blocks(paragraphs: Sequence[Paragraph], title: str) -> Iterator[TextBlock]:
    """Yield the blocks. Each piece of matter opens a chapter, and so does the text that follows one."""
    numerals = find_numerals(paragraphs)
    previous_matter = ""
    for index, paragraph in enumerate(paragraphs):
        chapter = paragraph.chapter
        if paragraph.matter:
            chapter = paragraph.matter if paragraph.matter != previous_matter else ""
        elif previous_matter and not chapter:
            chapter = paragraph.line if paragraph.level else title or "Opening"
        previous_matter = paragraph.matter
        yield TextBlock(
            paragraph.text,
            chapter=chapter,
            is_heading=bool(paragraph.level),
            is_matter=bool(paragraph.matter),
            is_verse=paragraph.is_verse and not paragraph.level,
            has_numeral=index in numerals,
            break_before="scene" if paragraph.follows_scene_break else "paragraph",
        )

"""Finding front and back matter by its heading and its shape: title pages, imprints, indexes and notes.

Prefaces, appendices and whatever else has the author's own sentences belong to the body.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import regex

from studio.documents.numbering import names_a_chapter, parse_numbering
from studio.documents.paragraphs import Paragraph, is_prose
from studio.documents.vocabulary import CONTENTS_TITLE, IMPRINT_TITLE, INDEX_TITLE, NOTES_TITLE

FRONT_PAGES = "Front pages"
MAX_IMPRINT_CHARS = 3000
MAX_NOTICE_CHARS = 600
MAX_FRONT_PAGE_CHARS = 6000
MAX_MOTTO_CHARS = 120  # a title page may have so short a sentence
MAX_MOTTOES = 3
MAX_BLURB_CHARS = 200
MAX_NOTE_PARAGRAPHS = 12
LEGAL_NOTICE = regex.compile(
    r"(?im)all rights reserved|alle rechte vorbehalten|tous droits réservés|derechos reservados|\bISBN\b\D{0,20}\d|©"
    r"|^\W{0,4}(?:copyright,? (?:\(c\)|\d|by)|gedruckt bei|imprimerie"
    # "Published in 1920, the novel failed" is the author's own sentence.
    r"|(?:first published|(?:printed|published) (?:by|in|at)\b)(?!.{0,80}, (?-i:(?:the|this|it|his|her) \p{Ll})))"
)
SMALL_PRINT = regex.compile(  # beside such a notice
    r"(?i)permission|trademark|publisher|licen[cs]e|warrant|copyright|work of fiction|may be (?:purchased|reproduced)"
)
TRANSCRIBERS_NOTE = regex.compile(
    r"(?i)[\s\[+|_-]{0,200}(?:transcriber['’]?s?['’]? (?:note|comment)|anmerkungen zur transkription)"
)
PAGE_REFERENCE = regex.compile(r"(?r)\d[\W_]{0,4}$(?<!\p{Ll} \d+[.!?])")  # and no sentence that ends in a year
NOTE_LABEL = regex.compile(r"\s*(?:[\[*†]|\(?\d{1,3}[.)]\s)")


def mark_matter(paragraphs: Sequence[Paragraph]) -> None:
    """Mark the matter of a book whose chapters have been found."""
    sections = list(_sections(paragraphs))
    max_chars = max(sum(map(_length, sections)) / 2, MAX_IMPRINT_CHARS)  # any more is a story that has no heading
    for section in sections:
        own = _without_text_after_notes(section)
        if _length(own) <= max_chars:
            _mark(own, _name_by_heading(own))
    _mark_transcribers_notes(paragraphs)
    body = list(_sections(paragraphs))
    is_published = any(one.matter for one in paragraphs)
    if len(body) > 1:
        is_published |= any(LEGAL_NOTICE.search(one.text) for one in body[0] if len(one.text) < MAX_NOTICE_CHARS)
    if is_published and body:
        _mark_front_pages(body)
        _mark_closing_imprint(body[-1])
    if all(paragraph.matter for paragraph in paragraphs):  # a text that is only a list is still meant to be read
        for paragraph in paragraphs:
            paragraph.matter = ""


def _sections(paragraphs: Sequence[Paragraph]) -> Iterator[list[Paragraph]]:
    """Yield each run of paragraphs that no chapter or matter interrupts."""
    section: list[Paragraph] = []
    for paragraph in paragraphs:
        if section and (paragraph.chapter or paragraph.matter):
            yield section
            section = []
        if not paragraph.matter:
            section.append(paragraph)
    if section:
        yield section


def _mark(paragraphs: Sequence[Paragraph], name: str) -> None:
    for paragraph in paragraphs:
        paragraph.matter = paragraph.matter or name


def _length(paragraphs: Sequence[Paragraph]) -> int:
    return sum(len(paragraph.text) for paragraph in paragraphs)


def _without_text_after_notes(section: list[Paragraph]) -> list[Paragraph]:
    """Cut a section of notes at the first title after its last note, where the book carries on."""
    if not NOTES_TITLE.fullmatch(section[0].chapter):
        return section
    last_note = max((index for index, one in enumerate(section) if NOTE_LABEL.match(one.text)), default=len(section))
    titles = (
        index
        for index in range(last_note + 1, len(section) - 1)
        if (section[index].is_set_apart or section[index].text.isupper()) and is_prose(section[index + 1])
    )
    return section[: next(titles, None)]


def _is_imprint(section: Sequence[Paragraph]) -> bool:
    if _length(section) >= MAX_IMPRINT_CHARS or not IMPRINT_TITLE.fullmatch(section[0].chapter):
        return False
    has_story = any(len(one.text) > MAX_BLURB_CHARS and _is_authors_text(one) for one in section)
    return not has_story or any(LEGAL_NOTICE.search(one.text) for one in section)


def _name_by_heading(section: Sequence[Paragraph]) -> str:
    """Return a name for a section that its heading shows to be matter, and an empty string for any other."""
    title = section[0].chapter
    numbering = parse_numbering(title)
    if NOTES_TITLE.fullmatch(title) or _is_imprint(section):
        return title
    unlettered = numbering.title if numbering else regex.sub(r"^(?i:appendix )?\p{Lu}\.? ", "", title)
    if INDEX_TITLE.fullmatch(unlettered) or CONTENTS_TITLE.fullmatch(title):
        lines = [(one, line) for one in section[1:] for line in one.text.split("\n")]
        references = sum(one.is_link or bool(PAGE_REFERENCE.search(line[-10:])) for one, line in lines)
        return title if 2 * references >= len(lines) else ""
    return ""


def _mark_transcribers_notes(paragraphs: Sequence[Paragraph]) -> None:
    """Mark each note, which goes on to its closing bracket if it has one."""
    for index, paragraph in enumerate(paragraphs):
        if not TRANSCRIBERS_NOTE.match(paragraph.text):
            continue
        if paragraph.text.lstrip().startswith("["):
            following = paragraphs[index : index + MAX_NOTE_PARAGRAPHS]
            length = next((count for count, one in enumerate(following, 1) if one.text.rstrip().endswith("]")), 1)
            _mark(following[:length], "Transcriber’s note")
        elif is_prose(paragraph):
            _mark([paragraph], "Transcriber’s note")


def _mark_front_pages(body: Sequence[list[Paragraph]]) -> None:
    """Mark the sections before the story that have no sentences of the author's, passing over any preface."""
    has_chapters = any(_opens_story(section[0].chapter) for section in body)
    min_chars = MAX_MOTTO_CHARS if has_chapters else 0
    for number, section in enumerate(body):
        title = section[0].chapter
        if _opens_story(title):
            return
        if names_a_chapter(title):
            continue
        texts = [paragraph.text for paragraph in section if _is_authors_text(paragraph)]
        if any(LEGAL_NOTICE.search(paragraph.text) for paragraph in section):
            texts = [text for text in texts if not SMALL_PRINT.search(text)]
        length = _length(section)
        has_only_mottoes = len(texts) <= MAX_MOTTOES and all(len(text) < min_chars for text in texts)
        if number + 1 < len(body) and length < MAX_FRONT_PAGE_CHARS and has_only_mottoes:
            _mark(section, FRONT_PAGES)
            continue
        if not title:
            _mark(_title_page_of(section), FRONT_PAGES)
        if length >= MAX_IMPRINT_CHARS or not has_chapters:
            return


def _opens_story(title: str) -> bool:
    numbering = parse_numbering(title)
    return bool(numbering and (numbering.level or numbering.number == 1))


def _is_authors_text(paragraph: Paragraph) -> bool:
    """Return whether a paragraph is prose or verse, and no publisher's notice."""
    text = paragraph.text
    if len(text) < MAX_NOTICE_CHARS and LEGAL_NOTICE.search(text):
        return False
    has_lines = paragraph.is_verse or ("\n" in text and not paragraph.level)
    is_text = is_prose(paragraph) or (has_lines and sum(map(str.islower, text.split())) > len(text.split()) / 2)
    return is_text and not _is_list(text)


def _is_list(text: str) -> bool:
    """Return whether the text is mostly names and figures, as a cast or a table is."""
    words = text.split()
    return text.count("\n") > 2 and any(map(str.isupper, text)) and 3 * sum(map(str.islower, words)) < len(words)


def _title_page_of(opening: list[Paragraph]) -> list[Paragraph]:
    """Return the lines of a title page that text follows with no heading: those up to its last notice."""
    lines = list(takewhile(lambda paragraph: not _is_authors_text(paragraph), opening))
    ends = [index + 1 for index, one in enumerate(lines) if LEGAL_NOTICE.search(one.text)]
    return lines[: max(ends, default=0)] if len(lines) < len(opening) else []


def _mark_closing_imprint(section: list[Paragraph]) -> None:
    """Mark the printer's lines that follow the end of the text."""
    closing = list(takewhile(lambda paragraph: not _is_authors_text(paragraph), reversed(section)))[::-1]
    notice = next((index for index, one in enumerate(closing) if LEGAL_NOTICE.search(one.text)), None)
    if notice is not None:
        start = max((index for index, one in enumerate(closing[: notice + 1]) if one.is_set_apart), default=notice)
        _mark(closing[start:], "Imprint")

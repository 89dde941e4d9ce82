"""Reading plain text as paragraphs, with the blank lines that set them apart."""

from collections.abc import Iterator

import regex

from studio.documents.headings import MAX_TITLE_CHARS
from studio.documents.manuscript import Manuscript
from studio.documents.numbering import names_a_chapter, parse_numbering
from studio.documents.paragraphs import PAGE_GAP, Paragraph, ends_sentence
from studio.documents.structure import build_manuscript
from studio.documents.typography import ORNAMENT
from studio.documents.vocabulary import CONTENTS_TITLE

PARAGRAPH_BREAK = regex.compile(r"(\n(?:[^\S\n]*+\n)++|[\f\u2029])")
TITLE = regex.compile(rf"[^\n:]{{1,{MAX_TITLE_CHARS}}}(?<=\w)")  # a first line that may be the book's title
MAX_WRAPPED_LINE_CHARS = 200
UNFINISHED_SENTENCE = regex.compile(r"(?r)(?:\s\p{Ll}+|,)$")
MARKDOWN_HEADING = regex.compile(r"(#{1,6})\s+(.*?)[\s#]*")
PICTURE = regex.compile(
    r"\[(?:Illustration|Ilustración|Illustrazione|Abbildung|Decoration|Music|Picture|Figure \d{1,3})\.?"
    r"(?:[:.]((?:[^\[\]]{1,1000}+|\[[^\[\]]{0,200}\]){0,5}+))?\]"
)


def read_plain_text(text: str) -> Manuscript:
    text, captions = _remove_pictures(text)
    is_unwrapped = _is_unwrapped(text)
    chunks = PARAGRAPH_BREAK.split(text.strip("\n"))
    paragraphs = []
    for gap, chunk in zip(["", *chunks[1::2]], chunks[::2], strict=True):
        parts = list(_split_chunk(chunk, is_unwrapped))
        if parts and gap:
            parts[0].gap = gap.count("\n") - 1 if "\n" in gap else PAGE_GAP if gap == "\f" else 1
        paragraphs += parts
    if paragraphs and _is_title(paragraphs):
        paragraphs[0].level = 1
    captions_matter = [Paragraph(caption, matter="Captions of illustrations") for caption in captions]
    return build_manuscript(paragraphs, appendix=captions_matter)


def _remove_pictures(text: str) -> tuple[str, list[str]]:
    """Return the text without marks such as [Illustration: The quay], and their captions."""
    captions = []

    def remove(picture: regex.Match[str]) -> str:
        caption = " ".join((picture[1] or "").split())
        if len(caption) == 1 and text[picture.end() : picture.end() + 1].isalpha():  # a word's first letter
            return caption
        if caption:
            captions.append(caption)
        return ""

    return PICTURE.sub(remove, text), captions


def _is_unwrapped(text: str) -> bool:
    """Return whether each paragraph is one line with no blank line after it, as word processors save them."""
    lines = text.split("\n")
    above_text = sum(
        len(line) > MAX_WRAPPED_LINE_CHARS and bool(below.strip())
        for line, below in zip(lines, [*lines[1:], ""], strict=True)
    )
    long_lines = sum(len(line) > MAX_WRAPPED_LINE_CHARS for line in lines)
    return bool(long_lines) and (2 * above_text >= long_lines or not PARAGRAPH_BREAK.search(text.strip()))


def _is_title(paragraphs: list[Paragraph]) -> bool:
    first = paragraphs[0]
    if (
        first.level
        or not TITLE.fullmatch(first.text.strip())
        or parse_numbering(first.line)
        or names_a_chapter(first.line)
    ):
        return False
    return not CONTENTS_TITLE.fullmatch(first.line) and any(names_a_chapter(one.line) for one in paragraphs)


def _split_chunk(chunk: str, is_unwrapped: bool) -> Iterator[Paragraph]:
    """Yield the headings and ornaments in a chunk of lines, and the text between them.

    Some files have no blank lines, so a heading may stand anywhere except in the middle of a sentence.
    """
    held: list[str] = []
    lines = [line for line in chunk.split("\n") if line.strip()]
    for number, line in enumerate(lines):
        is_short = len(line) < MAX_WRAPPED_LINE_CHARS
        marked = MARKDOWN_HEADING.fullmatch(line.strip()) if is_short and "#" in line else None
        is_mid_sentence = held and UNFINISHED_SENTENCE.search(held[-1].rstrip()[-40:])
        stands_alone = (
            is_short and not is_mid_sentence and _stands_alone(line, lines[number + 1 : number + 2], not held)
        )
        ends_held = is_unwrapped and held and (ends_sentence(held[-1].rstrip(" ,;")) or not is_short)
        if held and (marked or stands_alone or (ends_held and not is_mid_sentence)):
            yield Paragraph("\n".join(held))
            held = []
        if marked:
            yield Paragraph(marked[2], len(marked[1]))
        elif stands_alone:
            yield Paragraph(line.strip())
        else:
            held.append(line)
    if held:
        yield Paragraph("\n".join(held))


def _stands_alone(line: str, below: list[str], is_first: bool) -> bool:
    """Return whether a line is a paragraph of its own, though no blank line may follow it."""
    start = line.lstrip(" _")[:1]
    if start.islower():
        return False
    if ORNAMENT.fullmatch(line):
        return "*" in line and line.count("*") > 2
    line = " ".join(line.split()).strip("_")
    if names_a_chapter(line) or (is_first and CONTENTS_TITLE.fullmatch(line)):
        runs_on = below and regex.match(r"\s*\p{Ll}", below[0]) and len(line) > 50
        return not runs_on
    numbering = parse_numbering(line) if is_first and below else None
    return bool(numbering and not numbering.title and not numbering.word and line[-1] != "," and len(line) < 8)

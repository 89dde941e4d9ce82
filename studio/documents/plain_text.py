"""Reading plain text: its paragraphs, and the lines that are chapter headings."""

from collections.abc import Iterator

import regex

from studio.documents.manuscript import Manuscript, Paragraph, build_manuscript

MAX_HEADING_CHARS = 90
PARAGRAPH_BREAK = regex.compile(r"\n\s*\n|[\f\u2029]")
TITLE = regex.compile(rf"[^\n:]{{1,{MAX_HEADING_CHARS}}}(?<=\w)")  # a first line that may be the book's title
MAX_WRAPPED_LINE_CHARS = 200
LINE_END_AFTER_SENTENCE = regex.compile(r"(?<=[\p{STerm}…][\p{Pf}\p{Pe}\"']*[^\S\n]*)\n")
UNFINISHED_SENTENCE = regex.compile(r"\s\p{Ll}+,?$|,$")
MARKDOWN_HEADING = regex.compile(r"(#{1,6})\s+(.*?)[\s#]*")
NUMBER_WORD = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
NUMBER = rf"(?:\d{{1,4}}|[IVXLC]{{1,8}}|(?i:(?:{NUMBER_WORD})(?:[-\s](?:{NUMBER_WORD}))?))\b"
# After its number comes nothing, a mark and a name, or a capital. "Chapter 3 was hard" is a sentence.
AFTER_NUMBER = r"(?:[.:]?|\s*[.:–—-]\s*\S.*|\s+\p{Lu}.*(?<![.,;]))"
CHAPTER = "chapter|kapitel|chapitre|cap[ií]tulo|capitolo|hoofdstuk|rozdział|глава"
HEADINGS = [  # with their levels
    (regex.compile(rf"(?i:part|book|volume|teil|partie|parte|часть)\s+{NUMBER}{AFTER_NUMBER}"), 1),
    (regex.compile(rf"(?i:{CHAPTER})\s+{NUMBER}{AFTER_NUMBER}"), 2),
    (regex.compile(r"(?i:prologue|epilogue|preface|foreword|afterword|introduction)(?:\s*[:–—-]\s+\p{Lu}.*[^.])?"), 2),
    (regex.compile(r"第[\d〇零一二三四五六七八九十百千]{1,6}[章回話](?:[\s：:].*)?|제\s?\d{1,4}장(?:\s.*)?"), 2),
]


def read_plain_text(text: str) -> Manuscript:
    chunks = PARAGRAPH_BREAK.split(text.strip())
    is_unwrapped = any(len(line) > MAX_WRAPPED_LINE_CHARS for line in text.split("\n"))
    if is_unwrapped and len(chunks) == 1:  # word processors save each paragraph as one line
        chunks = LINE_END_AFTER_SENTENCE.split(text)
    paragraphs = [paragraph for chunk in chunks for paragraph in _split_at_headings(chunk)]
    if any(paragraph.is_chapter for paragraph in paragraphs):
        first = paragraphs[0]
        if not first.level and TITLE.fullmatch(first.text.strip()):
            paragraphs[0] = Paragraph(first.text.strip(), level=1)
    return build_manuscript(paragraphs)


def _split_at_headings(chunk: str) -> Iterator[Paragraph]:
    """Yield the headings in a chunk of lines, and the text between them.

    Some files have no blank lines, so a heading may stand anywhere except in the middle of a sentence.
    """
    lines: list[str] = []
    for line in filter(str.strip, chunk.split("\n")):
        heading = _parse_heading(" ".join(line.split()))
        if not heading or (lines and "#" not in line and UNFINISHED_SENTENCE.search(lines[-1].rstrip())):
            lines.append(line)
            continue
        if lines:
            yield Paragraph("\n".join(lines))
        yield heading
        lines = []
    if lines:
        yield Paragraph("\n".join(lines))


def _parse_heading(line: str) -> Paragraph | None:
    if len(line) > MAX_HEADING_CHARS:
        return None
    if marked := MARKDOWN_HEADING.fullmatch(line):
        return Paragraph(marked[2], len(marked[1]))
    for pattern, level in HEADINGS:
        if pattern.fullmatch(line):
            return Paragraph(line, level, is_chapter=True)
    return None

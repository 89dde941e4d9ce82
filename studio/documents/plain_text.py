"""Plain text: paragraphs, and the lines that head chapters."""

from collections.abc import Iterator

import regex

from studio.documents.manuscript import Manuscript, Part, with_chapters

MAX_HEADING = 90
PARAGRAPH_BREAK = regex.compile(r"\n\s*\n|[\f\u2029]")
TITLE = regex.compile(rf"[^\n:]{{1,{MAX_HEADING}}}(?<=\w)")  # a first line, above chapters
WIDEST_WRAP = 200
CLOSED_LINE_END = regex.compile(r"(?<=[\p{STerm}…][\p{Pf}\p{Pe}\"']*[^\S\n]*)\n")
HASHES = regex.compile(r"(#{1,6})\s+(.*?)[\s#]*")
NUMBER_WORD = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
NUMBER = rf"(?:\d{{1,4}}|[IVXLC]{{1,8}}|(?i:(?:{NUMBER_WORD})(?:[-\s](?:{NUMBER_WORD}))?))\b"
# After its number comes nothing, a mark and a name, or a capital. "Chapter 3 was hard" is a sentence.
NAMED = r"(?:[.:]?|\s*[.:–—-]\s*\S.*|\s+\p{Lu}.*(?<![.,;]))"
CHAPTER = "chapter|kapitel|chapitre|cap[ií]tulo|capitolo|hoofdstuk|rozdział|глава"
HEADINGS = [  # with their levels
    (regex.compile(rf"(?i:part|book|volume|teil|partie|parte|часть)\s+{NUMBER}{NAMED}"), 1),
    (regex.compile(rf"(?i:{CHAPTER})\s+{NUMBER}{NAMED}"), 2),
    (regex.compile(r"(?i:prologue|epilogue|preface|foreword|afterword|introduction)(?:\s*[:–—-]\s+\p{Lu}.*[^.])?"), 2),
    (regex.compile(r"第[\d〇零一二三四五六七八九十百千]{1,6}[章回話](?:[\s：:].*)?|제\s?\d{1,4}장(?:\s.*)?"), 2),
]


def read_plain(text: str) -> Manuscript:
    is_unwrapped = any(len(line) > WIDEST_WRAP for line in text.split("\n"))
    paragraphs = PARAGRAPH_BREAK.split(text.strip())
    if is_unwrapped and len(paragraphs) == 1:  # as word processors save it
        paragraphs = CLOSED_LINE_END.split(text)
    parts = [part for paragraph in paragraphs for part in _parts(paragraph)]
    if any(part.is_chapter for part in parts) and not parts[0].level and TITLE.fullmatch(parts[0].text.strip()):
        parts[0] = Part(parts[0].text.strip(), level=1)
    return with_chapters(parts)


def _parts(paragraph: str) -> Iterator[Part]:
    """Some files have no blank lines, so a heading may stand anywhere but in the middle of a sentence."""
    lines: list[str] = []
    for line in filter(str.strip, paragraph.split("\n")):
        heading = _heading(" ".join(line.split()))
        if heading and not (lines and regex.search(r"\s\p{Ll}+,?$|,$", lines[-1].rstrip()) and "#" not in line):
            yield from [Part("\n".join(lines))] * bool(lines)
            yield heading
            lines = []
        else:
            lines.append(line)
    yield from [Part("\n".join(lines))] * bool(lines)


def _heading(line: str) -> Part | None:
    if len(line) > MAX_HEADING:
        return None
    if marked := HASHES.fullmatch(line):
        return Part(marked[2], len(marked[1]))
    return next((Part(line, level, is_chapter=True) for form, level in HEADINGS if form.fullmatch(line)), None)

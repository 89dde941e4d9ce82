"""Reading a file or a typed text as a manuscript, with the reader that suits its format.

The readers that need a parser of markup are imported when they are used, so that commands start quickly.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import regex

from studio.core.errors import InputError
from studio.core.formatting import replace_surrogates, shorten
from studio.core.text_files import read_text_file
from studio.documents.archive import check_tags
from studio.documents.dialogue import split_off_dialogue
from studio.documents.manuscript import DIALOGUE, Manuscript
from studio.documents.paragraphs import MAX_TEXT_CHARS, check_length
from studio.documents.plain_text import read_plain_text
from studio.documents.plays import split_into_speeches
from studio.documents.speakers import find_doubtful_names, speaker_key, split_into_turns
from studio.documents.subtitles import is_subtitles, read_subtitles
from studio.text.cleanup import compose_unicode

ReadAs = Literal["auto", "prose", "script"]
MAX_FILE_BYTES = 3 * MAX_TEXT_CHARS
MARKDOWN_SUFFIXES = (".md", ".markdown")
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
HTML_SUFFIXES = (".html", ".htm", ".xhtml")
BOOK_SUFFIXES = (".epub", ".pdf", ".docx")
ZIPPED_FOLDER = ".zip"  # a browser uploads an Apple Books folder as "Name.epub.zip"
SUFFIXES = (".txt", *MARKDOWN_SUFFIXES, *HTML_SUFFIXES, *BOOK_SUFFIXES, ZIPPED_FOLDER, *SUBTITLE_SUFFIXES)
UNSUPPORTED_SUFFIXES = ".doc .odt .rtf .pages .mobi .azw .azw3 .fb2 .zip .mp3 .wav .m4a .m4b"
CONTROL_CODES = regex.compile(
    r"\x1b\[[0-9;]*m|[\ufeff\x00-\x08\x0e-\x1f]"
)  # with terminal colours and byte-order marks
LINE_END = regex.compile(r"(?<!\r)\r*+\n|[\r\v\x85\u2028]")


def read_manuscript(path: Path, name: str = "", encoding: str | None = None) -> Manuscript:
    """Read a book, script or subtitle file. `name` is what the user calls it, and gives its suffix."""
    name, suffix = _name_and_suffix(path, name)
    if suffix in UNSUPPORTED_SUFFIXES.split():
        raise InputError(f"{name} cannot be narrated as it is; save it as plain text, EPUB, DOCX, PDF or SRT.")
    if suffix in BOOK_SUFFIXES:
        book = _read_book(path, name, suffix)
        return replace(book, title=book.title or Path(name).stem)
    file = read_text_file(path, MAX_FILE_BYTES, encoding, name)
    manuscript = parse_manuscript(file.text, name)
    return replace(manuscript, cautions=(*file.warnings, *manuscript.cautions))


def read_cover(path: Path, name: str = "") -> bytes | None:
    """Return a book's cover as a JPEG. A book whose cover is missing or damaged can do without one."""
    from studio.documents.covers import read_epub_cover, read_pdf_cover

    name, suffix = _name_and_suffix(path, name)
    if reader := {".epub": read_epub_cover, ".pdf": read_pdf_cover}.get(suffix):
        with suppress(InputError):
            return reader(path, name)
    return None


def _read_book(path: Path, name: str, suffix: str) -> Manuscript:
    from studio.documents.docx import read_docx
    from studio.documents.epub import read_epub
    from studio.documents.pdf import read_pdf

    return {".epub": read_epub, ".pdf": read_pdf, ".docx": read_docx}[suffix](path, name)


def _name_and_suffix(path: Path, name: str) -> tuple[str, str]:
    name = replace_surrogates(name or path.name)
    if name.lower().endswith(f".epub{ZIPPED_FOLDER}"):
        name = name[: -len(ZIPPED_FOLDER)]
    return name, ".epub" if os.path.isdir(path / "META-INF") else Path(name).suffix.lower()


def parse_manuscript(text: str, name: str = "") -> Manuscript:
    """Parse text in the format that the suffix of `name` gives.

    Subtitles are also recognised by their content, since they are often pasted or saved as .txt.
    """
    subject = name or "The text"
    suffix = Path(name).suffix.lower()
    if suffix in HTML_SUFFIXES:
        check_tags(text.count("<"), subject)
    else:
        check_length(len(text), subject)
    text = regex.sub(r"\p{Cs}", "\ufffd", text)  # a browser can send lone surrogates, which UTF-8 cannot hold
    if text.count("\0") > len(text) / 10:  # UTF-16 with no byte-order mark, or not text at all
        raise InputError(f"{subject} is not UTF-8 text; save it as plain text with the UTF-8 encoding.")
    text = LINE_END.sub("\n", compose_unicode(CONTROL_CODES.sub("", text)))

    if suffix in SUBTITLE_SUFFIXES or is_subtitles(text):
        manuscript = read_subtitles(text, subject)
    elif suffix in MARKDOWN_SUFFIXES:
        from studio.documents.markdown import read_markdown

        manuscript = read_markdown(text)
    elif suffix in HTML_SUFFIXES:
        from studio.documents.html import read_html

        manuscript = read_html(text, subject)
    else:
        manuscript = read_plain_text(text)
    return replace(manuscript, title=manuscript.title or Path(name).stem)


def assign_speakers(manuscript: Manuscript, read_as: ReadAs, names: Collection[str]) -> Manuscript:
    """Return the manuscript split into speakers' turns, if it is a play or a script.

    `names` are known to be speakers. If `DIALOGUE` is among them, it gets the quoted speech of a story.
    """
    if read_as != "prose" and manuscript.characters:
        return replace(manuscript, blocks=split_into_speeches(manuscript.blocks, manuscript.characters))
    script = manuscript if read_as == "prose" else _split_script(manuscript, read_as, names)
    dialogue = speaker_key(DIALOGUE)
    if dialogue in map(speaker_key, names) and dialogue not in map(speaker_key, script.speakers()):
        return replace(script, blocks=split_off_dialogue(script.blocks))
    return script


def _split_script(manuscript: Manuscript, read_as: ReadAs, names: Collection[str]) -> Manuscript:
    script = replace(manuscript, blocks=split_into_turns(manuscript.blocks, names, is_script=read_as == "script"))
    if not (doubtful := find_doubtful_names(script.blocks)):
        return script
    warning = (
        f"Words before colons, such as {shorten(doubtful[0], 40)!r}, are read aloud; if they are speakers' names, "
        "have the text read as a script."
    )
    return replace(script, cautions=(*script.cautions, warning))

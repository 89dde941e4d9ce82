"""Reading a file or a typed text as a manuscript, with the reader that suits its format."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

import regex

from studio.core.errors import InputError
from studio.core.formatting import replace_surrogates, shorten
from studio.core.text_files import read_text_file
from studio.documents.epub import read_epub
from studio.documents.manuscript import Manuscript
from studio.documents.markdown import read_markdown
from studio.documents.plain_text import read_plain_text
from studio.documents.speakers import find_doubtful_names, split_into_turns
from studio.documents.subtitles import is_subtitles, read_subtitles
from studio.text.cleanup import compose_unicode

ReadAs = Literal["auto", "prose", "script"]
MAX_TEXT_CHARS = 5_000_000  # about a hundred hours of speech
MAX_FILE_BYTES = 3 * MAX_TEXT_CHARS
MARKDOWN_SUFFIXES = (".md", ".markdown")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
SUFFIXES = (".txt", *MARKDOWN_SUFFIXES, ".epub", *SUBTITLE_SUFFIXES)
UNSUPPORTED_SUFFIXES = (
    ".pdf .doc .docx .odt .rtf .pages .mobi .azw .azw3 .fb2 .html .htm .ass .ssa .zip .mp3 .wav .m4a .m4b"
)
CONTROL_CODES = regex.compile(
    r"\x1b\[[0-9;]*m|[\ufeff\x00-\x08\x0e-\x1f]"
)  # with terminal colours and byte-order marks
LINE_END = regex.compile(r"(?<!\r)\r*+\n|[\r\v\x85\u2028]")


def read_manuscript(path: Path, name: str = "", encoding: str | None = None) -> Manuscript:
    """Read a text, Markdown, EPUB or subtitle file. `name` is what the user calls it, and gives its suffix."""
    name = replace_surrogates(name or path.name)
    if (suffix := Path(name).suffix.lower()) in UNSUPPORTED_SUFFIXES.split():
        raise InputError(f"{name} cannot be narrated as it is; save it as plain text, Markdown, EPUB, SRT or VTT.")
    if suffix != ".epub":
        file = read_text_file(path, MAX_FILE_BYTES, encoding, name)
        manuscript = parse_manuscript(file.text, name)
        return replace(manuscript, cautions=(*file.warnings, *manuscript.cautions))
    book = read_epub(path, name)
    _check_length(sum(len(block.text) for block in book.blocks), name)
    return replace(book, title=book.title or Path(name).stem)


def parse_manuscript(text: str, name: str = "") -> Manuscript:
    """Parse text in the format that the suffix of `name` gives.

    Subtitles are also recognised by their content, since they are often pasted or saved as .txt.
    """
    subject = name or "The text"
    _check_length(len(text), subject)
    text = regex.sub(r"\p{Cs}", "\ufffd", text)  # a browser can send lone surrogates, which UTF-8 cannot hold
    if text.count("\0") > len(text) / 10:  # UTF-16 with no byte-order mark, or not text at all
        raise InputError(f"{subject} is not UTF-8 text; save it as plain text with the UTF-8 encoding.")
    text = LINE_END.sub("\n", compose_unicode(CONTROL_CODES.sub("", text)))

    suffix = Path(name).suffix.lower()
    if suffix in SUBTITLE_SUFFIXES or is_subtitles(text):
        manuscript = read_subtitles(text, subject)
    elif suffix in MARKDOWN_SUFFIXES:
        manuscript = read_markdown(text)
    else:
        manuscript = read_plain_text(text)
    return replace(manuscript, title=manuscript.title or Path(name).stem)


def assign_speakers(manuscript: Manuscript, read_as: ReadAs, names: Collection[str]) -> Manuscript:
    """Return the manuscript split into speakers' turns, if it is a script. `names` are known to be speakers."""
    if read_as == "prose":
        return manuscript
    script = replace(manuscript, blocks=split_into_turns(manuscript.blocks, names, is_script=read_as == "script"))
    if not (doubtful := find_doubtful_names(script.blocks)):
        return script
    warning = (
        f"Words before colons, such as {shorten(doubtful[0], 40)!r}, are read aloud; if they are speakers' names, "
        "have the text read as a script."
    )
    return replace(script, cautions=(*script.cautions, warning))


def _check_length(characters: int, name: str) -> None:
    if characters > MAX_TEXT_CHARS:
        raise InputError(f"{name} is over the limit of {MAX_TEXT_CHARS:,} characters; narrate it in parts.")

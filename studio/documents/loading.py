"""From a file, or a text that was typed, to a manuscript."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Literal

import regex

from studio.core.errors import InputError
from studio.core.files import read_text
from studio.core.formatting import replace_surrogates, shorten
from studio.documents.epub import read_epub
from studio.documents.html import read_markdown
from studio.documents.manuscript import Manuscript
from studio.documents.plain_text import read_plain
from studio.documents.speakers import doubtful_names, with_speakers
from studio.documents.subtitles import is_subtitles, read_subtitles
from studio.text.cleanup import compose_unicode

ReadAs = Literal["auto", "prose", "script"]
MAX_TEXT_CHARS = 5_000_000  # characters: about a hundred hours
MAX_FILE = 3 * MAX_TEXT_CHARS
MARKDOWN, SUBTITLES, EPUB = (".md", ".markdown"), (".srt", ".vtt"), ".epub"
SUFFIXES = (".txt", *MARKDOWN, EPUB, *SUBTITLES)
NOT_READ = ".pdf .doc .docx .odt .rtf .pages .mobi .azw .azw3 .fb2 .html .htm .ass .ssa .zip .mp3 .wav .m4a .m4b"
STRAY = regex.compile(r"\x1b\[[0-9;]*m|[\ufeff\x00-\x08\x0e-\x1f]")  # colours and controls
LINE_END = regex.compile(r"(?<!\r)\r*+\n|[\r\v\x85\u2028]")


def read_manuscript(path: Path, name: str = "") -> Manuscript:
    """`name` is what the user calls the file, and its suffix tells the format."""
    name = replace_surrogates(name or path.name)
    if (suffix := Path(name).suffix.lower()) in NOT_READ.split():
        raise InputError(f"{name} cannot be narrated as it is; save it as plain text, Markdown, EPUB, SRT or VTT.")
    if suffix != EPUB:
        return parse_manuscript(read_text(path, MAX_FILE), name)
    book = read_epub(path, name)
    _check_length(sum(len(block.text) for block in book.blocks), name)
    return replace(book, title=book.title or Path(name).stem)


def parse_manuscript(text: str, name: str = "") -> Manuscript:
    """Subtitles are known by their content too, since they are often pasted, or saved as .txt."""
    _check_length(len(text), called := name or "The text")
    text = regex.sub(r"\p{Cs}", "\ufffd", text)  # a browser can send half a character, which no file can hold
    if text.count("\0") > len(text) / 10:  # UTF-16 with no mark, or not text at all
        raise InputError(f"{called} is not UTF-8 text; save it as plain text with the UTF-8 encoding.")
    text = LINE_END.sub("\n", compose_unicode(STRAY.sub("", text)))
    suffix = Path(name).suffix.lower()
    if suffix in SUBTITLES or is_subtitles(text):
        read = read_subtitles(text, called)
    else:
        read = read_markdown(text) if suffix in MARKDOWN else read_plain(text)
    return replace(read, title=read.title or Path(name).stem)


def assign_speakers(manuscript: Manuscript, read_as: ReadAs, names: Collection[str]) -> Manuscript:
    """With its speakers told apart, if it is a script. `names` are known to be speakers."""
    if read_as == "prose":
        return manuscript
    cast = replace(manuscript, blocks=with_speakers(manuscript.blocks, names, is_script=read_as == "script"))
    if not (doubtful := doubtful_names(cast.blocks)):
        return cast
    caution = (
        f"Words before colons, such as {shorten(doubtful[0], 40)!r}, are read aloud; if they are speakers' names, "
        "have the text read as a script."
    )
    return replace(cast, cautions=(*cast.cautions, caution))


def _check_length(characters: int, name: str) -> None:
    if characters > MAX_TEXT_CHARS:
        raise InputError(f"{name} is over the limit of {MAX_TEXT_CHARS:,} characters; narrate it in parts.")

"""Tidying the title, author, year and language that a file states."""

from contextlib import suppress

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.documents.manuscript import Manuscript
from studio.text.languages import language_code

MAX_DETAIL_CHARS = 500
YEAR = regex.compile(r"(?<![#\d])[12]\d{3}")
PLACEHOLDER = regex.compile(
    r"(?i)unknown|untitled(?: document)?|none|microsoft word - .*|.*\.(?:docx?|odt|rtf|indd|dvi|pdf)"
)


def build_details(title: str, author: str, date: str = "", language: str = "") -> Manuscript:
    """Return a manuscript that has these details and no text yet."""
    year = YEAR.search(date)
    return Manuscript((), _tidy(title), _tidy(author), year=year[0] if year else "", language=_code_of(language))


def _tidy(detail: str) -> str:
    """Return the detail on one line, or nothing if a program filled it in."""
    line = shorten(" ".join(regex.sub(r"[\p{Cc}\p{Cs}]", " ", detail).split()), MAX_DETAIL_CHARS)
    return "" if PLACEHOLDER.fullmatch(line) else line


def _code_of(language: str) -> str:
    with suppress(InputError):
        code = language_code(language.strip()[:40] or None)
        return code if code and code != "und" else ""
    return ""

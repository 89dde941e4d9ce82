"""The user's pronunciation dictionary, which has one `word = how to say it` on each line."""

import unicodedata

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.text.cleanup import tidy_text
from studio.text.passages import CJK, SOUTH_EAST_ASIAN

MAX_ENTRIES = 5000
SEPARATORS = [regex.compile(form) for form in (r"=>|->|→|=|＝", r"\t+", r"[:：;,]")]  # in order of preference
IN_A_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{CJK}{SOUTH_EAST_ASIAN}\p{{Hangul}}]]"


class Pronunciations:
    """Replaces words in a text with the spellings that the user gave for them.

    Whole words match in any case, except that an entry in capitals, such as US, matches only capitals.
    """

    def __init__(self, listing: str = "") -> None:
        self._exact: dict[str, str] = {}
        self._any_case: dict[str, str] = {}
        for number, line in enumerate(listing.splitlines(), 1):
            if tidy_text(line).strip(",;") and not regex.match(r"#(\s|$)", tidy_text(line)):
                self._add_entry(line, number)
        forms = [(word, "") for word in self._exact] + [(word, "i") for word in self._any_case]
        forms.sort(key=lambda form: -len(form[0]))  # so that "New York" is tried before "New"
        words = "|".join(f"(?{flags}:{_word_pattern(word)})" for word, flags in forms)
        edge = rf"(?:(?<!{IN_A_WORD})|(?!{IN_A_WORD}))"
        self._words = regex.compile(rf"{edge}(?:{words}){edge}", regex.V1) if forms else None

    def apply(self, text: str) -> str:
        return self._words.sub(self._replacement, unicodedata.normalize("NFC", text)) if self._words else text

    def _replacement(self, found: regex.Match[str]) -> str:
        word = _normalize(found[0])
        return self._exact.get(word) or self._any_case.get(word.casefold(), found[0])

    def _add_entry(self, line: str, number: int) -> None:
        word, spoken = (_normalize(side).strip('"') for side in _split_entry(line.strip().lstrip(",;")))
        where = f"Line {number} of the pronunciations ({shorten(line, 40)!r})"
        if not (word and spoken):
            raise InputError(f"{where} cannot be read; write it like: Siobhan = Shivawn.")
        entries, word = (self._exact, word) if word.isupper() else (self._any_case, word.casefold())
        if entries.setdefault(word, spoken) != spoken:
            raise InputError(f"{where} gives a word a second pronunciation; keep one.")
        if len(self._exact) + len(self._any_case) > MAX_ENTRIES:
            raise InputError(f"There are over {MAX_ENTRIES:,} pronunciations; keep those that this text needs.")


def _split_entry(line: str) -> tuple[str, str]:
    """Split a line into the word and its pronunciation, dropping any further columns of a spreadsheet's row.

    A comma before a space or between digits is part of the pronunciation, and does not end a column.
    """
    if not (separator := next(filter(None, (form.search(line) for form in SEPARATORS)), None)):
        return line, ""
    spoken = line[separator.end() :]
    if (mark := separator[0][0]) in "\t,;":
        spoken = regex.split(rf'"[^"]*"(*SKIP)(*FAIL)|\d,\d(*SKIP)(*FAIL)|{mark}(?! )', spoken, 1)[0]
    return line[: separator.start()], spoken


def _normalize(text: str) -> str:
    return " ".join(tidy_text(text).split())


def _word_pattern(word: str) -> str:
    return r"\s+".join(regex.escape(part).replace("'", "['’]") for part in word.split())

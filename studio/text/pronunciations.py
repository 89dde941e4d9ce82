"""A narrator's own list of how names and odd words are said: one `word = how to say it` a line."""

import unicodedata

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.text.cleanup import tidy_text
from studio.text.passages import CJK, SOUTH_EAST_ASIAN

MAX_ENTRIES = 5000
SEPARATORS = [regex.compile(form) for form in (r"=>|->|→|=|＝", r"\t+", r"[:：;,]")]  # the surest first
IN_A_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{CJK}{SOUTH_EAST_ASIAN}\p{{Hangul}}]]"


class Pronunciations:
    """Whole words match in any case, except that an entry in capitals, such as US, matches only capitals."""

    def __init__(self, listing: str = "") -> None:
        self._exact: dict[str, str] = {}
        self._any_case: dict[str, str] = {}
        for number, line in enumerate(listing.splitlines(), 1):
            if tidy_text(line).strip(",;") and not regex.match(r"#(\s|$)", tidy_text(line)):
                self._add(line, number)
        forms = [(word, "") for word in self._exact] + [(word, "i") for word in self._any_case]
        words = "|".join(f"(?{case}:{_pattern(word)})" for word, case in sorted(forms, key=lambda one: -len(one[0])))
        edge = rf"(?:(?<!{IN_A_WORD})|(?!{IN_A_WORD}))"
        self._words = regex.compile(rf"{edge}(?:{words}){edge}", regex.V1) if forms else None

    def applied(self, text: str) -> str:
        return self._words.sub(self._said, unicodedata.normalize("NFC", text)) if self._words else text

    def _said(self, found: regex.Match[str]) -> str:
        word = _plain(found[0])
        return self._exact.get(word) or self._any_case.get(word.casefold(), found[0])

    def _add(self, line: str, number: int) -> None:
        word, said = (_plain(side).strip('"') for side in _sides(line.strip().lstrip(",;")))
        where = f"Line {number} of the pronunciations ({shorten(line, 40)!r})"
        if not (word and said):
            raise InputError(f"{where} cannot be read; write it like: Siobhan = Shivawn.")
        entries, word = (self._exact, word) if word.isupper() else (self._any_case, word.casefold())
        if entries.setdefault(word, said) != said:
            raise InputError(f"{where} gives a word a second pronunciation; keep one.")
        if len(self._exact) + len(self._any_case) > MAX_ENTRIES:
            raise InputError(f"There are over {MAX_ENTRIES:,} pronunciations; keep those that this text needs.")


def _sides(line: str) -> tuple[str, str]:
    """A spreadsheet's row may go on to further columns. A comma that was typed has a space after it, or digits."""
    if not (separator := next(filter(None, (form.search(line) for form in SEPARATORS)), None)):
        return line, ""
    said = line[separator.end() :]
    if (mark := separator[0][0]) in "\t,;":
        said = regex.split(rf'"[^"]*"(*SKIP)(*FAIL)|\d,\d(*SKIP)(*FAIL)|{mark}(?! )', said, 1)[0]
    return line[: separator.start()], said


def _plain(text: str) -> str:
    return " ".join(tidy_text(text).split())


def _pattern(word: str) -> str:
    return r"\s+".join(regex.escape(part).replace("'", "['’]") for part in word.split())

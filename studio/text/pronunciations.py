"""The user's pronunciation dictionary, which has one `word = how to say it` on each line."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.text.cleanup import tidy_text
from studio.text.passages import CJK, SOUTH_EAST_ASIAN

MAX_ENTRIES = 5000
SEPARATORS = [regex.compile(form) for form in (r"=>|->|→|=|＝", r"\t+", r"[:：;,]")]  # in order of preference
IN_A_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{CJK}{SOUTH_EAST_ASIAN}\p{{Hangul}}]]"
WORD_EDGE = rf"(?:(?<!{IN_A_WORD})|(?!{IN_A_WORD}))"
WORD_HEADER = regex.compile(r"(?i)words?|terms?|names?|written|text|spelling|original|grapheme|wort|mot|palabra")
SPOKEN_HEADER = regex.compile(
    r"(?i)pronunciations?|pronounced(?: as)?|say(?: it)?(?: as| like)?|how to say it|spoken(?: as)?|sounds like"
    r"|respelling|phonetic(?: spelling)?|replacement|alias|aussprache|prononciation|pronunciación"
)
NO_ENTRY = regex.compile(r"#(\s|$)|sep=.?$")  # a comment, or the line in which Excel names its separator
MAX_ENTRIES_CHECKED = 300  # against the text, for swapped columns


class Pronunciations:
    """Replaces words in a text with the spellings that the user gave for them.

    Whole words match in any case, except that an entry in capitals, such as US, matches only capitals. A spreadsheet's
    header row says which column is which.
    """

    def __init__(self, listing: str = "") -> None:
        self._exact: dict[str, str] = {}
        self._any_case: dict[str, str] = {}
        for where, word, spoken in _read_entries(listing):
            self._add_entry(where, word, spoken)
        forms = [(word, "") for word in self._exact] + [(word, "i") for word in self._any_case]
        forms.sort(key=lambda form: -len(form[0]))  # so that "New York" is tried before "New"
        words = "|".join(f"(?{flags}:{_word_pattern(word)})" for word, flags in forms)
        self._words = regex.compile(rf"{WORD_EDGE}(?:{words}){WORD_EDGE}", regex.V1) if forms else None

    def apply(self, text: str) -> str:
        return self._words.sub(self._replacement, unicodedata.normalize("NFC", text)) if self._words else text

    def warnings(self, texts: Iterable[str]) -> list[str]:
        """Warn if the text has the pronunciations rather than the words, as it does when the columns are swapped."""
        entries = [*self._exact.items(), *self._any_case.items()][:MAX_ENTRIES_CHECKED]
        text = _normalize(" ".join(texts)).casefold() if entries else ""
        found = [(word, spoken, _has_phrase(text, word), _has_phrase(text, spoken)) for word, spoken in entries]
        swapped = [(word, spoken) for word, spoken, has_word, has_spoken in found if has_spoken and not has_word]
        if len(swapped) <= sum(has_word for _, _, has_word, _ in found):
            return []
        word, spoken = (shorten(side, 40) for side in swapped[0])
        return [
            f"The pronunciations' columns seem to be swapped, since the text has {spoken!r} and not {word!r}; "
            "put each word first, and then how to say it."
        ]

    def _replacement(self, found: regex.Match[str]) -> str:
        word = _normalize(found[0])
        return self._exact.get(word) or self._any_case.get(word.casefold(), found[0])

    def _add_entry(self, where: str, word: str, spoken: str) -> None:
        if not (word and spoken):
            raise InputError(f"{where} cannot be read; write it like: Siobhan = Shivawn.")
        entries, word = (self._exact, word) if word.isupper() else (self._any_case, word.casefold())
        if entries.setdefault(word, spoken) != spoken:
            raise InputError(f"{where} gives a word a second pronunciation; keep one.")
        if len(self._exact) + len(self._any_case) > MAX_ENTRIES:
            raise InputError(f"There are over {MAX_ENTRIES:,} pronunciations; keep those that this text needs.")


def _read_entries(listing: str) -> Iterator[tuple[str, str, str]]:
    """Yield each entry as its place for a message, its word and its pronunciation."""
    is_first, is_swapped = True, False
    for number, line in enumerate(listing.splitlines(), 1):
        if not tidy_text(line).strip(",;") or NO_ENTRY.match(tidy_text(line)):
            continue
        left, right = (_normalize(side).strip('"') for side in _split_entry(line.strip().lstrip(",;")))
        if is_first and SPOKEN_HEADER.fullmatch(left) and WORD_HEADER.fullmatch(right):
            is_swapped = True
        elif not (is_first and WORD_HEADER.fullmatch(left) and SPOKEN_HEADER.fullmatch(right)):
            where = f"Line {number} of the pronunciations ({shorten(line, 40)!r})"
            yield (where, right, left) if is_swapped else (where, left, right)
        is_first = False


def _has_phrase(folded_text: str, phrase: str) -> bool:
    folded = phrase.casefold()
    whole_words = rf"{WORD_EDGE}{regex.escape(folded)}{WORD_EDGE}"
    return folded in folded_text and bool(regex.search(whole_words, folded_text, regex.V1))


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

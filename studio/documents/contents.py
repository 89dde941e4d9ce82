"""Finding the contents lists of a book, so that they are not read and open no chapters."""

from collections.abc import Hashable, Iterator, Sequence

import regex

from studio.documents.numbering import MAX_HEADING_CHARS, parse_numbering
from studio.documents.paragraphs import Paragraph, is_prose
from studio.documents.vocabulary import CHAPTER, CONTENTS_TITLE

MIN_ENTRIES = 2
MIN_UNTITLED_ENTRIES = 3
MAX_SUMMARY_CHARS = 800  # some lists give a summary of each chapter
MAX_LIST_CHARS = 20_000  # of a list that is one paragraph
PAGE_NUMBER = regex.compile(
    r"(?r)(?:\.\s?\.[\s.]{0,3}|…\s?|\s\s|\t|\| ?|(?<=[\p{L}.,)!?’”]) )(?:\d{1,4}|[ivxl]{1,6})[.\s|]{0,2}$"
)


def mark_contents(paragraphs: Sequence[Paragraph]) -> None:
    """Mark each contents list as matter, whether or not it has a heading."""
    finder = ContentsFinder(paragraphs)
    start = 0
    while start < len(paragraphs):
        first = paragraphs[start]
        has_heading = len(first.text) < MAX_HEADING_CHARS and bool(CONTENTS_TITLE.fullmatch(first.line))
        end, is_list = finder.scan_titled(start) if has_heading else finder.scan_untitled(start)
        for paragraph in paragraphs[start:end] if is_list else ():
            paragraph.matter = paragraph.matter or (first.line.rstrip(".:") if has_heading else "Contents")
        start = max(end, start + 1)


class ContentsFinder:
    """Tells a list's entries from real headings: an entry has a page number, is a link, or comes again further on."""

    def __init__(self, paragraphs: Sequence[Paragraph]) -> None:
        self._paragraphs = paragraphs
        self._last_index: dict[Hashable, int] = {}  # for each number and title that a heading may have
        for index, paragraph in enumerate(paragraphs):
            if len(paragraph.text) <= 2 * MAX_HEADING_CHARS and not paragraph.matter:
                self._last_index |= dict.fromkeys(_keys_of(paragraph.text), index)

    def scan_titled(self, start: int) -> tuple[int, bool]:
        """Return where the list under the heading at `start` ends, and whether it is a contents list at all."""
        end = start + 1
        while end < len(self._paragraphs) and self._continues_list(start, end):
            end += 1
        end = self._without_headings(start + 1, end)
        return end, sum(self._count_entries(index) for index in range(start + 1, end)) >= MIN_ENTRIES

    def scan_untitled(self, start: int) -> tuple[int, bool]:
        """Return where a run of lines that name later headings ends, and whether it is long enough to be a list."""
        end = start
        while end < len(self._paragraphs) and self._is_untitled_entry(end):
            end += 1
        if end == start:
            return start, False
        kept = self._without_headings(start, end)
        lines = [line for one in self._paragraphs[start:kept] for line in _lines_of(one.text)]
        numberings = [numbering for line in lines if (numbering := parse_numbering(line))]
        chapters = sum(numbering.level == CHAPTER for numbering in numberings)
        is_list = chapters >= MIN_ENTRIES or len({one.number for one in numberings}) >= MIN_UNTITLED_ENTRIES
        is_list |= sum(one.is_link for one in self._paragraphs[start:kept]) >= MIN_UNTITLED_ENTRIES
        return (kept, True) if is_list else (end, False)

    def _continues_list(self, start: int, index: int) -> bool:
        paragraph = self._paragraphs[index]
        if paragraph.matter or paragraph.chapter or CONTENTS_TITLE.fullmatch(paragraph.line[:MAX_HEADING_CHARS]):
            return False
        is_entry = 2 * self._count_entries(index) >= len(_lines_of(paragraph.text))
        if paragraph.level or (paragraph.is_set_apart and index > start + 1):
            below = range(index + 1, min(index + 4, len(self._paragraphs)))
            return is_entry and all(self._count_entries(later) or self._is_summary(later) for later in below)
        return is_entry or not (is_prose(paragraph) or paragraph.is_verse) or self._is_summary(index)

    def _is_summary(self, index: int) -> bool:
        """Return whether a paragraph stands between two numbered entries, and so describes the first."""
        if not 0 < index < len(self._paragraphs) - 1 or len(self._paragraphs[index].text) > MAX_SUMMARY_CHARS:
            return False
        above, below = (parse_numbering(self._paragraphs[index + step].line) for step in (-1, 1))
        if not above or above.title or not self._recurs(self._paragraphs[index - 1].line, index):
            return False
        return bool(below) or not any(map(is_prose, self._paragraphs[index + 1 : index + 2]))

    def _is_untitled_entry(self, index: int) -> bool:
        paragraph = self._paragraphs[index]
        if paragraph.is_link or paragraph.matter or paragraph.chapter:
            return paragraph.is_link and not (paragraph.matter or paragraph.chapter or paragraph.level)
        lines = _lines_of(paragraph.text) if paragraph.text.lstrip(" _")[:1].isalnum() else []
        if not lines or not (first := parse_numbering(lines[0])):
            return False
        if first.level:
            return self._recurs(lines[0], index)
        # The numbers of any list may come again, so its titles must too.
        titles = [numbering.title for line in lines if (numbering := parse_numbering(line))]
        return 2 * sum(self._recurs(title, index) for title in titles if title) > len(lines)

    def _count_entries(self, index: int) -> int:
        paragraph = self._paragraphs[index]
        lines = _lines_of(paragraph.text)
        if paragraph.is_link:
            return len(lines)
        has_page = [bool(PAGE_NUMBER.search(line[-30:])) for line in paragraph.text.split("\n")]
        if lines and has_page[-1] and not parse_numbering(lines[-1]) and len(paragraph.text) < MAX_SUMMARY_CHARS:
            return len(lines)  # one entry, on several lines
        if len(lines) == 1 and (numbering := parse_numbering(lines[0])) and not numbering.title:
            return self._recurs(lines[0], index)
        return max(sum(has_page), sum(self._recurs(line, index) for line in lines))

    def _recurs(self, line: str, index: int) -> bool:
        return any(self._last_index.get(key, -1) > index for key in _keys_of(line))

    def _without_headings(self, start: int, end: int) -> int:
        """Move a list's end back to before the headings of the text that follows it."""
        if end == len(self._paragraphs) or self._paragraphs[end].matter or self._paragraphs[end].chapter:
            return end
        listed: set[Hashable] = set()
        first_unsure = max(start, end - 5)
        for index in range(start, end):
            paragraph = self._paragraphs[index]
            keys = [key for line in _lines_of(paragraph.text) for key in _keys_of(line)]
            is_repeat = listed.intersection(keys) and not any(isinstance(key, int) and key > 1 for key in keys)
            if index >= first_unsure and is_repeat and not paragraph.is_link and paragraph.text.count("\n") < 2:
                return index
            listed.update(keys)
        while end > start and not self._count_entries(end - 1) and not self._is_summary(end - 1):
            end -= 1
        return end


def _lines_of(text: str) -> list[str]:
    if len(text) > MAX_LIST_CHARS:
        return [text[:MAX_LIST_CHARS]]
    return [" ".join(line.replace("_", "").replace(" | ", " ").split()) for line in text.split("\n") if line.strip()]


def _keys_of(text: str) -> Iterator[Hashable]:
    """Yield the number and the title by which an entry and its heading are matched."""
    if len(text) > 2 * MAX_HEADING_CHARS:
        return
    first, *rest = _lines_of(text) or [""]
    if numbering := parse_numbering(first):
        yield numbering.number
        first = numbering.title
    if title := "".join(filter(str.isalpha, " ".join([first, *rest]).lower())):
        yield title

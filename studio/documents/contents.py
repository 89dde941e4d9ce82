"""Finding the contents lists of a book, so that they are not read and open no chapters."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate

import regex

from studio.documents.numbering import MAX_HEADING_CHARS, parse_numbering
from studio.documents.paragraphs import Paragraph, is_prose
from studio.documents.vocabulary import CHAPTER, CONTENTS_TITLE

MIN_ENTRIES = 2
MIN_UNTITLED_ENTRIES = 3
FRONT_SHARE, MIN_FRONT_CHARS = 0.05, 1000  # the part of a book in which a numbered list may be its contents
MAX_SUMMARY_CHARS = 800  # some lists give a summary of each chapter
MAX_LIST_CHARS = 20_000  # of a list that is one paragraph
MAX_OPENING_HEADINGS = 5  # above the first text of a book
PAGE_NUMBER = regex.compile(r"(?r)(?:\.\.|…|[\p{L}\d.,)!?’”_|] )(?:\d{1,4}|[ivxl]{1,6})[.\s|]{0,2}$(?<!\p{Ll} \d+\.)")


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
        if is_list and first.chapter and not CONTENTS_TITLE.fullmatch(first.chapter) and end < len(paragraphs):
            # A volume that begins with its own contents opens after them.
            paragraphs[end].chapter = paragraphs[end].chapter or first.chapter
        start = max(end, start + 1)


class ContentsFinder:
    """Tells a list's entries from real headings: an entry has a page number, is a link, or comes again further on."""

    def __init__(self, paragraphs: Sequence[Paragraph]) -> None:
        self._paragraphs = paragraphs
        self._offsets = [0, *accumulate(len(paragraph.text) for paragraph in paragraphs)]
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
        chapters = {numbering.number for numbering in numberings if numbering.level == CHAPTER}
        is_at_front = self._offsets[start] <= max(FRONT_SHARE * self._offsets[-1], MIN_FRONT_CHARS)
        is_list = (
            any(number + 1 in chapters for number in chapters)
            or (is_at_front and len({numbering.number for numbering in numberings}) >= MIN_UNTITLED_ENTRIES)
            or sum(paragraph.is_link for paragraph in self._paragraphs[start:kept]) >= MIN_UNTITLED_ENTRIES
        )
        return (kept, True) if is_list else (end, False)

    def _continues_list(self, start: int, index: int) -> bool:
        paragraph = self._paragraphs[index]
        if paragraph.matter or paragraph.chapter or CONTENTS_TITLE.fullmatch(paragraph.line[:MAX_HEADING_CHARS]):
            return False
        if paragraph.is_link or _has_page_number(paragraph):
            return True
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
            return self._recurs(lines[0], index) or _has_page_number(paragraph)
        if len(lines) == 1 and is_prose(paragraph):
            return False
        # The numbers of any list may come again, so its titles must too.
        titles = [numbering.title for line in lines if (numbering := parse_numbering(line))]
        return 2 * sum(self._recurs(title, index) for title in titles if title) > len(lines)

    def _count_entries(self, index: int) -> int:
        paragraph = self._paragraphs[index]
        lines = _lines_of(paragraph.text)
        if paragraph.is_link:
            return len(lines)
        if _has_page_number(paragraph) and len(paragraph.text) < MAX_SUMMARY_CHARS:
            return len(lines)  # it may be one entry, on several lines
        return sum(_ends_in_page_number(line) or self._recurs(line, index) for line in lines)

    def _recurs(self, line: str, index: int) -> bool:
        return any(self._last_index.get(key, -1) > index for key in _keys_of(line))

    def _without_headings(self, start: int, end: int) -> int:
        """Move a list's end back to before the headings of the text that follows it."""
        listed: set[Hashable] = set()
        for index in range(start, end):
            paragraph = self._paragraphs[index]
            keys = [key for line in _lines_of(paragraph.text) for key in _keys_of(line)]
            may_be_heading = not (paragraph.is_link or _has_page_number(paragraph) or paragraph.text.count("\n") > 1)
            if may_be_heading and listed.intersection(keys):
                # In a book of several parts, "Chapter 1" comes again both within the list and after its heading.
                is_last_of_kind = self._last_index.get(keys[-1], index) == index
                is_first_chapter = index >= end - MAX_OPENING_HEADINGS and keys[0] == 1
                if is_last_of_kind or is_first_chapter:
                    end = index
                    break
            listed.update(keys)
        while end > start and not self._count_entries(end - 1) and not self._is_summary(end - 1):
            end -= 1
        return end


def _has_page_number(paragraph: Paragraph) -> bool:
    return _ends_in_page_number(" ".join(paragraph.text.rpartition("\n")[2].split()))


def _ends_in_page_number(line: str) -> bool:
    """Return whether a line ends in a number other than its own, which "Chapter 3" does not."""
    numbering = parse_numbering(line)
    return bool(PAGE_NUMBER.search(line[-30:])) and not (numbering and not numbering.title)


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

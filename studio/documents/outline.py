"""Choosing the chapters among the entries of a book's own table of contents."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import regex

from studio.documents.numbering import parse_numbering, stated_level
from studio.documents.paragraphs import OutlineEntry, Paragraph
from studio.documents.vocabulary import CHAPTER, PART

MAX_PREAMBLE_CHARS = 300  # an entry with less text before its first child may be there only to group its children
WHOLE_BOOK_SHARE = 0.8
CHAPTER_LABEL = regex.compile(r"\d{1,3}\.? |(?i:appendix) \p{Lu}\b")
SECTION_LABEL = regex.compile(r"\w{1,3}\.\d")


@dataclass(frozen=True)
class PlacedEntry:
    """An entry of the outline, with the paragraph that it leads to."""

    title: str
    depth: int
    paragraph: Paragraph
    offset: int  # the characters before that paragraph

    @property
    def level(self) -> int:
        """The level that the entry or its heading states, as "Part Two" and "3. The Quay" do."""
        names = (self.title, self.paragraph.line)
        return max(map(stated_level, names)) or (CHAPTER if any(map(CHAPTER_LABEL.match, names)) else 0)


def apply_outline(paragraphs: Sequence[Paragraph], outline: Sequence[OutlineEntry]) -> bool:
    """Open a chapter at each entry of the outline that is one, and return whether the outline was of any use."""
    index_of = {anchor: index for index, paragraph in enumerate(paragraphs) for anchor in paragraph.anchors}
    offsets = [0, *accumulate(len(paragraph.text) for paragraph in paragraphs)]
    entries = [
        PlacedEntry(entry.title, entry.depth, paragraphs[index], offsets[index])
        for entry in outline
        if entry.title and (index := index_of.get(entry.anchor)) is not None
    ]
    chapters = list(_chapters_among(entries, _find_groups(entries, offsets[-1])))
    if len({entry.offset for entry in chapters}) < 2:
        return False
    for entry in chapters:
        entry.paragraph.chapter = entry.title
    return True


def _chapters_among(entries: Sequence[PlacedEntry], groups: set[int]) -> Iterator[PlacedEntry]:
    """Yield the top entries and those that a part groups, at any depth, but not the sections of a chapter."""
    ancestors: list[tuple[int, bool]] = []  # the depth of each, and whether its children are chapters
    for index, entry in enumerate(entries):
        while ancestors and ancestors[-1][0] >= entry.depth:
            ancestors.pop()
        is_chapter = not ancestors or ancestors[-1][1] or stated_level(entry.title) == CHAPTER
        if is_chapter:
            yield entry
        ancestors.append((entry.depth, is_chapter and index in groups))


def _find_groups(entries: Sequence[PlacedEntry], length: int) -> set[int]:
    """Return the indices of the entries whose children are chapters: parts, authors, or the whole book."""
    top_offsets = [*sorted(entry.offset for entry in entries if entry.depth == 0), length + 1]
    groups, likely = set(), []
    votes = Counter[int]()  # at each depth, for parents being groups rather than chapters
    for index, (entry, child) in enumerate(pairwise(entries)):
        if child.depth <= entry.depth:
            continue
        extent = top_offsets[bisect(top_offsets, entry.offset)] - entry.offset
        is_whole_book = entry.depth == 0 and extent > WHOLE_BOOK_SHARE * length
        if entry.level == PART or (is_whole_book and entry.level != CHAPTER):
            groups.add(index)
        elif entry.level != CHAPTER and child.offset - entry.offset < MAX_PREAMBLE_CHARS and not _is_section(child):
            likely.append(index)
            votes[entry.depth] += 1
        else:
            votes[entry.depth] -= 1
    return groups | {index for index in likely if votes[entries[index].depth] > 0}


def _is_section(entry: PlacedEntry) -> bool:
    numbering = parse_numbering(entry.title)
    is_bare_number = numbering and not numbering.word and not numbering.title
    return bool(is_bare_number or SECTION_LABEL.match(entry.title) or SECTION_LABEL.match(entry.paragraph.text))

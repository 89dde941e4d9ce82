"""Finding a book's headings, and choosing those that open its chapters.

The file's outline is trusted first, then the headings that it marks, and last the wording and layout of its lines.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import median_low

import regex

from studio.documents.numbering import MAX_HEADING_CHARS, Numbering, parse_numbering
from studio.documents.paragraphs import MIN_WIDE_GAP, OutlineEntry, Paragraph, ends_sentence, is_prose
from studio.documents.vocabulary import CHAPTER, INDEX_TITLE, NAMED_CHAPTERS, NOTES_TITLE, PART, SECTION

MAX_TITLE_CHARS = 90
MAX_PREAMBLE_CHARS = 300  # an entry of the outline with less text before its first child only groups its children
MIN_UNNUMBERED_CHAPTER_CHARS = 300  # on average, where nothing but capitals marks the headings
NAMED_CHAPTER = regex.compile(
    r"(?:\p{Lu}\p{L}+['’][sS] )?(?i:\L<names>|appendix(?: [A-Z])?)"
    r"(?:\.|\s*[.:–—-]\s+\p{Lu}.*[^.]| (?:TO|[Tt]o) .*[^.])?",
    names=NAMED_CHAPTERS,
)
# A series of these counts something other than the book's own divisions.
CAPTION_WORDS = {"fig", "figure", "table", "plate", "page", "example", "ex", "step", "note", "question", "abb"}


@dataclass
class Series:
    """Lines that are numbered one after another, such as "ADVENTURE I" to "ADVENTURE VI"."""

    indices: list[int] = field(default_factory=list)
    last_number: int = 0


def names_a_chapter(line: str) -> bool:
    """Return whether a line is a heading by its words alone, as "Chapter 3" and "Prologue" are."""
    if len(line) > MAX_HEADING_CHARS or line[:1].islower():
        return False
    numbering = parse_numbering(line)
    if numbering and numbering.level:
        is_a_sentence = len(line) > MAX_TITLE_CHARS and line.endswith(".") and not line.isupper()
        return not (is_a_sentence and numbering.level != CHAPTER)
    return bool(NAMED_CHAPTER.fullmatch(line))


def apply_outline(paragraphs: Sequence[Paragraph], outline: Sequence[OutlineEntry]) -> bool:
    """Open a chapter at each entry of the outline that is one, and return whether the outline was of any use."""
    index_of = {anchor: index for index, paragraph in enumerate(paragraphs) for anchor in paragraph.anchors}
    entries = [entry for entry in outline if entry.anchor in index_of and entry.title]
    offsets = [0, *accumulate(len(paragraph.text) for paragraph in paragraphs)]
    starts = [offsets[index_of[entry.anchor]] for entry in entries]
    titles = {index_of[entry.anchor]: entry.title for entry in _chapter_entries(entries, starts, offsets[-1])}
    if len(set(titles.values())) < 2:
        return False
    for index, title in titles.items():
        paragraphs[index].chapter = title
    return True


def _chapter_entries(entries: Sequence[OutlineEntry], starts: Sequence[int], length: int) -> Iterator[OutlineEntry]:
    """Yield the top entries and those that a part groups, at any depth, but not the sections of a chapter."""
    top_starts = sorted(start for entry, start in zip(entries, starts, strict=True) if entry.depth == 0)
    ancestors: list[tuple[int, bool]] = []  # the depth of each, and whether its children are chapters
    for index, entry in enumerate(entries):
        while ancestors and ancestors[-1][0] >= entry.depth:
            ancestors.pop()
        is_chapter = not ancestors or ancestors[-1][1] or _stated_level(entry.title) == CHAPTER
        if is_chapter:
            yield entry
        if index + 1 < len(entries) and entries[index + 1].depth > entry.depth:
            following = bisect(top_starts, starts[index])
            end = top_starts[following] if following < len(top_starts) else length
            is_whole_book = not ancestors and end - starts[index] > 0.8 * length
            groups = _is_group(entry.title, entries[index + 1].title, starts[index + 1] - starts[index], is_whole_book)
            ancestors.append((entry.depth, is_chapter and groups))


def _is_group(title: str, first_child: str, preamble_chars: int, is_whole_book: bool) -> bool:
    if (level := _stated_level(title)) in (PART, CHAPTER):
        return level == PART
    numbering, child = parse_numbering(title), parse_numbering(first_child)
    is_numbered_chapter = numbering and not numbering.word and not numbering.is_roman
    has_numbered_sections = child and not child.title
    return is_whole_book or (
        preamble_chars < MAX_PREAMBLE_CHARS and not is_numbered_chapter and not has_numbered_sections
    )


def _stated_level(line: str) -> int:
    numbering = parse_numbering(line)
    return numbering.level if numbering else 0


def find_chapters(paragraphs: Sequence[Paragraph], characters: Collection[str], has_title: bool) -> None:
    """Open chapters at the headings of a text that has no outline. A play's `characters` are not headings."""
    body = [paragraph for paragraph in paragraphs[has_title:] if not paragraph.matter]
    if not _open_at_marked_headings(body):
        _open_at_numbered_lines(body)
        _open_at_unnumbered_lines(body, characters)
    if not any(paragraph.chapter for paragraph in body):
        deepest = max((paragraph.level for paragraph in body), default=0)
        for paragraph in body:
            if 0 < paragraph.level <= deepest:
                paragraph.chapter = paragraph.line
    _join_titles(body)


def _open_at_marked_headings(body: Sequence[Paragraph]) -> bool:
    """Use the highest level of heading that occurs more than once above some text, if there is one."""
    counts = Counter[int]()
    waiting: set[int] = set()  # the levels of the headings that no text has followed yet
    for paragraph in body:
        if paragraph.level:
            waiting = {level for level in waiting if level < paragraph.level} | {paragraph.level}
        elif waiting:
            counts.update(waiting)
            waiting = set()
    chapter_level = min((level for level, count in counts.items() if count > 1), default=0)
    if not chapter_level:
        return False
    is_in_part = False
    for paragraph in body:
        if not paragraph.level:
            continue
        stated_level = _stated_level(paragraph.line)
        if paragraph.level <= chapter_level:
            is_in_part = stated_level == PART
        is_chapter_of_part = is_in_part and paragraph.level == chapter_level + 1
        if paragraph.level <= chapter_level or stated_level in (PART, CHAPTER) or is_chapter_of_part:
            paragraph.chapter = paragraph.line
    return True


def _open_at_numbered_lines(body: Sequence[Paragraph]) -> None:
    """Find the headings that a word such as "Chapter" names, and those that are numbered in a series."""
    numberings = {index: found for index, paragraph in enumerate(body) if (found := _numbering_of(paragraph))}
    for index, paragraph in enumerate(body):
        if len(paragraph.text) <= MAX_HEADING_CHARS and names_a_chapter(paragraph.text.partition("\n")[0].strip(" _")):
            _make_heading(paragraph, (numberings[index].level if index in numberings else 0) or CHAPTER)
    stated = [index for index, numbering in numberings.items() if numbering.level == CHAPTER and body[index].level]
    all_series = _find_series({index: one for index, one in numberings.items() if not one.level}, body)
    if stated:
        openings = {index - before for index in stated if numberings[index].number == 1 for before in (1, 2, 3)}
        for series in all_series:
            is_of_parts = openings.issuperset(series.indices)
            for index in series.indices:
                _make_heading(body[index], PART if is_of_parts else SECTION)
    elif all_series:
        _open_at_outer_series(body, all_series)
    if not any(paragraph.chapter for paragraph in body):  # a play of one act, say
        for index, numbering in numberings.items():
            if numbering.level == SECTION and body[index].level:
                body[index].chapter = body[index].line


def _numbering_of(paragraph: Paragraph) -> Numbering | None:
    if len(paragraph.text) > 2 * MAX_HEADING_CHARS or paragraph.text.count("\n") > 2:
        return None
    first, _, rest = (" ".join(part.split()) for part in paragraph.text.replace("_", "").strip().partition("\n"))
    numbering = parse_numbering(first)
    if not numbering or numbering.level:
        return numbering
    title = f"{numbering.title} {rest}".strip()
    is_list_item = is_prose(paragraph) or (
        numbering.numeral.isdecimal() and ends_sentence(title) and not title.isupper()
    )
    is_unmarked = numbering.title and numbering.numeral == "I" and not first.isupper() and first[:2] == "I "
    return None if is_list_item or is_unmarked or numbering.word in CAPTION_WORDS else numbering


def _find_series(numberings: dict[int, Numbering], body: Sequence[Paragraph]) -> list[Series]:
    """Group the lines whose numbers rise by one, with text between them. A series may change its form on the way."""
    all_series: list[Series] = []
    by_form: dict[tuple[str, bool, bool], Series] = {}
    by_last_number: dict[tuple[int, bool], Series] = {}
    for index, numbering in numberings.items():
        form = (numbering.word, numbering.is_roman, not numbering.word and bool(numbering.title))
        series = by_form.get(form)
        if not (series and 0 < numbering.number - series.last_number <= 2):  # one heading may have been missed
            is_new_form = not series and numbering.number > 2 and numbering.title
            series = by_last_number.get((numbering.number - 1, numbering.is_roman)) if is_new_form else None
        if not series:
            if form in by_form and numbering.number != 1 and len(by_form[form].indices) > 1:
                continue  # a stray number, such as a year, does not end a series
            all_series.append(series := Series())
        series.indices.append(index)
        series.last_number = numbering.number
        by_form[form] = by_last_number[numbering.number, numbering.is_roman] = series
    return [series for series in all_series if _heads_text(series, body)]


def _heads_text(series: Series, body: Sequence[Paragraph]) -> bool:
    """Return whether text stands between most of the lines, which is not so in a list."""
    spaced = sum(later - index > 1 for index, later in pairwise(series.indices))
    return spaced > 0 and 2 * spaced >= len(series.indices)


def _open_at_outer_series(body: Sequence[Paragraph], all_series: Sequence[Series]) -> None:
    """Make chapters of the series that lie inside no other, and sections of the rest."""
    offsets = [0, *accumulate(len(paragraph.text) for paragraph in body)]
    end = -1  # of the last chapter so far, taking it to be twice the average
    for series in all_series:
        first, last = offsets[series.indices[0]], offsets[series.indices[-1]]
        follows_part = any(_stated_level(one.line) == PART for one in body[max(series.indices[0] - 2, 0) :][:2])
        is_outer = first > end or follows_part
        if is_outer:
            end = last + 2 * (last - first) // (len(series.indices) - 1)
        for index in series.indices:
            _make_heading(body[index], CHAPTER if is_outer else SECTION)


def _make_heading(paragraph: Paragraph, level: int) -> None:
    paragraph.level = level
    if level <= CHAPTER:
        paragraph.chapter = _join_title(*(Paragraph(part).line for part in paragraph.text.strip().partition("\n")[::2]))


def _open_at_unnumbered_lines(body: Sequence[Paragraph], characters: Collection[str]) -> None:
    """Find the titles that are set apart as the numbered chapters are or, if there are none, by space or capitals."""
    titles = [
        one for one in body if not one.level and _looks_like_title(one) and one.line.rstrip(".") not in characters
    ]
    gaps = [paragraph.gap for paragraph in body if paragraph.chapter and parse_numbering(paragraph.chapter)]
    widest = [one for one in titles if one.gap >= max(median_low(gaps or [0]), MIN_WIDE_GAP)]
    if gaps:
        chosen = widest if median_low(gaps) >= MIN_WIDE_GAP else []
    elif len(widest) > 1:
        chosen = widest
    else:
        above_prose = {
            id(one) for one, below in pairwise(body) if len(below.text) > MAX_TITLE_CHARS and is_prose(below)
        }
        chosen = [
            one for one in titles if one.text.isupper() and not ends_sentence(one.text) and id(one) in above_prose
        ]
        if len(chosen) < 2 or sum(len(one.text) for one in body) < MIN_UNNUMBERED_CHAPTER_CHARS * len(chosen):
            chosen = []
    matter = [one for one in titles if INDEX_TITLE.fullmatch(one.line) and (one.is_set_apart or one.text.isupper())]
    matter += [one for one in titles if NOTES_TITLE.fullmatch(one.line) and one.is_set_apart]
    for paragraph in [*chosen, *matter]:
        _make_heading(paragraph, CHAPTER)


def _looks_like_title(paragraph: Paragraph) -> bool:
    if len(paragraph.text) > MAX_HEADING_CHARS or paragraph.is_verse or paragraph.follows_scene_break:
        return False
    line = paragraph.line
    if (
        not line
        or not (line[0].isalnum() or line.isupper())
        or line[0].islower()
        or line.strip(".").upper() == "THE END"
    ):
        return False
    return line.isupper() or (len(line) <= MAX_TITLE_CHARS and not ends_sentence(line) and not is_prose(paragraph))


def _join_titles(body: Sequence[Paragraph]) -> None:
    """Give a chapter that has only a number the title that stands on the next line."""
    for paragraph, below in pairwise(body):
        numbering = parse_numbering(paragraph.chapter)
        if not numbering or numbering.title or (below.chapter and not below.level):
            continue
        own = parse_numbering(below.line)
        if (own and (own.level or not own.title)) or names_a_chapter(below.line) or below.line.lower() == "scene":
            continue
        if _looks_like_title(below) and not (below.chapter and numbering.level == PART):
            paragraph.chapter = _join_title(paragraph.chapter, below.line)
            below.level, below.chapter = below.level or SECTION, ""


def _join_title(number: str, title: str) -> str:
    if not title:
        return number
    numbering = parse_numbering(number)
    needs_stop = numbering and not numbering.title and number[-1].isalnum() and not regex.match(r"\p{Lo}", number)
    return f"{number}{'.' if needs_stop else ''} {title}"


def find_numerals(paragraphs: Sequence[Paragraph]) -> set[int]:
    """Return the indices of the headings that are numbered in Roman numerals, and not lettered from A to Z."""
    headings = {index: paragraph.text for index, paragraph in enumerate(paragraphs) if paragraph.level}
    lettered = (regex.match(r"(?:(\w+) )?(\p{Lu})(?:[.:]|$)", text.strip()) for text in headings.values())
    letters = {((found[1] or "").lower(), found[2]) for found in lettered if found}
    indices = set()
    for index, text in headings.items():
        numbering = parse_numbering(Paragraph(text.strip().partition("\n")[0]).line)
        if not (numbering and numbering.is_roman):
            continue
        word, numeral = numbering.word, numbering.numeral
        if len(numeral) == 1 and (word, chr(ord(numeral) - 1)) in letters:
            continue
        is_initial = numeral in "LC" and numbering.title and not numbering.level
        is_pronoun = numeral == "I" and not numbering.level and regex.search(r"\bI [^–—-]", text[:30])
        if numbering.level or not (is_initial or is_pronoun):
            indices.add(index)
    if len(indices) > 1:  # among others, a name such as "Henry VIII" or "Vitamin C" stays as it is
        words = {index: _first_word(headings[index]) for index in indices}
        counts = Counter(words.values())
        return {index for index, word in words.items() if not word or counts[word] > 1}
    return {index for index in indices if not _first_word(headings[index])}


def _first_word(heading: str) -> str:
    """Return the word before a heading's number, unless it is one such as "Chapter"."""
    numbering = parse_numbering(Paragraph(heading.strip().partition("\n")[0]).line)
    return numbering.word if numbering and not numbering.level else ""

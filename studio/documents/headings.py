"""Finding the chapters of a text that has no outline: by the headings that it marks, or by its wording and layout."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, pairwise
from statistics import median_low

import regex

from studio.documents.numbering import MAX_HEADING_CHARS, names_a_chapter, parse_numbering, stated_level
from studio.documents.paragraphs import MIN_WIDE_GAP, Paragraph, ends_sentence, is_prose
from studio.documents.series import Series, find_series, numbering_of
from studio.documents.vocabulary import ACT_WORDS, CHAPTER, INDEX_TITLE, NOTES_TITLE, PART, SECTION

MAX_TITLE_CHARS = 90
MAX_PART_HEADINGS = 5  # from a part's number to its first chapter
MIN_UNNUMBERED_CHAPTER_CHARS = 300  # on average, where nothing but capitals marks the headings
BACK_MATTER_SHARE = 0.2  # of a book's paragraphs, at most
TITLE_START = regex.compile(r"[\p{Lu}\p{Lo}\d]")


def find_chapters(body: Sequence[Paragraph], characters: Collection[str]) -> None:
    """Open chapters at the headings among these paragraphs. The names of a play's `characters` are not headings."""
    if level := _chapter_level(body):
        _open_at_marked_headings(body, level)
    else:
        _open_at_numbered_lines(body)
        _open_at_unnumbered_lines(body, characters)
    if not any(paragraph.chapter for paragraph in body):  # such as the scenes of a play of one act
        for paragraph in body:
            paragraph.chapter = paragraph.line if paragraph.level else ""
    _close_chapters_in_notes(body)
    _join_titles(body, is_play=bool(characters))


def _chapter_level(body: Sequence[Paragraph]) -> int:
    """Return the level of the marked headings that name chapters, or else the highest that recurs above some text."""
    stated = Counter(one.level for one in body if one.level and stated_level(one.line) == CHAPTER)
    if stated.total() > 1:
        return stated.most_common(1)[0][0]
    counts = Counter[int]()
    waiting: set[int] = set()  # the levels of the headings that no text has followed yet
    for paragraph in body:
        if paragraph.level:
            waiting = {level for level in waiting if level < paragraph.level} | {paragraph.level}
        elif waiting:
            counts.update(waiting)
            waiting = set()
    return min((level for level, count in counts.items() if count > 1), default=0)


def _open_at_marked_headings(body: Sequence[Paragraph], chapter_level: int) -> None:
    deepest = chapter_level  # the chapters of a part are one level below it
    for paragraph in body:
        if not paragraph.level:
            continue
        level = stated_level(paragraph.line)
        if paragraph.level <= chapter_level:
            deepest = max(chapter_level, paragraph.level + 1) if level == PART else chapter_level
        if paragraph.level <= deepest or level in (PART, CHAPTER):
            _make_heading(paragraph, paragraph.level, opens_chapter=True)


def _open_at_numbered_lines(body: Sequence[Paragraph]) -> None:
    """Find the headings that a word such as "Chapter" names, and those that are numbered in a series."""
    numberings = {index: found for index, paragraph in enumerate(body) if (found := numbering_of(paragraph))}
    for paragraph in body:
        if len(paragraph.text) <= MAX_HEADING_CHARS and names_a_chapter(paragraph.first_line):
            level = stated_level(paragraph.first_line) or CHAPTER
            _make_heading(paragraph, level, opens_chapter=level <= CHAPTER)
    stated = {index: one.number for index, one in numberings.items() if one.level == CHAPTER and body[index].level}
    all_series = find_series({index: numbering for index, numbering in numberings.items() if not numbering.level})
    levels = _levels_beside_chapters(all_series, stated) if stated else _levels_by_nesting(all_series, body)
    for series, level in zip(all_series, levels, strict=True):
        for index in series.indices:
            _make_heading(body[index], level, opens_chapter=level <= CHAPTER)


def _levels_beside_chapters(all_series: Sequence[Series], chapter_numbers: dict[int, int]) -> list[int]:
    """Rank series in a book that names its chapters. "Letter 1" may come before them, and "Epoch II" between."""
    firsts = [index for index, number in chapter_numbers.items() if number == 1]
    above_firsts = {index - step for index in firsts for step in range(1, MAX_PART_HEADINGS + 1)}
    first_chapter = next(iter(chapter_numbers))

    def level_of(series: Series) -> int:
        if series.word and series.indices[-1] < first_chapter:
            return CHAPTER
        return PART if above_firsts.issuperset(series.indices) else SECTION

    return [level_of(series) for series in all_series]


def _levels_by_nesting(all_series: Sequence[Series], body: Sequence[Paragraph]) -> list[int]:
    """Make chapters of the series that lie inside no other, and sections of the rest."""
    offsets = [0, *accumulate(len(paragraph.text) for paragraph in body)]
    levels = []
    end = -1  # of the last chapter so far, taking it to be twice the average
    for series in all_series:
        first, last = series.indices[0], series.indices[-1]
        follows_part = any(stated_level(one.first_line) == PART for one in body[max(first - 2, 0) : first])
        is_in_an_appendix = end < 0 and offsets[first] > (1 - BACK_MATTER_SHARE) * offsets[-1]
        is_outer = follows_part or (offsets[first] > end and not is_in_an_appendix)
        if is_outer:
            end = offsets[last] + 2 * (offsets[last] - offsets[first]) // (len(series.indices) - 1)
        levels.append(CHAPTER if is_outer else SECTION)
    return levels


def _open_at_unnumbered_lines(body: Sequence[Paragraph], characters: Collection[str]) -> None:
    """Find the titles that are set apart as the numbered chapters are or, if there are none, by space or capitals."""
    titles = [one for one in body if not one.level and _is_title(one) and one.line.rstrip(".") not in characters]
    set_apart = [title for title in titles if title.is_set_apart]
    if gaps := [paragraph.gap for paragraph in body if _is_numbered(paragraph)]:
        gap = median_low(gaps)
        chosen = [one for one in set_apart if one.gap >= gap >= MIN_WIDE_GAP and not regex.search(r"\d", one.text)]
    elif len(set_apart) > 1:
        opens_text = titles[0] is body[0] and (is_prose(body[1]) or body[1].is_verse)
        chosen = [titles[0], *set_apart] if opens_text else set_apart
    else:
        chosen = _titles_in_capitals(titles, body)
    chosen += [one for one in titles if INDEX_TITLE.fullmatch(one.line) and (one.is_set_apart or one.text.isupper())]
    at_back = [one for one in body[int((1 - BACK_MATTER_SHARE) * len(body)) :] if _is_title(one)]
    chosen += [one for one in [*set_apart, *at_back] if NOTES_TITLE.fullmatch(one.line)]
    for paragraph in chosen:
        _make_heading(paragraph, CHAPTER, opens_chapter=True)


def _titles_in_capitals(titles: Sequence[Paragraph], body: Sequence[Paragraph]) -> list[Paragraph]:
    """Return the lines in capitals that stand above text, if they are few enough to be a book's headings."""
    above_text = {
        id(paragraph)
        for paragraph, below in pairwise(body)
        if len(below.text) > MAX_TITLE_CHARS and (is_prose(below) or below.is_verse)
    }
    found = [
        title
        for title in titles
        if id(title) in above_text and title.text.isupper() and (title.gap > 1 or not ends_sentence(title.text))
    ]
    length = sum(len(paragraph.text) for paragraph in body)
    return found if len(found) > 1 and length >= MIN_UNNUMBERED_CHAPTER_CHARS * len(found) else []


def _is_title(paragraph: Paragraph) -> bool:
    if len(paragraph.text) > MAX_HEADING_CHARS or paragraph.is_verse:
        return False
    line = paragraph.line
    if line.isupper():
        return line.strip(".") not in ("THE END", "FINIS") and line[-1] not in "!?”’\"'"
    is_plain = bool(TITLE_START.match(line)) and not ends_sentence(line)
    return is_plain and len(line) <= MAX_TITLE_CHARS and not is_prose(paragraph) and line != "The End"


def _make_heading(paragraph: Paragraph, level: int, opens_chapter: bool) -> None:
    paragraph.level = level
    if opens_chapter:
        paragraph.chapter = _join_title(paragraph.first_line, paragraph.line[len(paragraph.first_line) :].strip())


def _close_chapters_in_notes(body: Sequence[Paragraph]) -> None:
    """Keep the notes at the end of a book in one piece, though they are headed by the numbers of its chapters."""
    seen = set()
    is_in_notes = False
    for index, paragraph in enumerate(body):
        if not paragraph.chapter:
            continue
        numbering = parse_numbering(paragraph.chapter)
        if not numbering:
            is_at_back = index >= (1 - BACK_MATTER_SHARE) * len(body)
            is_in_notes = is_at_back and bool(NOTES_TITLE.fullmatch(paragraph.chapter))
        elif is_in_notes and (numbering.word, numbering.number) in seen:
            paragraph.chapter = ""
        else:
            seen.add((numbering.word, numbering.number))


def _join_titles(body: Sequence[Paragraph], is_play: bool) -> None:
    """Give a chapter that has only a number the title that stands on the next line."""
    for paragraph, below, text in zip(body, body[1:], body[2:], strict=False):
        numbering = parse_numbering(paragraph.chapter)
        if not numbering or numbering.title or (is_play and numbering.word in ACT_WORDS):
            continue
        own = parse_numbering(below.first_line)
        if (own and (own.level or not own.title)) or names_a_chapter(below.first_line):
            continue
        if not (below.chapter and numbering.level == PART) and _is_chapters_title(below, text):
            paragraph.chapter = _join_title(paragraph.chapter, below.line)
            below.level, below.chapter = below.level or SECTION, ""


def _is_chapters_title(paragraph: Paragraph, below: Paragraph) -> bool:
    """Return whether the paragraph after a chapter's number is its title, which may end in a full stop."""
    if paragraph.level or _is_title(paragraph):
        return True
    line = paragraph.line
    if len(line) > MAX_HEADING_CHARS or paragraph.is_verse or not TITLE_START.match(line):
        return False
    is_capitalised = not is_prose(paragraph) and " " in line and line.endswith(".")
    is_spaced_as_title = (paragraph.gap, below.gap) == (1, 2) and not below.level and not line.endswith((":", ","))
    return is_capitalised or is_spaced_as_title


def _join_title(number: str, title: str) -> str:
    if not title:
        return number
    numbering = parse_numbering(number)
    needs_stop = numbering and not numbering.title and regex.search(r"[\p{Lu}\p{Ll}\d]$", number)
    return f"{number}{'.' if needs_stop else ''} {title}"


def _is_numbered(paragraph: Paragraph) -> bool:
    return bool(parse_numbering(paragraph.chapter))

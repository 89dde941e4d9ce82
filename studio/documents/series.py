"""Finding the lines that are numbered one after another, which makes headings of "ADVENTURE I" or a bare "IV"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from studio.documents.numbering import MAX_HEADING_CHARS, Numbering, parse_numbering
from studio.documents.paragraphs import Paragraph, ends_sentence, is_prose

MAX_NUMBER = 999  # a higher one is a year
MAX_SENTENCE_TITLE_CHARS = 50
# A series of these counts something other than the book's own divisions.
CAPTION_WORDS = {"fig", "figure", "table", "plate", "page", "example", "ex", "step", "note", "question", "abb"}


@dataclass
class Series:
    """The indices of the paragraphs of one series, and the word for what it counts."""

    word: str
    indices: list[int] = field(default_factory=list)
    last_number: int = 0


def numbering_of(paragraph: Paragraph) -> Numbering | None:
    """Return the numbering of a paragraph that may be a heading, and is no caption or item of a list."""
    if len(paragraph.text) > 2 * MAX_HEADING_CHARS or paragraph.text.count("\n") > 2:
        return None
    numbering = parse_numbering(paragraph.first_line)
    if not numbering or numbering.level:
        return numbering
    if numbering.word in CAPTION_WORDS or numbering.number > MAX_NUMBER:
        return None
    line = paragraph.line
    if line.isupper():
        return numbering
    if numbering.is_roman:
        is_a_sentence = line.startswith("I ") or (len(line) > MAX_SENTENCE_TITLE_CHARS and is_prose(paragraph))
    else:
        is_a_sentence = is_prose(paragraph) or bool(numbering.title and ends_sentence(line))
    return None if is_a_sentence else numbering


def find_series(numberings: Mapping[int, Numbering]) -> list[Series]:
    """Group the paragraphs whose numbers rise, with text between them. A series may change its form on the way."""
    all_series: list[Series] = []
    by_form: dict[tuple[str, bool, bool], Series] = {}
    by_last_number: dict[tuple[int, bool], Series] = {}
    for index, numbering in numberings.items():
        form = (numbering.word, numbering.is_roman, not numbering.word and bool(numbering.title))
        series = by_form.get(form)
        if not series and numbering.number > 1 and numbering.title:
            series = by_last_number.get((numbering.number - 1, numbering.is_roman))
        if not (series and 0 < numbering.number - series.last_number <= 2):  # one heading may have been missed
            if series and len(series.indices) > 1 and numbering.number != 1:
                continue  # a stray number does not end a series
            series = Series(numbering.word)
            all_series.append(series)
        series.indices.append(index)
        series.last_number = numbering.number
        by_form[form] = series
        if numbering.title:
            by_last_number[numbering.number, numbering.is_roman] = series
    return [series for series in all_series if _heads_text(series)]


def _heads_text(series: Series) -> bool:
    """Return whether text stands between most of the lines, which is not so in a list."""
    spaced = sum(later - index > 1 for index, later in pairwise(series.indices))
    return 2 * spaced >= len(series.indices)

"""Making paragraphs of a PDF's lines, by where they stand, and dropping its running heads and page numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from studio.documents.numbering import MAX_HEADING_CHARS, names_a_chapter
from studio.documents.paragraphs import PAGE_GAP, Paragraph, ends_sentence
from studio.documents.typography import ORNAMENT, SUPERSCRIPT_END, SUPERSCRIPT_START, read_superscripts

HEADING_SIZE = 1.15  # of the text's own size, at least
NOTE_SIZE = 0.92  # and at most
EDGE_NUMBER = regex.compile(r"^\W{0,3}(?:\p{L}{1,6}\.? )?(\d{1,4})\b(?![.,]\d)|\b(?<!\d[.,])(\d{1,4})\W{0,3}$")
PAGE_NUMBER = regex.compile(
    r"\W{0,3}(?:(?i:page|seite|p\.) )?(?:\d{1,4}|[ivxl]{1,7})(?: ?(?:/|of|von) ?\d{1,4})?\W{0,3}"
)
ROMAN_PAGE_NUMBER = regex.compile(r"^[ivxl]{1,7}\b|\b[ivxl]{1,7}$")
FINISHED_LINE = regex.compile(r"(?r)[\p{STerm}…:][\p{Pf}\p{Pe}\"']{0,3}(?:\x01[^\x01]{1,9})?$")
LIST_ITEM = regex.compile(r"[•◦▪‣–] |\d{1,2}\. \p{Lu}")
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー，。、]")


@dataclass
class Line:
    """A line of a page. Heights are measured from the page's bottom, in points."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    anchors: list[str] = field(default_factory=list)


Page = list[Line]


def join_fragments(page: Page) -> Page:
    """Join the parts of each line, which PDFium parts where a character is raised or lowered."""
    lines: Page = []
    for line in page:
        last = lines[-1] if lines else None
        size = max(line.size, last.size) if last else 0
        if not last or abs(line.baseline - last.baseline) > 0.6 * size or not -size < line.left - last.right < size:
            lines.append(line)
            continue
        if line.size < NOTE_SIZE * last.size and line.baseline > last.baseline:
            line.text = SUPERSCRIPT_START + line.text + SUPERSCRIPT_END
        elif last.size < NOTE_SIZE * line.size and last.baseline > line.baseline:
            last.text, last.size, last.baseline = SUPERSCRIPT_START + last.text + SUPERSCRIPT_END, size, line.baseline
        last.text += (" " if line.left - last.right > 0.15 * size else "") + line.text
        last.right = line.right
    return lines


def usual_size(pages: Sequence[Page]) -> float:
    sizes = Counter[float]()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=0) or 1


def remove_running_heads(pages: Sequence[Page]) -> list[Page]:
    """Drop the lines at the top and bottom of pages that repeat, or that count the pages."""
    size = usual_size(pages)
    edges = [
        (number, line) for number, page in enumerate(pages) for line in _edge_lines(page) if line.size < 1.3 * size
    ]
    repeats = Counter(key for _, key in {(number, _place_and_words(line)) for number, line in edges})
    offsets = Counter(
        key for _, key in {(number, key) for number, line in edges for key in _page_offsets(line, number)}
    )
    enough = 2 if len(pages) < 6 else 3

    def is_head(number: int, line: Line) -> bool:
        counts_pages = any(offsets[key] >= enough for key in _page_offsets(line, number))
        if names_a_chapter(line.text) and len(regex.findall(r"\d+", line.text)) < 2:
            return repeats[_place_and_words(line)] >= enough and not counts_pages and texts[line.text] > 1
        if PAGE_NUMBER.fullmatch(line.text):
            return (
                counts_pages or not line.text.isdecimal() or line.baseline <= min(one.baseline for one in pages[number])
            )
        return counts_pages or (repeats[_place_and_words(line)] >= enough and not _is_speech(line.text))

    texts = Counter(line.text for _, line in edges)
    heads = [line for number, line in edges if is_head(number, line)]
    # Where most pages have a head, a line at that height is one too, as over a chapter of two pages.
    heights = Counter(round(line.baseline) for line in heads)
    at_height = Counter(round(line.baseline) for page in pages for line in page)
    margins = {height for height, count in heights.items() if count >= max(4, 0.6 * at_height[height])}
    unwanted = {id(line) for line in heads} | {id(line) for _, line in edges if round(line.baseline) in margins}
    return [[line for line in page if id(line) not in unwanted] for page in pages]


def _edge_lines(page: Page) -> Iterator[Line]:
    """Yield the lines of the two top and the two bottom rows, if they are short or space parts them from the text."""
    rows = sorted({round(line.baseline) for line in page})
    if not rows:
        return
    width = max(line.right for line in page) - min(line.left for line in page)
    edges: dict[int, bool] = {}  # whether each of these rows stands apart
    for ordered in (rows, rows[::-1]):
        gaps = [abs(inner - outer) for outer, inner in pairwise(ordered[:4])] + [0, 0, 0]
        size = min(line.size for line in page)
        if len(ordered) > 2 and gaps[1] > 1.5 * max(gaps[2], size):
            edges[ordered[1]] = True
        edges[ordered[0]] = max(gaps[:2]) > 1.7 * size or len(rows) == 1
    for line in page:
        row = round(line.baseline)
        if row in edges and len(line.text) < MAX_HEADING_CHARS and (edges[row] or line.right - line.left < 0.6 * width):
            yield line


def _is_speech(text: str) -> bool:
    return bool(regex.search(r"\p{Ll}[.!?,]\W?$", text[-4:])) and not regex.search(r"(?i)©|copyright|reserved", text)


def _place_and_words(line: Line) -> tuple[int, str]:
    return round(line.baseline / 4), "".join(filter(str.isalpha, ROMAN_PAGE_NUMBER.sub("", line.text)))


def _page_offsets(line: Line, page_number: int) -> set[int]:
    """Return how far each number at an end of the line is ahead of the page's place in the file."""
    return {int(found[1] or found[2]) - page_number for found in EDGE_NUMBER.finditer(line.text)}


class ParagraphBuilder:
    """Joins lines into paragraphs, across pages and past the footnotes at the bottom of each."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self._pages = pages
        self._size = usual_size(pages)
        steps = Counter(
            round(above.baseline - line.baseline)
            for page in pages
            for above, line in pairwise(page)
            if above.size == line.size == self._size and above.baseline - line.baseline > 0.8 * self._size
        )
        usual_steps = [step for step, count in steps.items() if 3 * count >= max(steps.values())]
        self._leading = min(usual_steps, default=1.2 * self._size) / self._size
        self._widths = sorted(line.right - line.left for page in pages for line in page)
        larger = {line.size for page in pages for line in page if line.size >= HEADING_SIZE * self._size}
        self._levels = {size: level for level, size in enumerate(sorted(larger, reverse=True), 1)}

    def build(self) -> list[Paragraph]:
        groups: list[tuple[int, list[Line]]] = []  # the gap above each paragraph, and its lines
        notes: list[list[Line]] = []
        for page in self._pages:
            text_lines, note_lines = self._split_off_notes(page)
            for number, line in enumerate(text_lines):
                if groups and not self._starts_paragraph(groups[-1][1], line, is_on_new_page=number == 0):
                    groups[-1][1].append(line)
                    continue
                groups += [(1, note) for note in notes]
                notes = []
                groups.append((self._gap(text_lines[number - 1], line) if number else PAGE_GAP, [line]))
            notes += [note_lines] if note_lines else []
        return [self._to_paragraph(gap, lines) for gap, lines in [*groups, *((1, note) for note in notes)]]

    def _split_off_notes(self, page: Page) -> tuple[Page, Page]:
        end = len(page)
        while end and page[end - 1].size <= NOTE_SIZE * self._size and not page[end - 1].anchors:
            end -= 1
        return (page[:end], page[end:]) if end else (page, [])

    def _gap(self, above: Line, line: Line) -> int:
        return max(1, min(round((above.baseline - line.baseline) / (self._leading * self._size)) - 1, 2))

    def _starts_paragraph(self, lines: list[Line], line: Line, is_on_new_page: bool) -> bool:
        above = lines[-1]
        if line.anchors or abs(line.size - above.size) > 0.08 * above.size:
            return True
        if ORNAMENT.fullmatch(line.text) or ORNAMENT.fullmatch(above.text) or LIST_ITEM.match(line.text):
            return True
        step = above.baseline - line.baseline
        is_finished, is_full = bool(FINISHED_LINE.search(above.text[-20:])), self._is_full(above, line)
        if line.size in self._levels:
            return is_on_new_page or step > 2 * line.size
        if is_on_new_page or step < -line.size:  # or in a new column
            return (is_finished or not is_full) and not line.text[:1].islower()
        runs_on = is_full and not is_finished and line.text[:1].islower()
        if step > (2.5 if runs_on else 1.2 * self._leading) * line.size:
            return True
        if is_full:
            return is_finished and line.left > above.left + 0.7 * line.size  # it is indented
        if names_a_chapter(above.text) or (is_finished and names_a_chapter(line.text)):
            return True
        is_verse = len(lines) > 1 and not self._is_wide(line) and not any(map(self._is_wide, lines[-3:]))
        return (is_finished and not is_verse) or (len(lines) == 1 and self._is_wide(line) and line.text[:1].isupper())

    def _is_wide(self, line: Line) -> bool:
        return line.right - line.left > 0.85 * self._widths[len(self._widths) * 9 // 10]

    def _is_full(self, line: Line, below: Line) -> bool:
        """Return whether a line ends because the first word of the next would not have fitted on it."""
        first_word = 1 if UNSPACED.match(below.text) else len(below.text.partition(" ")[0]) + 1
        needed = (below.right - below.left) * first_word / max(len(below.text), 1)
        return line.right - line.left + needed > 0.85 * self._widths[len(self._widths) * 9 // 10]

    def _to_paragraph(self, gap: int, lines: list[Line]) -> Paragraph:
        pieces = [lines[0].text]
        for above, line in pairwise(lines):
            is_wrapped = self._is_full(above, line)
            if not is_wrapped or (above.text.endswith("-") and line.text[:1].islower()):
                pieces.append("\n")
            elif not (above.text.endswith(("-", "—")) or UNSPACED.match(line.text)):
                pieces.append(" ")
            pieces.append(line.text)
        text = read_superscripts("".join(pieces))
        is_heading = len(text) <= MAX_HEADING_CHARS and len(text) > 1 and not (ends_sentence(text) and len(lines) > 2)
        level = self._levels.get(lines[0].size, 0) if is_heading or text.isdecimal() else 0
        return Paragraph(text, level, tuple(lines[0].anchors), gap if level or len(lines) == 1 else 1)

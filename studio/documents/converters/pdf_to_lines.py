"""This program lists the lines of a PDF, with where they stand, and its outline and details, as JSON."""

import ctypes
import json
import math
import re
import sys
from collections.abc import Iterator
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

MAX_CHARS = 6_000_000  # enough to show that a text is over the limit
LINE = re.compile(r"[^\s\x02\ufffe](?:[^\r\n\x02\ufffe]*[^\s\x02\ufffe])?[\x02\ufffe]?")  # PDFium marks a last hyphen
POSSIBLE_SUPERSCRIPT = re.compile(r"\d+|[*†‡]+")
CONTROL_CODE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]")
TEX_LIGATURES = str.maketrans({"\x1b": "ff", "\x1c": "fi", "\x1d": "fl", "\x1e": "ffi", "\x1f": "ffl"})


class TextPage:
    """The characters of one page. Heights are measured from its bottom, in points."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self._page = page.get_textpage()
        self._text: str = self._page.get_text_range(errors="replace")

    def lines(self) -> Iterator[dict[str, Any]]:
        # PDFium counts in UTF-16, where a rare character takes two places.
        units = re.sub(r"[\U00010000-\U0010ffff]", lambda rare: rare[0] + "\0", self._text)
        for line in LINE.finditer(units):
            first, last = line.start(), line.end() - 1
            samples = sorted(self._measure(first + (last - first) * step // 4) for step in range(5))
            size, baseline = samples[3]
            yield {
                "text": self._with_superscripts(line, size, baseline),
                "left": self._box(first)[0],
                "right": self._box(last)[2],
                "baseline": baseline,
                "size": size,
            }

    def _with_superscripts(self, line: re.Match[str], size: float, baseline: float) -> str:
        """Return the line's text, with raised figures between the codes that `typography` reads."""

        def mark(figures: re.Match[str]) -> str:
            own_size, own_baseline = self._measure(line.start() + figures.start())
            is_raised = own_size < 0.9 * size and own_baseline > baseline + 0.15 * size
            return f"\ue000{figures[0]}\ue001" if is_raised else figures[0]

        text = re.sub(r"[\x02\ufffe]$", "-", POSSIBLE_SUPERSCRIPT.sub(mark, line[0]))
        text = CONTROL_CODE.sub("", text.translate(TEX_LIGATURES))
        return re.sub(r" ?\ue000(.*?)\ue001", "\x01\\1\x02", text)

    def _measure(self, position: int) -> tuple[float, float]:
        """Return a character's size and baseline. The spaces that PDFium adds have none, so the next one is taken."""
        position += self._text[position : position + 1] == " "
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._page, position)
        matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetMatrix(self._page, index, matrix)
        raw.FPDFText_GetCharOrigin(self._page, index, x, y)
        return round(raw.FPDFText_GetFontSize(self._page, index) * math.hypot(matrix.c, matrix.d), 1), y.value

    def _box(self, position: int) -> tuple[float, ...]:
        index = raw.FPDFText_GetCharIndexFromTextIndex(self._page, position)
        return tuple(self._page.get_charbox(index, loose=True)) if index >= 0 else (0, 0, 0, 0)


def read_outline(document: pdfium.PdfDocument) -> Iterator[dict[str, Any]]:
    for bookmark in document.get_toc():
        destination = bookmark.get_dest()
        if destination is None or (page := destination.get_index()) is None:
            continue
        mode, position = destination.get_view()
        tops = position[1:2] if mode == raw.PDFDEST_VIEW_XYZ else position if mode == raw.PDFDEST_VIEW_FITH else []
        top = tops[0] if tops and tops[0] > 0 else math.inf
        yield {"title": " ".join(bookmark.get_title().split()), "depth": bookmark.level, "page": page, "top": top}


def read_document(content: bytes) -> dict[str, Any]:
    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        if error.err_code not in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise
        return {"is_locked": True}
    pages, characters = [], 0
    for page in document:
        pages.append(lines := list(TextPage(page).lines()))
        page.close()
        if (characters := characters + sum(len(line["text"]) for line in lines)) > MAX_CHARS:
            break
    return {"pages": pages, "outline": list(read_outline(document)), "details": document.get_metadata_dict()}


if __name__ == "__main__":
    print(json.dumps(read_document(sys.stdin.buffer.read())))

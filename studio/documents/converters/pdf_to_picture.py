"""This program draws the first page of a PDF, if it has so few words that it is a cover or a title page."""

import sys

import pypdfium2 as pdfium

SIDE_PIXELS = 1600
MAX_COVER_CHARS = 400

if __name__ == "__main__":
    page = pdfium.PdfDocument(sys.stdin.buffer.read())[0]
    if page.get_textpage().count_chars() <= MAX_COVER_CHARS:
        page.render(scale=SIDE_PIXELS / max(page.get_size())).to_pil().save(sys.stdout.buffer, "BMP")

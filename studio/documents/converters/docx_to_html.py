"""This program converts a Word document to HTML, with the meaning of its styles and without its pictures."""

import gc
import io
import sys

import mammoth

STYLES = {  # the title takes the top level, so each heading is one lower
    "Title": "h1:fresh",
    **{f"Heading {level}": f"h{min(level + 1, 6)}:fresh" for level in range(1, 10)},
    **dict.fromkeys(["Chapter", "Chapter Title", "Chapter Heading", "Chapter Number"], "h2:fresh"),
    **{f"toc {level}": "nav > p:fresh" for level in range(1, 10)},
    "TOC Heading": "nav > p:fresh",
    **{f"index {level}": "section[role='doc-index'] > p:fresh" for level in range(1, 4)},
    **dict.fromkeys(["Verse", "Poem", "Poetry"], "div.verse > p:fresh"),
}
STYLE_MAP = [*(f"p[style-name='{style}'] => {html}" for style, html in STYLES.items()), "br[type='page'] => hr.page"]


def convert(content: bytes) -> str:
    gc.disable()  # the process is short-lived, and collecting would take a third of its time
    result = mammoth.convert_to_html(
        io.BytesIO(content),
        style_map="\n".join(STYLE_MAP),
        convert_image=lambda image: [],
        ignore_empty_paragraphs=False,
        include_embedded_style_map=False,
    )
    return str(result.value)


if __name__ == "__main__":
    sys.stdout.buffer.write(convert(sys.stdin.buffer.read()).encode(errors="replace"))

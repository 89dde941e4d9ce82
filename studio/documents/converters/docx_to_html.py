"""This program converts a Word document to HTML, with the meaning of its styles and without its pictures."""

import gc
import io
import re
import sys
from zipfile import ZipFile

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
# Most of a document's XML says how it looks, and Mammoth's time goes with the number of elements.
APPEARANCE = re.compile(
    rb"<w:(?:rFonts|sz|szCs|b|bCs|i|iCs|lang|color|spacing|kern|shd|ind|jc|noProof|proofErr|lastRenderedPageBreak)"
    rb'(?: [^<>]*)?/>| w:rsid\w+="\w*"'
)
NO_PROPERTIES = re.compile(rb"<w:rPr></w:rPr>|<w:rPr/>")
PLAIN_RUNS = re.compile(rb'(?:<w:r><w:t(?: xml:space="preserve")?>[^<]*</w:t></w:r>){2,}')


def simplify(content: bytes) -> io.BytesIO:
    """Return the document without its pictures and its fonts, and with each stretch of plain text as one run."""

    def join_runs(runs: re.Match[bytes]) -> bytes:
        return b'<w:r><w:t xml:space="preserve">%s</w:t></w:r>' % re.sub(rb"<[^>]*>", b"", runs[0])

    simplified = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(simplified, "w") as target:
        for member in dict.fromkeys(source.namelist()):
            if member.endswith((".xml", ".rels")):
                markup = NO_PROPERTIES.sub(b"", APPEARANCE.sub(b"", source.read(member)))
                target.writestr(member, PLAIN_RUNS.sub(join_runs, markup))
    return simplified


def convert(content: bytes) -> str:
    gc.disable()  # the process is short-lived, and collecting would take a third of its time
    result = mammoth.convert_to_html(
        simplify(content),
        style_map="\n".join(STYLE_MAP),
        convert_image=lambda image: [],
        ignore_empty_paragraphs=False,
        include_embedded_style_map=False,
    )
    return str(result.value)


if __name__ == "__main__":
    sys.stdout.buffer.write(convert(sys.stdin.buffer.read()).encode(errors="replace"))

"""Small books for the tests, and short ways to look at a manuscript."""

import zipfile

from studio.documents.chapters import list_chapters

PROSE = "The tide turned at dawn, and the boats went out over the bar with the wind behind them, as they always did."
WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def body_titles(manuscript):
    return [chapter.title for chapter in list_chapters(manuscript) if not chapter.is_matter]


def matter_titles(manuscript):
    return [chapter.title for chapter in list_chapters(manuscript) if chapter.is_matter]


def body_texts(manuscript):
    return [block.text for block in manuscript.blocks if not block.is_matter]


def write_docx(path, paragraphs, notes=""):
    """Write a Word document. A paragraph is the name of its style and the XML of its runs."""
    body = "".join(f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{runs}</w:p>' for style, runs in paragraphs)
    names = {style for style, _ in paragraphs}
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="{one}"><w:name w:val="{one}"/></w:style>' for one in names
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f"<w:document {WORD}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/styles.xml", f"<w:styles {WORD}>{styles}</w:styles>")
        archive.writestr("word/footnotes.xml", f"<w:footnotes {WORD}>{notes}</w:footnotes>")
        archive.writestr("docProps/core.xml", "<a><dc:title>Tides</dc:title><dc:creator>Anonymous</dc:creator></a>")
    return path


def write_pdf(path, pages, outline=(), filters=""):
    """Write a PDF. A page is its content or its lines as (x, y, size, text); a bookmark is (title, page's index)."""
    first_bookmark = 5 + 2 * len(pages)
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Outlines 4 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>",
        f"<< /First {first_bookmark} 0 R >>" if outline else "<< >>",
    ]
    for number, page in enumerate(pages):
        if not isinstance(page, str):
            page = "\n".join(f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET" for x, y, size, text in page)
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 400 600] /Resources << /Font << /F 3 0 R >> >> "
            f"/Contents {6 + 2 * number} 0 R >>",
            f"<< /Length {len(page)} {filters} >>\nstream\n{page}\nendstream",
        ]
    for number, (title, page) in enumerate(outline, 1):
        following = f"/Next {first_bookmark + number} 0 R" if number < len(outline) else ""
        objects.append(f"<< /Title ({title}) /Parent 4 0 R /Dest [{5 + 2 * page} 0 R /Fit] {following} >>")
    content, offsets = "%PDF-1.4\n", ""
    for number, one in enumerate(objects, 1):
        offsets += f"{len(content):010} 00000 n \n"
        content += f"{number} 0 obj\n{one}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}trailer\n<< /Root 1 0 R /Size {size} >>\n"
    path.write_bytes(f"{content}{table}startxref\n{len(content)}\n%%EOF".encode("latin-1"))
    return path

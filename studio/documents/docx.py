"""Reading Word documents, by converting them to HTML."""

from pathlib import Path

import regex

from studio.core.errors import InputError
from studio.core.text_files import read_bytes
from studio.documents.archive import open_archive
from studio.documents.conversion import MAX_DOCUMENT_BYTES, run_converter
from studio.documents.details import build_details
from studio.documents.epub_package import element_text, read_elements
from studio.documents.html import extract_paragraphs
from studio.documents.html_parser import parse_html
from studio.documents.manuscript import Manuscript
from studio.documents.paragraphs import check_length
from studio.documents.structure import build_manuscript

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how an old or an encrypted document begins
NOTES_LIST = regex.compile(r'<ol(?=><li id="(?:foot|end)note-)')  # Mammoth puts them after the text


def read_docx(path: Path, name: str) -> Manuscript:
    content = read_bytes(path, MAX_DOCUMENT_BYTES)
    if content.startswith(COMPOUND_FILE):
        raise InputError(f"{name} has a password or is in Word's old format; save it as a .docx with no password.")
    with open_archive(path, name, "a Word document") as archive:
        for member in archive.members:
            if member.startswith("word/") and member.endswith(".xml"):
                archive.read_markup(member)  # which refuses it if it is over the limits
        properties = read_elements(archive, member) if (member := archive.find("docProps/core.xml") or "") else {}
    stated = (
        next(map(element_text, properties.get(one, [])), "") for one in ("title", "creator", "created", "language")
    )
    markup = NOTES_LIST.sub('<ol role="doc-endnotes"', run_converter("docx_to_html", content, name).decode())
    paragraphs = extract_paragraphs(parse_html(markup))
    check_length(sum(len(paragraph.text) for paragraph in paragraphs), name)
    return build_manuscript(paragraphs, build_details(*stated))

"""Finding a book's cover, as a JPEG."""

from base64 import b64encode
from pathlib import Path

import regex

from studio.audio.pictures import MAX_PICTURE_BYTES, decode_picture
from studio.core.text_files import read_bytes
from studio.documents.archive import Archive, open_archive
from studio.documents.conversion import MAX_DOCUMENT_BYTES, run_converter
from studio.documents.epub_package import EpubPackage, resolve_link

LINKED_PICTURE = regex.compile(rb"""(?<=href=["'])(?!data:)[^"'<>]{1,200}\.(?i:jpe?g|png|gif|webp)(?=["'])""")
MAX_LINKED_PICTURES = 4


def read_epub_cover(path: Path, name: str) -> bytes | None:
    with open_archive(path, name, "an EPUB") as archive:
        if not (member := EpubPackage(archive).cover()):
            return None
        content = archive.read(member, MAX_PICTURE_BYTES)
        if member.lower().endswith(".svg"):
            content = run_converter("svg_to_picture", _embed_pictures(content, member, archive), name)
    return decode_picture(content, name).jpeg


def read_pdf_cover(path: Path, name: str) -> bytes | None:
    content = run_converter("pdf_to_picture", read_bytes(path, MAX_DOCUMENT_BYTES), name)
    return decode_picture(content, name).jpeg if content else None


def _embed_pictures(svg: bytes, member: str, archive: Archive) -> bytes:
    """Put the pictures of the book that an SVG links to into it."""

    def embed(link: regex.Match[bytes]) -> bytes:
        if not (picture := archive.find(resolve_link(member, link[0].decode(errors="replace")))):
            return b""
        jpeg = decode_picture(archive.read(picture, MAX_PICTURE_BYTES), picture).jpeg
        return b"data:image/jpeg;base64," + b64encode(jpeg)

    return LINKED_PICTURE.sub(embed, svg, count=MAX_LINKED_PICTURES)

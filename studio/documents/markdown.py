"""Reading Markdown, by rendering it as HTML. The front matter may give a title and an author."""

import regex
from markdown_it import MarkdownIt

from studio.documents.details import build_details
from studio.documents.html import extract_paragraphs
from studio.documents.html_parser import parse_html
from studio.documents.manuscript import Manuscript
from studio.documents.structure import build_manuscript
from studio.text.pauses import convert_ssml_breaks

FRONT_MATTER = regex.compile(r"\A\s*---[^\S\n]*\n((?>[a-z_-]+:.*\n|[ \t-].*\n|\n){1,200}?)(?:---|\.\.\.)[^\S\n]*\n")
# In "press <Enter>", the writer means a word and not a tag.
BRACKETED_WORD = regex.compile(r"<(?=\p{Lu}\p{Ll}[\p{L} ]*>)")


def read_markdown(text: str) -> Manuscript:
    metadata, body = _split_front_matter(text)
    renderer = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"]).disable("code")
    page = parse_html(renderer.render(BRACKETED_WORD.sub("&lt;", convert_ssml_breaks(body))))
    details = build_details(*(metadata.get(name, "") for name in ("title", "author", "date", "lang")))
    return build_manuscript(extract_paragraphs(page), details)


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """Return the title and other details that the front matter gives, and the text that follows it."""
    if not (front_matter := FRONT_MATTER.match(text)):
        return {}, text
    entries = regex.findall(r"(?m)^(title|author|date|lang):(.*)", front_matter[1])
    metadata = {name: regex.sub(r"^[\"']|[\"']$", "", value.strip()) for name, value in entries}
    return metadata, text[front_matter.end() :]

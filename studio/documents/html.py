"""HTML as paragraphs and headings: an EPUB's pages, and Markdown once it is rendered."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import regex
from bs4 import BeautifulSoup, NavigableString, Tag, UnicodeDammit
from markdown_it import MarkdownIt

from studio.documents.manuscript import Manuscript, Part, with_chapters
from studio.documents.markup import well_formed
from studio.documents.pauses import with_plain_pauses

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCKS = {*HEADINGS, "p", "div", "li", "tr", "dt", "dd", "pre", "blockquote", "section", "aside", "figcaption", "hr"}
UNSPOKEN = (  # with page numbers, footnote marks, and the small readings above characters
    r"head, title, script, style, svg, rt, rp, [hidden], [epub\:type~=pagebreak], [epub\:type~=noteref], "
    "[role=doc-pagebreak], [role=doc-noteref]"
)
FRONT_MATTER = regex.compile(r"\A\s*---[^\S\n]*\n((?>[a-z_-]+:.*\n|[ \t-].*\n|\n){1,200}?)(?:---|\.\.\.)[^\S\n]*\n")
# A tag that is no HTML, as in "press <Enter>", is a word to its writer.
STRANGE_TAG = regex.compile(r"<(?=\p{Lu}\p{Ll}[\p{L} ]*>)")


def read_markdown(text: str) -> Manuscript:
    front = FRONT_MATTER.match(text)
    entries = regex.findall(r"(?m)^(title|author):(.*)", front[1] if front else "")
    facts = {name: regex.sub(r"^[\"']|[\"']$", "", value.strip()) for name, value in entries}
    body = STRANGE_TAG.sub("&lt;", with_plain_pauses(text[front.end() if front else 0 :]))
    renderer = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"]).disable("code")
    read = with_chapters(list(parts_of(parsed(renderer.render(body)))))
    return replace(read, title=facts.get("title") or read.title, author=facts.get("author", ""))


def parsed(markup: str | bytes) -> BeautifulSoup:
    text = markup if isinstance(markup, str) else UnicodeDammit(markup, is_html=True).unicode_markup or ""
    with warnings.catch_warnings(action="ignore"):  # it remarks on XHTML, which it reads well
        return BeautifulSoup(well_formed(text), "html.parser")


def parts_of(page: BeautifulSoup) -> Iterator[Part]:
    """Anchors with no text of their own go to the next part."""
    for tag in reversed(page.select(UNSPOKEN)):  # the innermost first, or nested ones take quadratic time
        tag.clear()
    for listing in page.find_all("ol"):
        first = int(start) if regex.fullmatch("[0-9]{1,9}", start := str(listing.get("start"))) else 1
        for number, item in enumerate(listing.find_all("li", recursive=False), first):
            (item.find("p", recursive=False) or item).insert(0, f"{number}. ")
    anchors: list[str] = []
    for block, nodes in _runs(page):
        anchors += [str(name) for node in nodes if isinstance(node, Tag) and (name := node.get("id", node.get("name")))]
        lines = (" ".join(line.split()) for line in "".join(_words(node, block) for node in nodes).split("\n"))
        if text := "\n".join(filter(None, lines)).removeprefix("| "):
            yield Part(text, int(block.name[1]) if block.name in HEADINGS else 0, anchors=tuple(anchors))
            anchors = []


def _runs(page: BeautifulSoup) -> Iterator[tuple[Tag, list[Tag | NavigableString]]]:
    """The nodes between two edges of blocks, with the block that holds them."""
    block: Tag = page
    holders, nodes = {id(page): block}, list[Tag | NavigableString]()
    for node in page.descendants:
        assert isinstance(node, Tag | NavigableString)
        holder = holders[id(node.parent)]
        if isinstance(node, Tag):
            holder = holders[id(node)] = node if node.name in BLOCKS else holder
        if holder is not block:
            yield block, nodes
            block, nodes = holder, []
        nodes.append(node)
    yield block, nodes


def _words(node: Tag | NavigableString, block: Tag) -> str:
    if isinstance(node, Tag):
        return {"br": "\n", "td": " | ", "th": " | "}.get(node.name, "")
    if type(node) is not NavigableString:  # a comment or a declaration
        return ""
    return str(node) if block.name == "pre" else node.replace("\n", " ")

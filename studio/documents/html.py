"""Reading HTML as paragraphs and headings. It serves web pages, EPUB, and Markdown or DOCX once converted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import regex
from bs4 import BeautifulSoup, NavigableString, PageElement, Tag

from studio.documents.details import build_details
from studio.documents.html_parser import NON_TEXT_ELEMENTS, parse_html
from studio.documents.manuscript import Manuscript
from studio.documents.paragraphs import PAGE_GAP, Paragraph, check_length
from studio.documents.structure import build_manuscript
from studio.documents.typography import (
    NOTE_MARK,
    PICTURED_LETTER,
    SUPERSCRIPT_END,
    SUPERSCRIPT_START,
    read_superscripts,
)
from studio.documents.vocabulary import MATTER_TYPES

HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
BLOCKS = {
    *HEADING_LEVELS,
    *("p", "div", "li", "tr", "dt", "dd", "pre", "blockquote", "section", "aside", "figcaption", "hr", "body", "ol"),
    *("article", "main", "nav", "header", "footer", "center", "address", "caption", "table", "ul", "summary"),
}
UNSPOKEN_ELEMENTS = {*NON_TEXT_ELEMENTS, "rt", "rp", "template", "annotation", "annotation-xml"}
UNSPOKEN_TYPES = {"noteref", "backlink"}
HIDING_STYLE = regex.compile(r"(?i)display\s?:\s?none")
RAISING_STYLE = regex.compile(r"(?i)vertical-align\s?:\s?super")
# These match one of an element's classes or types.
PRINTED_NUMBER = regex.compile(
    r"(?:page|pg|line|l|verse)[-_]?(?:num(?:ber)?|no|nr)|fnanchor|noteref|footnote-?(?:ref|reference|anchor)"
)
VERSE = regex.compile(r"poem|poetry|verse|stanza|song|hymn|line-?(?:group|block)|lg")
VERSE_LINE = regex.compile(r"(?:verse-?)?line|i\d{1,2}")
DIRECTION = regex.compile(r"stage-?(?:dir(?:ection)?)?|direction")
SCENE_BREAK = regex.compile(r"(?:scene|section|space)-?break|transition")
INNER_LINK = regex.compile(r"(?!\w+:)(?:.*#|.*\.x?html?$)")
LETTER_PICTURE = regex.compile(
    r"(?i:(?:(?:drop[- ]?cap|decorative|initial|letter|capital):? ){0,3})([\p{Pi}\"']?\p{L})"
)
MAX_LINE_CHARS = 120  # of verse
MAX_LINK_CHARS = 250  # of a line in a contents list

# These control codes stand around parts of a paragraph's text until the paragraph is whole.
LINK_START, LINK_END, NUMBER_START, NUMBER_END = "\x04", "\x05", "\x06", "\x07"
CONTROL_CODES = regex.compile(r"[\x00-\x08\x0e-\x1f\ufeff]")
MARKERS = regex.compile(f"[{LINK_START}-{NUMBER_END}]")
LINK = regex.compile(f"{LINK_START}[^{LINK_START}{LINK_END}]*+{LINK_END}")
# After one of these, a linked number is part of the sentence, and no note's mark.
BEFORE_NUMBER = r"""[-–/§\#\p{Sc}]|(?<!\S)[\p{Pi}„»"']|\b(?:Nos?|Nr|pp?|[Ff]ig|[Vv]ol|[Cc]h)\."""
UNSPOKEN_MARK = regex.compile(
    rf"""{NUMBER_START}[^{NUMBER_START}{NUMBER_END}]{{0,24}}{NUMBER_END}
    | {SUPERSCRIPT_START}[\[(]?{LINK_START}\ ?(?:{NOTE_MARK.pattern}|\w)\ ?{LINK_END}[\])]?{SUPERSCRIPT_END}
    | {LINK_START}\ ?{SUPERSCRIPT_START}\ ?(?:{NOTE_MARK.pattern}|\w)\ ?{SUPERSCRIPT_END}\ ?{LINK_END}
    | \[{LINK_START}\w{{1,4}}{LINK_END}\]
    | {LINK_START}(?:(?<=[^\s(|].)(?<!(?:{BEFORE_NUMBER}).)|(?=[\[*†‡§]))(?:{NOTE_MARK.pattern}){LINK_END}
    | {LINK_START}[↑↩]\ufe0e?{LINK_END}""",
    regex.VERBOSE,
)
WRAPPING_LINE_END = regex.compile(r"\n(?<!\p{L}-\r?\n)|\n(?!\s*+\p{Ll})")  # any but one inside a word
BLANK_LINES = regex.compile(r"\n((?:[^\S\n]*+\n)++)")


def read_html(markup: str, name: str) -> Manuscript:
    """Read a web page or a book that is one HTML file."""
    page = parse_html(markup)
    root = page.find("html")
    title = page.find("title")
    names = {str(meta.get("name", "")).lower().rpartition(".")[2]: meta for meta in page.find_all("meta")}
    stated = {key: str(meta.get("content", "")) for key, meta in names.items()}
    details = build_details(
        stated.get("title") or (title.get_text() if title else ""),
        stated.get("author") or stated.get("creator", ""),
        stated.get("date", ""),
        str(root.get("lang") or root.get("xml:lang", "")) if root else "",
    )
    surroundings = "Rest of the page" if page.find("main") else ""
    paragraphs = extract_paragraphs(page, surroundings)
    check_length(sum(len(paragraph.text) for paragraph in paragraphs), name)
    return build_manuscript(paragraphs, details)


def extract_paragraphs(page: BeautifulSoup, matter: str = "") -> list[Paragraph]:
    """Return a page's spoken paragraphs. With `matter`, whatever is outside its <main> is matter of that name."""
    return PageReader(matter).read(page)


@dataclass(frozen=True, slots=True)
class Context:
    """What the enclosing elements say about a piece of text."""

    block: str = ""  # the name of the nearest block element
    matter: str = ""
    stanza: int = 0  # the id of the element that groups lines of verse
    item_numbers: Iterator[int] | None = None  # directly inside an ordered list


@dataclass(frozen=True, slots=True)
class ElementEnd:
    """What is left to do when all of an element's content has been read."""

    text: str
    ends_block: bool


class PageReader:
    """Walks a page once, and gathers its text into paragraphs. An anchor with no text belongs to the next one."""

    def __init__(self, surroundings: str) -> None:
        self._surroundings = surroundings
        self._paragraphs: list[Paragraph] = []
        self._pieces: list[str] = []
        self._anchors: list[str] = []
        self._item_number = ""
        self._gap = 1
        self._follows_scene_break = False
        self._open_stanza = 0  # the stanza that the last paragraph is, while more lines may join it
        self._stanza_lines: list[str] = []

    def read(self, page: BeautifulSoup) -> list[Paragraph]:
        outermost = Context(matter=self._surroundings)
        # Tags that are never closed can nest too deeply for recursion.
        stack: list[tuple[PageElement | ElementEnd, Context]] = [(ElementEnd("", True), outermost), (page, outermost)]
        while stack:
            node, context = stack.pop()
            if type(node) is NavigableString:
                text = CONTROL_CODES.sub("", node)
                self._pieces.append(text if context.block == "pre" else _unwrap(text))
            elif isinstance(node, ElementEnd):
                self._pieces.append(node.text)
                if node.ends_block:
                    self._end_paragraph(context)
            elif isinstance(node, Tag) and (opened := self._open(node, context)):
                inner = opened[1]
                stack.append(opened)
                stack.extend((child, inner) for child in reversed(node.contents))
        self._close_stanza()
        return self._paragraphs

    def _open(self, tag: Tag, context: Context) -> tuple[ElementEnd, Context] | None:
        """Begin an element, and return its end and the context of its content, unless that is not spoken."""
        types, classes = _tokens(tag, "epub:type", "role"), _tokens(tag, "class")
        is_block = tag.name in BLOCKS
        if is_block:
            self._end_paragraph(context)
        self._anchors += [str(name) for key in ("id", "name") if (name := tag.attrs.get(key))]
        if _is_unspoken(tag, types):
            return None
        words = types + classes
        if is_block or tag.name == "td":
            context = self._open_block(tag, types, words, context)
        start, end = _text_around(tag, words, context)
        self._pieces.append(start)
        return ElementEnd(end, is_block), context

    def _open_block(self, tag: Tag, types: list[str], words: list[str], context: Context) -> Context:
        if tag.name == "li" and context.item_numbers:
            self._item_number = f"{next(context.item_numbers)}. "
        if tag.name == "hr" and "page" in words:
            self._gap = PAGE_GAP
        elif tag.name == "hr" or any(map(SCENE_BREAK.fullmatch, words)):
            self._follows_scene_break = True
        elif tag.name == "p" and not tag.contents:
            self._gap += 1

        matter = "" if tag.name == "main" or "bodymatter" in types else context.matter
        named = (MATTER_TYPES[kind] for kind in types if kind in MATTER_TYPES)
        matter = matter or next(named, "Contents" if tag.name == "nav" else "")
        stanza = context.stanza
        if any(map(VERSE.fullmatch, words)):
            stanza = id(tag.parent if tag.name == "p" else tag)
        elif any(map(VERSE_LINE.fullmatch, words)):
            stanza = stanza or id(tag.parent)
        numbers = count(_first_item_number(tag)) if tag.name == "ol" else None
        return Context(context.block if tag.name == "td" else tag.name, matter, stanza, numbers)

    def _end_paragraph(self, context: Context) -> None:
        text = "".join(self._pieces)
        self._pieces.clear()
        if not text or text.isspace():
            self._gap += context.block == "p" and "\xa0" in text
            return
        is_link = False
        if MARKERS.search(text):
            text = UNSPOKEN_MARK.sub("", text)
            line = " ".join(text.split())
            is_link = len(line) < MAX_LINK_CHARS and 2 * len(LINK.sub("", line)) < len(line)
            text = MARKERS.sub("", text)
        text = read_superscripts(text)
        if context.block != "pre":
            lines = (" ".join(line.split()) for line in text.split("\n"))
            self._add("\n".join(filter(None, lines)).lstrip("| "), context, is_link)
            return
        chunks = BLANK_LINES.split(text.replace("\r", ""))
        for blank_lines, chunk in zip(["", *chunks[1::2]], chunks[::2], strict=True):
            self._gap = max(self._gap, blank_lines.count("\n"))
            self._add(chunk.strip("\n").rstrip(), context, is_link)

    def _add(self, text: str, context: Context, is_link: bool) -> None:
        if not text:
            return
        level = HEADING_LEVELS.get(context.block, 0)
        is_verse = bool(context.stanza) and not level and max(map(len, text.split("\n"))) <= MAX_LINE_CHARS
        stanza = context.stanza if is_verse and "\n" not in text else 0
        if stanza and stanza == self._open_stanza and self._gap == 1 and not self._follows_scene_break:
            self._stanza_lines.append(text)
            self._anchors = []
            return
        self._close_stanza()
        paragraph = Paragraph(self._item_number + text, level, tuple(self._anchors), self._gap, is_link, is_verse)
        self._paragraphs.append(
            replace(paragraph, follows_scene_break=self._follows_scene_break, matter=context.matter)
        )
        self._anchors, self._item_number, self._gap, self._follows_scene_break = [], "", 1, False
        self._open_stanza = stanza

    def _close_stanza(self) -> None:
        if self._stanza_lines:
            self._paragraphs[-1].text = "\n".join([self._paragraphs[-1].text, *self._stanza_lines])
            self._stanza_lines = []


def _unwrap(text: str) -> str:
    """Turn the line ends of the page's source into spaces, but keep one that breaks a word at its hyphen."""
    return WRAPPING_LINE_END.sub(" ", text) if "-\n" in text or "-\r" in text else text.replace("\n", " ")


def _tokens(tag: Tag, *attributes: str) -> list[str]:
    """Return the words of these attributes, without prefixes such as "z3998:" and "doc-"."""
    if not tag.attrs:
        return []
    values = " ".join(value for name in attributes for value in tag.get_attribute_list(name) if value)
    return [word.rpartition(":")[2].removeprefix("doc-") for word in values.lower().split()]


def _is_unspoken(tag: Tag, types: list[str]) -> bool:
    if tag.name in UNSPOKEN_ELEMENTS:
        return True
    is_hidden = "hidden" in tag.attrs or ("style" in tag.attrs and HIDING_STYLE.search(str(tag["style"])))
    return bool(is_hidden) or not UNSPOKEN_TYPES.isdisjoint(types)


def _text_around(tag: Tag, words: list[str], context: Context) -> tuple[str, str]:
    """Return the text that stands for an element's start and for its end."""
    # Only a few characters in such an element are dropped, since one that is never closed holds the text after it.
    if "pagebreak" in _tokens(tag, "epub:type", "role") or any(map(PRINTED_NUMBER.fullmatch, words)):
        return NUMBER_START, NUMBER_END
    if any(map(DIRECTION.fullmatch, words)) and not _has_brackets(tag):
        return "[", "]"
    if tag.name == "sup" or ("style" in tag.attrs and RAISING_STYLE.search(str(tag["style"]))):
        return SUPERSCRIPT_START, SUPERSCRIPT_END
    if tag.name == "a" and INNER_LINK.match(str(tag.attrs.get("href", ""))[:500]):
        return LINK_START, LINK_END
    if tag.name == "img":
        return _pictured_text(str(tag.attrs.get("alt", "")).strip()), ""
    if tag.name == "br" or (tag.name == "span" and context.stanza and any(map(VERSE_LINE.fullmatch, words))):
        return "\n", ""
    return (" | ", "") if tag.name in ("td", "th") else ("", "")


def _has_brackets(tag: Tag) -> bool:
    neighbours = (tag.previous_element, tag.next_element)
    before, first = (one.strip() if isinstance(one, NavigableString) else "" for one in neighbours)
    return before.endswith(("[", "(")) or first.startswith(("[", "(")) or (tag.name in BLOCKS and not first)


def _pictured_text(alt: str) -> str:
    """Return the letter that a picture shows. Its description is not spoken."""
    if not (letter := LETTER_PICTURE.fullmatch(alt)):
        return ""
    return letter[1] + PICTURED_LETTER if letter[1].isupper() else letter[1]


def _first_item_number(ordered_list: Tag) -> int:
    start = str(ordered_list.get("start"))
    return int(start) if regex.fullmatch("[0-9]{1,9}", start) else 1

"""Parsing HTML and XML as they really come, in linear time and without losing words to their flaws."""

from html import unescape
from html.parser import HTMLParser

import regex
from bs4 import BeautifulSoup, Tag, UnicodeDammit

NON_TEXT_ELEMENTS = ("head", "script", "style", "svg", "title")
CODE_ELEMENTS = ("script", "style")  # what looks like a tag inside one is part of its code

ATTRIBUTE = r"""[^\s<>="'/]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>="']++))?+"""
VALID_START_TAG = regex.compile(rf"<[A-Za-z][\w:.-]*+(?:\s++{ATTRIBUTE}){{0,60}}+\s*+/?>")
MAX_INVALID_TAG_CHARS = 4000  # a longer one loses its attributes
MARKUP_START = regex.compile(r"<[A-Za-z/!?]")
TAG_START = regex.compile(r"<(?:/|\?|!\[?)?[A-Za-z][\w:.-]{0,99}")
NON_TEXT_END_TAG = regex.compile(rf"(?i)</({'|'.join(NON_TEXT_ELEMENTS)})\b")
OVERLONG_REFERENCE = regex.compile(r"&(?=#\d{8})")  # `unescape` raises on thousands of digits


class TolerantHtmlParser(HTMLParser):
    """Parses a page into a Beautiful Soup tree, without losing words to markup that is never closed.

    By the HTML standard, an unclosed comment, quote or `<script>` hides the rest of the page. Older versions of
    Python's parser also take quadratic time over them. So the parser is fed one tag at a time, and whatever it cannot
    finish is kept as text.
    """

    def __init__(self, markup: str) -> None:
        super().__init__()
        self._markup = markup
        self._position = 0
        self._page = BeautifulSoup("", "html.parser")
        self._last_end_tags = {found[1].lower(): found.start() for found in NON_TEXT_END_TAG.finditer(markup)}

    def parse(self) -> BeautifulSoup:
        markup = self._markup
        last_comment_end, last_cdata_end = markup.rfind("-->"), markup.rfind("]]>")
        while (start := self._position) < len(markup):
            if markup.startswith("<!--", start) and start < last_comment_end:
                end = markup.index("-->", start) + len("-->")
            elif markup.startswith("<![CDATA[", start) and start < last_cdata_end:
                end = markup.index("]]>", start) + len("]]>")
                self.handle_data(markup[start:end].removeprefix("<![CDATA[").removesuffix("]]>"))
            elif tag := VALID_START_TAG.match(markup, start):  # its quoted values may hold anything, even tags
                end = tag.end()
                self.feed(OVERLONG_REFERENCE.sub("&amp;", tag[0]))
                self.reset()
            else:
                following = MARKUP_START.search(markup, start + 1)
                end = following.start() if following else len(markup)
                text = self._feed_tag(OVERLONG_REFERENCE.sub("&amp;", markup[start:end]))
                self.handle_data(unescape(text))
            self._position = end
        self._page.endData()
        return self._page

    def _feed_tag(self, source: str) -> str:
        """Parse the tag that `source` begins with, if it has a whole one, and return the text that is left."""
        tag = TAG_START.match(source)
        if not tag or ">" not in source:
            return source
        if tag[0][1] in "!?":  # a declaration or a processing instruction
            return source.partition(">")[2]
        self.feed(source[:MAX_INVALID_TAG_CHARS])
        unparsed = self.rawdata + source[MAX_INVALID_TAG_CHARS:]
        self.reset()
        if unparsed == source:  # its attributes are broken or too long
            return self._feed_tag(f"{tag[0]}>") + source.partition(">")[2]
        return unparsed

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._enclosing_code_element():
            return
        if tag in NON_TEXT_ELEMENTS and self._last_end_tags.get(tag, -1) < self._position:
            self.handle_data(f"<{tag}>")
        elif self._open_element(tag, attrs).is_empty_element:
            self.handle_endtag(tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if not self._enclosing_code_element():
            self._open_element(tag, attrs)
            self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if self._enclosing_code_element() in (None, tag):
            self._page.handle_endtag(tag)

    def handle_data(self, data: str) -> None:
        if data:
            self._page.handle_data(data)

    def _enclosing_code_element(self) -> str | None:
        """Return "script" or "style" while the parser is inside such an element."""
        current = self._page.currentTag
        return current.name if current is not None and current.name in CODE_ELEMENTS else None

    def _open_element(self, tag: str, attrs: list[tuple[str, str | None]]) -> Tag:
        element = self._page.handle_starttag(tag, None, None, {name: value or "" for name, value in attrs})
        assert element is not None
        return element


def parse_html(markup: str | bytes) -> BeautifulSoup:
    """Parse a page. Bytes that are not UTF-8 are decoded in the encoding that the page declares."""
    if isinstance(markup, bytes):
        markup = UnicodeDammit(markup, user_encodings=["utf-8"], is_html=True).unicode_markup or ""
    return TolerantHtmlParser(markup).parse()

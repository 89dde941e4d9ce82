"""Mending HTML for Python's parser, which loses words, fails or takes quadratic time where something is left open."""

import html

import regex

COMMENT = regex.compile(r"(?s)<!--.*?-->")
PLAIN_SECTION = regex.compile(r"(?s)<!\[CDATA\[(.*?)\]\]>")
ATTRIBUTE = r"""[^\s<>="'/]++(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s<>="']++))?+"""
MARK = regex.compile(
    rf"(?P<tag></?(?P<name>[A-Za-z][\w:.-]*+))(?:(?P<sound>(?:\s++{ATTRIBUTE}){{0,60}}+\s*+/?>)|[^<>]*+>)"
    r"|(?P<declaration><(?:!\[?|\?)[A-Za-z][^<>]*+>)"
    r"|<|&(?=#(?![0-9]{1,7};|[xX][0-9a-fA-F]{1,6};))"
)
SWALLOWING = ("head", "script", "style", "svg", "title")  # nothing in them is spoken
SWALLOWING_END = regex.compile(rf"(?i)</({'|'.join(SWALLOWING)})\b")
ESCAPES = {"<": "&lt;", "&": "&amp;"}


def well_formed(markup: str) -> str:
    """Without comments and declarations. What only looks like the start of a tag is text."""
    closed, end, rest = markup.rpartition("-->")
    markup = COMMENT.sub("", closed + end) + rest
    closed, end, rest = markup.rpartition("]]>")
    markup = PLAIN_SECTION.sub(lambda section: html.escape(section[1]), closed + end) + rest
    last_ends = {found[1].lower(): found.start() for found in SWALLOWING_END.finditer(markup)}

    def mended(mark: regex.Match[str]) -> str:
        if not mark["tag"]:
            return "" if mark["declaration"] else ESCAPES[mark[0]]
        name, is_empty = mark["name"].lower(), mark[0].endswith("/>")
        if name in SWALLOWING and not is_empty and last_ends.get(name, -1) < mark.start():
            return f"&lt;{mark['name']}>"
        return mark[0] if mark["sound"] else mark["tag"] + ("/>" if is_empty else ">")

    return MARK.sub(mended, markup)

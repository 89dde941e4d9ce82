"""This module reads ChordPro's directives, such as `{title: Row Me}` and `{start_of_chorus}`."""

from collections.abc import Iterator

import regex

from studio.text.lyrics.headings import LINE_REPEAT, parse_heading

SECTION_END = "\0"  # a line that closes a section; tidied text cannot hold this character

DIRECTIVE = regex.compile(r"\{ ?(?P<name>[A-Za-z_]++)(?:-\w++)?(?:[: ] ?(?P<value>[^{}]*+))?\}")
SHORT_DIRECTIVES = {
    f"{edge[0]}o{part[0]}": f"{edge}_of_{part}"
    for edge in ("start", "end")
    for part in ("chorus", "verse", "bridge", "tab", "grid")
}
UNSUNG_PARTS = {"tab", "grid", "abc", "ly", "svg", "textblock"}
COMMENTS = {"c", "ci", "cb", "comment", "comment_italic", "comment_box", "highlight"}
OTHER_DIRECTIVES = regex.compile(
    "title|t|subtitle|st|artist|composer|lyricist|copyright|album|year|key|time|tempo|duration|capo|meta|define|chord"
    r"|transpose|columns|col|colb|np|ns|ng|image|\w+_\w+|\w+(?:font|size|colour)"
)


def apply_directives(lines: list[str]) -> Iterator[str]:
    """Turn ChordPro's sections into headings, and leave out its other directives, its comments and its tablature."""
    directives = [_parse_directive(line) for line in lines]
    # "{time to go}" may be sung, so at least one directive must have a form that no lyric has.
    if not any(found and (":" in line or " " not in line) for line, found in zip(lines, directives, strict=True)):
        yield from lines
        return
    is_unsung = False
    for line, directive in zip(lines, directives, strict=True):
        if not directive:
            if not (is_unsung or line.startswith("#")):
                yield line
            continue
        name, value = directive
        edge, _, part = name.partition("_of_")
        repeat = value if LINE_REPEAT.fullmatch(value) else ""
        is_unsung = edge == "start" and part in UNSUNG_PARTS
        if edge == "end" and part not in UNSUNG_PARTS:
            yield SECTION_END
        elif name == "chorus":
            yield f"[Repeat chorus {repeat}]"
        elif (edge == "start" and not is_unsung) or name in COMMENTS:
            tags = (f"[{label.strip('[]:')}]" for label in (value, part.replace("_", "-")))
            yield from filter(None, [next(filter(parse_heading, tags), ""), repeat])


def _parse_directive(line: str) -> tuple[str, str] | None:
    """Return the long name and the value of the directive that a line is, if it is one."""
    if not (directive := DIRECTIVE.fullmatch(line)):
        return None
    name = SHORT_DIRECTIVES.get(directive["name"].lower(), directive["name"].lower())
    if not (directive["name"] == "chorus" or name in COMMENTS or OTHER_DIRECTIVES.fullmatch(name)):
        return None
    return name, (directive["value"] or "").removeprefix("label=").strip("\"' ")

"""This module turns pasted lyrics into a plain sheet: a tag for each section, and every line as often as it is sung.

A sheet that is already plain stays as it is. Whatever may be a word of the song is kept.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.text.cleanup import tidy_text
from studio.text.lyrics.chordpro import SECTION_END, apply_directives
from studio.text.lyrics.chords import mark_spaced_chords, strip_chords
from studio.text.lyrics.headings import (
    DIRECTION,
    Heading,
    HeadingStyle,
    break_at_repeats,
    is_direction,
    parse_heading,
    split_repeat,
)
from studio.text.lyrics.markup import plain_text, strip_decoration, untimed_lines

MAX_PASSES = 8  # each removes a layer of markup, and real sheets need two or three
MAX_VERSE_NUMBER = 99
INSTRUMENTAL = "[instrumental]"
# With no words under it, the heading of one of these stands for the earlier section.
RECURRING = {"chorus", "pre-chorus", "post-chorus", "hook"}
# What a model with few tags gets for a section that it does not know. The rest become breaks.
NEAREST_TAGS = {
    "post-chorus": "chorus",
    "build": "pre-chorus",
    "tag": "bridge",
    "vamp": "bridge",
    "riff": "inst",
    "interlude": "inst",
    "instrumental": "inst",
    "fade out": "outro",
}

TAG = regex.compile(r"\[[^\[\]\n]*+\]")
SINGER = regex.compile(r"^\[[^\[\]]{1,60}:\]")
VERSE_NUMBER = regex.compile(r"(\d\d?)[.)](?: (?=\p{L})|$)")
OPENING_BAR = regex.compile(r"^(?:\|\|?:|𝄆) ?")
CLOSING_BAR = regex.compile(r" ?(?::\|\|?|𝄇)$")

KnownTags = frozenset[str] | None


@dataclass
class Section:
    """A heading and the lines under it. Lines that no heading covers form a section without one."""

    heading: Heading | None = None
    lines: list[str] = field(default_factory=list)
    typed_tag: str = ""  # the heading as typed, if the model knows it in that form
    joint: str = "\n"  # what stands between that tag and the first line


@lru_cache(maxsize=8)  # the web UI cleans the same lyrics again whenever another control changes
def clean_lyrics(lyrics: str, max_chars: int, known_tags: KnownTags = None) -> str:
    """Return the lyrics as the model should read them. Cleaning the result again changes nothing.

    `known_tags` names the only section tags that the model has, such as "verse". Without it, the model reads tags as
    text, and they keep their numbers and directions. Raise `InputError` if the repeats come to more than `max_chars`,
    or if nothing is left to sing.
    """
    sheet = lyrics
    for _ in range(MAX_PASSES):
        cleaned = _clean_once(sheet, max_chars, known_tags)
        if cleaned == sheet:
            break
        sheet = cleaned
    else:
        raise InputError("These lyrics have markup within markup, too deep to remove; paste them as plain text.")

    was_only_tags = TAG.search(sheet) and not _has_words([lyrics])
    if lyrics.strip() and not (_has_words([sheet]) or was_only_tags or INSTRUMENTAL in sheet.lower()):
        raise InputError(
            "These lyrics have no words to sing, only chords, marks or credits; "
            f"add the words, or give {INSTRUMENTAL} for a song without any."
        )
    return sheet


def lyrics_warnings(sheet: str, known_tags: KnownTags = None) -> list[str]:
    """Return what the user should know about a cleaned sheet before waiting for the song."""
    tags = [tag for tag in TAG.findall(sheet) if tag.lower() != INSTRUMENTAL]
    if tags and not _has_words([sheet]) and "[inst" not in sheet.lower():
        return ["These lyrics have tags but no words, so the song will be an instrumental."]
    if known_tags and (unknown := [tag for tag in tags if not _is_known(tag, known_tags)]):
        return [
            f"The model does not know the tag {shorten(unknown[0], 40)}, and may sing it; remove it or its brackets."
        ]
    return []


def _clean_once(text: str, max_chars: int, known_tags: KnownTags) -> str:
    lines = _collect(untimed_lines(plain_text(mark_spaced_chords(text))), max_chars, slack=len(text))
    lines = _number_verses(strip_chords(strip_decoration(list(apply_directives(lines)))))
    lines = [part for line in lines for part in _separate_tags(line, known_tags)]
    # A model with few tags counts line breaks, so a sheet that was typed for it keeps its layout around them.
    was_plain = "\n".join(lines) == tidy_text(text)
    sections = _split_sections(lines, known_tags if was_plain else None)
    if known_tags and not any(_has_words(section.lines) for section in sections):
        known_tags |= {"instrumental"}  # this is how a song without words is asked for, even where it is no token
    sheet = _collect(_write_sections(_expand_sections(sections, max_chars), known_tags), max_chars)
    text = tidy_text("\n".join(sheet))
    _require_within_limit(len(text), max_chars)
    return text


def _collect(lines: Iterable[str], max_chars: int, slack: int = 0) -> list[str]:
    """Return the lines as a list, but stop as soon as they pass the limit. `slack` allows for markup still in them."""
    collected = []
    chars = 0
    for line in lines:
        chars += len(line)
        _require_within_limit(chars - slack, max_chars)
        collected.append(line)
    return collected


def _require_within_limit(chars: int, max_chars: int) -> None:
    if chars > max_chars:
        raise InputError(
            f"With their repeats written out, these lyrics are over the limit of {max_chars:,} characters; "
            "shorten them or repeat less."
        )


def _has_words(lines: Iterable[str]) -> bool:
    return any(character.isalnum() for line in lines for character in TAG.sub("", line))


def _is_known(tag: str, known_tags: KnownTags) -> bool:
    return tag[1:-1].lower() in (known_tags or ())


# Reading the sections.


def _number_verses(lines: list[str]) -> list[str]:
    """Turn the numbers that open a hymn's stanzas into headings, if they count up from 1."""
    marks = {
        index: mark
        for index, (above, line) in enumerate(zip(["", *lines], lines, strict=False))
        if not above and (mark := VERSE_NUMBER.match(line))
    }
    if len(marks) < 2 or [int(mark[1]) for mark in marks.values()] != list(range(1, len(marks) + 1)):
        return lines
    headed = {index: f"[Verse {mark[1]}] {lines[index][mark.end() :]}" for index, mark in marks.items()}
    return [headed.get(index, line) for index, line in enumerate(lines)]


def _separate_tags(line: str, known_tags: KnownTags) -> list[str]:
    """Start a new line at a heading within a line, and leave out the tags that are of no use to the model."""

    def rewrite(found: regex.Match[str]) -> str:
        tag = found[0]
        if _is_known(tag, known_tags):
            return tag
        if parse_heading(tag):
            return f"\n{tag}"
        if DIRECTION.search(tag):  # more than two words may be a backing vocal
            return "" if known_tags and len(tag.split()) <= 2 and is_direction(tag) else tag
        return "" if SINGER.match(tag) else tag

    parts = [" ".join(part.split()) for part in TAG.sub(rewrite, line).split("\n")]
    return [part for part in parts if part] if line else [""]


def _split_sections(lines: list[str], verbatim_tags: KnownTags) -> list[Section]:
    headings = [parse_heading(line) for line in lines]
    has_loose_headings = any(
        heading.style is not HeadingStyle.BRACKETS and not heading.is_doubtful for heading in headings if heading
    )
    sections = [Section()]
    for above, line, heading in zip(["", *lines], lines, headings, strict=False):
        if heading and heading.is_doubtful:
            # A word such as "Bridge" is a heading only above a stanza, and in a sheet that writes its headings so.
            is_marked = heading.style is HeadingStyle.ENCLOSED
            heading = heading if not above and (has_loose_headings or is_marked) else None
        if line == SECTION_END:
            sections.append(Section())
        elif not heading:
            sections[-1].lines.append(line)
        else:
            sections.append(_open_section(line, heading, verbatim_tags))
    return sections


def _open_section(line: str, heading: Heading, verbatim_tags: KnownTags) -> Section:
    section = Section(heading, [heading.rest] if heading.rest else [])
    typed = line.removesuffix(heading.rest)
    if typed.startswith("[") and _is_known(typed.strip(), verbatim_tags):
        section.typed_tag = typed.strip()
        section.joint = typed.removeprefix(section.typed_tag) if heading.rest else "\n"
    return section


# Writing out the repeats.


def _expand_sections(sections: list[Section], max_chars: int) -> Iterator[Section]:
    """Yield each section as often as it is sung, with the words of an earlier one where it only names that."""
    has_verses = any(section.heading and section.heading.kind == "verse" for section in sections)
    earlier: dict[tuple[str, int | None], Section] = {}
    for section in sections:
        if not (heading := section.heading):
            yield replace(section, lines=_expand_lines(section.lines, max_chars))
            continue
        lines = section.lines
        if lines and (mark := split_repeat(lines[0]))[1] and not mark[0]:  # it stands under the heading
            heading = replace(heading, times=mark[1])
            lines = lines[1:]
        lines = _expand_lines(lines, max_chars)

        keys = [(heading.name, heading.number), (heading.name, None), (heading.kind, None)]
        is_numbered_verse = heading.kind == "verse" and heading.number
        original = next((earlier[key] for key in keys[: 1 if is_numbered_verse else 3] if key in earlier), None)
        if original and _stands_for(original, heading, lines, has_verses):
            body, after = _trim(original.lines), lines
        else:
            # Where verses have no headings, a blank line is all that ends a chorus.
            body, after = _split_body(lines, at_first_blank=not has_verses)
            if _has_words(body):
                earlier |= dict.fromkeys(keys, Section(heading, body))
                if heading.kind in RECURRING and not heading.number:  # "Chorus 1" may later name the first of them
                    earlier.setdefault((heading.name, 1), Section(heading, body))

        for _ in range(heading.times - 1 if _has_words(body) else 0):
            yield replace(section, lines=[*body, ""])
        yield replace(section, lines=[*body, *after])


def _stands_for(original: Section, heading: Heading, lines: list[str], has_verses: bool) -> bool:
    """Tell whether a heading asks for an earlier section again, instead of heading words of its own."""
    if heading.is_instrumental or _trim(lines)[:1] == _trim(original.lines)[:1]:
        return False
    if heading.recalls:
        return not heading.rest
    if not _has_words(lines):
        return heading.kind in RECURRING or bool(heading.kind == "verse" and heading.number)
    # Where verses have no headings, the stanza after a blank line is the next verse.
    return heading.kind in RECURRING and not (has_verses or lines[0]) and bool(original.lines[0])


def _split_body(lines: list[str], at_first_blank: bool) -> tuple[list[str], list[str]]:
    """Split the lines under a heading into its own, and the blank lines or other stanzas that follow."""
    filled = [index for index, line in enumerate(lines) if line]
    if not filled:
        return [], lines
    end = filled[-1] + 1
    if at_first_blank and "" in lines[filled[0] : end]:
        end = lines.index("", filled[0])
    return lines[:end], lines[end:]


def _trim(lines: list[str]) -> list[str]:
    """Return the lines from the first that is not blank."""
    return lines[next((index for index, line in enumerate(lines) if line), len(lines)) :]


def _expand_lines(lines: list[str], max_chars: int) -> list[str]:
    """Write out a mark at a line's end for that line, one on its own line for the stanza, and `|: repeat bars :|`."""
    written: list[str] = []
    chars = 0
    stanza_start = 0
    bar_start = None
    for line in chain.from_iterable(map(break_at_repeats, lines)):
        words, times = split_repeat(line)
        words, opens = OPENING_BAR.subn("", words)
        words, closes = CLOSING_BAR.subn("", words)
        if not line:
            written += [""] if written[-1:] != [""] else []
            continue
        if words and written[-1:] == [""]:
            stanza_start = len(written)
        if opens:
            bar_start = len(written)
        if words:
            written.append(words)
        elif times and written[-1:] == [""]:
            written.pop()

        if closes:
            start = stanza_start if bar_start is None else bar_start
            times = times or 2
            bar_start = None
        else:
            start = len(written) - 1 if words else stanza_start
        if times and times > 1:
            repeated = written[start:]
            chars += (times - 1) * sum(len(line) + 1 for line in repeated)
            _require_within_limit(chars, max_chars)
            written += repeated * (times - 1)
            stanza_start = len(written) if closes or not words else stanza_start
    return written


# Writing the tags.


def _write_sections(sections: Iterable[Section], known_tags: KnownTags) -> Iterator[str]:
    verse = 0
    for section in sections:
        heading, lines = section.heading, section.lines
        if not heading:
            yield from lines
            continue
        if section.typed_tag:
            yield section.joint.join([section.typed_tag.lower(), *lines[:1]])
            yield from lines[1:]
            continue
        if heading.kind == "verse":
            verse = heading.number or min(verse + 1, MAX_VERSE_NUMBER)
        yield _basic_tag(heading, lines, known_tags) if known_tags else _full_tag(heading, verse)
        yield from _trim(lines) if _has_words(lines) else lines


def _basic_tag(heading: Heading, lines: list[str], known_tags: frozenset[str]) -> str:
    """Return the nearest of a model's few tags."""
    name = heading.kind if heading.kind in known_tags else NEAREST_TAGS.get(heading.kind, "break")
    is_played = name != heading.kind or heading.is_instrumental
    if name in RECURRING and is_played and not _has_words(lines):  # or it would stand for an earlier section
        name = NEAREST_TAGS["instrumental"]
    return f"[{name}]"


def _full_tag(heading: Heading, verse: int) -> str:
    """Return a tag in the one spelling that every way of writing it shares, with the verses numbered."""
    name = f"{heading.prefix} {heading.kind}".strip().title()
    number = f" {verse}" if heading.kind == "verse" else ""
    return f"[{name}{number} - {heading.note}]" if heading.note else f"[{name}{number}]"

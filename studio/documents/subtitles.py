"""SRT and WebVTT.

pysubs2 reads each cue's times and words. It takes a timestamp that it cannot read, a cue's name or a comment for
more words of the cue before, so the file is cut into cues here, where lines can be counted.
"""

import html
from dataclasses import dataclass, field

import pysubs2
import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.documents.manuscript import CueTiming, Manuscript, TextBlock

MAX_CUE_END_S = 24 * 3600
MAX_CUE_CHARS = 20_000  # characters
STAMP = r"(?:(\d{1,2}):)?([0-5]?\d):([0-5]\d)(?:[.,:](\d{1,3}))?"
ARROW = r"[-–—]+\s?>|→"
TIMES = regex.compile(rf"{STAMP}\s*(?:{ARROW})\s*{STAMP}(?:\s+[\w-]+:\S+)*")
BRIEF = r"\S{0,20}"  # a part of a mistyped time
MEANT_AS_TIMES = regex.compile(
    rf"(?=.{{0,60}}[>→])(?:(?:{BRIEF}\d[:.,;]{BRIEF}(?:\s\d+)?)?\s*(?:{ARROW})\s*{BRIEF}\d[:.]\d"
    rf"|{BRIEF}\d:\d{BRIEF}\s*(?:{ARROW}))"
)
BEGINS_WITH_A_TIME = regex.compile(r"\d+:\d+:\d+|\d+:\d+[.,]\d{3}")
NOT_CUES = regex.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")
VOICE = regex.compile(r"<v(?:\.[^\s<>]*)?\s+([^>]{1,60})>")
NOT_WORDS = regex.compile(r"<rt>[^<]*</rt>|<\d[\d:.]+>|\{\\[^{}]*\}")
DASHED_LINE = regex.compile(r"(?m)^[-–]\s*(?!\d)")  # two people in one cue


@dataclass
class Cue:
    number: str
    line: int
    times: str  # in SRT's own spelling
    lines: list[str] = field(default_factory=list)


def is_subtitles(text: str) -> bool:
    opening = [line.strip() for line in text.lstrip()[:400].split("\n") if line.strip()][:2]
    return any(line.startswith("WEBVTT") or TIMES.fullmatch(line) for line in opening)


def read_subtitles(text: str, name: str) -> Manuscript:
    cues, above = _cues([" ".join(line.split()) for line in text.split("\n")], name)
    if not cues:
        raise InputError(f"{name} has no cue with times like 00:00:01,000 --> 00:00:03,000; check the file.")
    blocks = [block for cue in cues for block in _blocks(cue, name)]
    blocks.sort(key=lambda block: block.timing.start_s if block.timing else 0)
    cautions = [f"{shorten(above, 60)!r} comes before the first cue, so it is not spoken."] if above else []
    return Manuscript(tuple(blocks), cautions=tuple(cautions))


def _cues(lines: list[str], name: str) -> tuple[list[Cue], str]:
    """Also returns any text above the first."""
    is_vtt, in_a_comment = next(filter(None, lines), "").startswith("WEBVTT"), False
    filled = [index for index, line in enumerate(lines) if line]
    cues, above, label = list[Cue](), list[str](), ""
    for index, following in zip(filled, [*filled[1:], None], strict=False):
        line, after = lines[index], "" if following is None else lines[following]
        opens = not (index and lines[index - 1])
        in_a_comment = bool(is_vtt and NOT_CUES.match(line)) if opens else in_a_comment
        is_numbered = opens or not cues or cues[-1].number.isdecimal()  # else a number may be the cue's last word
        if TIMES.fullmatch(line) or label or (not in_a_comment and MEANT_AS_TIMES.match(line)):
            cues.append(Cue(label, index + 1, _times(line, index + 1, name)))
            label, in_a_comment = "", False
        elif in_a_comment:
            continue
        elif (
            line.isdecimal() and is_numbered and (MEANT_AS_TIMES.match(after) or BEGINS_WITH_A_TIME.match(after))
        ) or (opens and following == index + 1 and (line.isdecimal() or (is_vtt and MEANT_AS_TIMES.match(after)))):
            label = line
        else:
            (cues[-1].lines if cues else above).append(line)
    for place, cue in enumerate(cues, 1):
        cue.number = cue.number or str(place)
    return cues, " ".join(above)


def _times(line: str, number: int, name: str) -> str:
    if not (found := TIMES.fullmatch(line)):
        raise InputError(
            f"Line {number} of {name} should hold a cue's times, but {shorten(line, 60)!r} cannot be read; "
            "write them like 00:01:02,500 --> 00:01:04,000."
        )
    parts = found.groups("0")
    return "{}:{}:{},{} --> {}:{}:{},{}".format(*parts)


def _blocks(cue: Cue, name: str) -> list[TextBlock]:
    """One for each of its voices."""
    if len(written := "\n".join(cue.lines)) > MAX_CUE_CHARS:
        raise InputError(
            f"The cue at line {cue.line} of {name} is over the limit of {MAX_CUE_CHARS:,} characters; split it."
        )
    first, *rest = VOICE.split(DASHED_LINE.sub("", NOT_WORDS.sub("", written)))
    blocks = []
    for speaker, words in zip(["", *rest[::2]], [first, *rest[1::2]], strict=True):
        # The last line keeps a closing number from being taken for the next cue's.
        event = pysubs2.SSAFile.from_string(f"{cue.times}\n{words}\n<i></i>", "srt")[0]
        if not event.start <= event.end <= 1000 * MAX_CUE_END_S:
            fault = "ends before it starts" if event.end < event.start else f"ends after {MAX_CUE_END_S // 3600} hours"
            raise InputError(f"The cue at line {cue.line} of {name} {fault}; correct its times.")
        text = regex.sub(r"\{\\\w\d\}", "", event.text).replace(r"\N", "\n").replace(r"\h", " ")
        if text := html.unescape(text).strip():
            timing = CueTiming(cue.number, event.start / 1000, event.end / 1000)
            blocks.append(TextBlock(text, html.unescape(speaker).strip(), timing=timing))
    return blocks

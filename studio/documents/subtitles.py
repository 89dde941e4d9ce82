"""Reading subtitles, with the parser for SRT and WebVTT.

Subtitle libraries take a mistyped timestamp, a cue's name or a comment for more words of the previous cue. This parser
accepts the usual slips of hand-edited files, and reports a timestamp that it cannot read with its line number.
"""

from dataclasses import replace

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.documents import ass
from studio.documents.cues import SubtitleCue, build_subtitle_manuscript
from studio.documents.manuscript import CueTiming, Manuscript

MAX_CUE_END_S = 24 * 3600
MAX_CUE_CHARS = 20_000

TIMESTAMP = r"(?:(\d{1,2}):)?([0-5]?\d):([0-5]\d)(?:[.,:](\d{1,3}))?"
ARROW = r"[-–—]+\s?>|→"
TIMING_LINE = regex.compile(rf"{TIMESTAMP}\s*(?:{ARROW})\s*{TIMESTAMP}(?:\s+[\w-]+:\S+)*")
TYPO = r"\S{0,20}"  # any part of a mistyped timestamp
MEANT_AS_TIMING_LINE = regex.compile(
    rf"(?=.{{0,60}}[>→])(?:(?:{TYPO}\d[:.,;]{TYPO}(?:\s\d+)?)?\s*(?:{ARROW})\s*{TYPO}\d[:.]\d"
    rf"|{TYPO}\d:\d{TYPO}\s*(?:{ARROW}))"
)
BEGINS_WITH_TIMESTAMP = regex.compile(r"\d+:\d+:\d+|\d+:\d+[.,]\d{3}")
VTT_METADATA = regex.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?:\s|$)")


def is_subtitles(text: str) -> bool:
    """Return whether the text begins like an SRT, WebVTT or SubStation Alpha file."""
    opening = [line.strip() for line in text.lstrip()[:400].split("\n") if line.strip()][:2]
    return any(line.startswith("WEBVTT") or TIMING_LINE.fullmatch(line) or ass.HEADER.match(line) for line in opening)


def read_subtitles(text: str, name: str) -> Manuscript:
    """Return the cues as timed blocks, in the order of their starts. Messages call the file `name`."""
    lines = [" ".join(line.split()) for line in text.split("\n")]
    is_ass = any(map(ass.HEADER.fullmatch, lines))
    cues, preamble = (ass.parse_ass_cues(lines, name), "") if is_ass else _parse_cues(lines, name)
    if not cues:
        raise InputError(f"{name} has no cue with times like 00:00:01,000 --> 00:00:03,000; check the file.")
    for cue in cues:
        _check_cue(cue, name)
    cues.sort(key=lambda cue: cue.timing.start_s)
    manuscript = build_subtitle_manuscript(cues)
    warnings = (f"{shorten(preamble, 60)!r} comes before the first cue, so it is not spoken.",) if preamble else ()
    return replace(manuscript, cautions=(*warnings, *manuscript.cautions))


def _parse_cues(lines: list[str], name: str) -> tuple[list[SubtitleCue], str]:
    """Return the cues, and any text that comes before the first."""
    filled = [index for index, line in enumerate(lines) if line]
    is_vtt = bool(filled) and lines[filled[0]].startswith("WEBVTT")
    cues: list[SubtitleCue] = []
    preamble: list[str] = []
    identifier = ""  # the number or name on the line before, which the times must follow
    in_metadata = False
    for index, next_index in zip(filled, [*filled[1:], None], strict=False):
        line = lines[index]
        next_line = "" if next_index is None else lines[next_index]
        opens_block = index == 0 or not lines[index - 1]
        if opens_block:
            in_metadata = is_vtt and bool(VTT_METADATA.match(line))

        if identifier or TIMING_LINE.fullmatch(line) or (not in_metadata and MEANT_AS_TIMING_LINE.match(line)):
            start_s, end_s = _parse_times(line, index + 1, name)
            cues.append(SubtitleCue(CueTiming(identifier, start_s, end_s), index + 1))
            identifier = ""
            in_metadata = False
        elif not in_metadata:
            # Where cues have no numbers, a number before the next times is the last word of a cue.
            expects_number = opens_block or not cues or cues[-1].timing.number.isdecimal()
            heads_block = opens_block and next_index == index + 1
            if _is_identifier(line, next_line, expects_number, heads_block, is_vtt):
                identifier = line
            else:
                (cues[-1].lines if cues else preamble).append(line)

    for number, cue in enumerate(cues, 1):
        cue.timing = replace(cue.timing, number=cue.timing.number or str(number))
    return cues, " ".join(preamble)


def _is_identifier(line: str, next_line: str, expects_number: bool, heads_block: bool, is_vtt: bool) -> bool:
    """Return whether a line is a cue's number or, in WebVTT, its name."""
    if not line.isdecimal():
        return is_vtt and heads_block and bool(MEANT_AS_TIMING_LINE.match(next_line))
    precedes_times = MEANT_AS_TIMING_LINE.match(next_line) or BEGINS_WITH_TIMESTAMP.match(next_line)
    return heads_block or (expects_number and bool(precedes_times))


def _parse_times(line: str, line_number: int, name: str) -> tuple[float, float]:
    if not (found := TIMING_LINE.fullmatch(line)):
        raise InputError(
            f"Line {line_number} of {name} should hold a cue's times, but {shorten(line, 60)!r} cannot be read; "
            "write them like 00:01:02,500 --> 00:01:04,000."
        )
    fields = found.groups("0")
    return _to_seconds(*fields[:4]), _to_seconds(*fields[4:])


def _to_seconds(hours: str, minutes: str, seconds: str, decimals: str) -> float:
    whole_s = 3600 * int(hours) + 60 * int(minutes) + int(seconds)
    return (1000 * whole_s + int(decimals.ljust(3, "0"))) / 1000


def _check_cue(cue: SubtitleCue, name: str) -> None:
    subject = f"The cue at line {cue.line_number} of {name}"
    if len("\n".join(cue.lines)) > MAX_CUE_CHARS:
        raise InputError(f"{subject} is over the limit of {MAX_CUE_CHARS:,} characters; split it.")
    if cue.timing.end_s < cue.timing.start_s:
        raise InputError(f"{subject} ends before it starts; correct its times.")
    if cue.timing.end_s > MAX_CUE_END_S:
        raise InputError(f"{subject} ends after {MAX_CUE_END_S // 3600} hours; correct its times.")

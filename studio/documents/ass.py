"""Reading the cues of SubStation Alpha subtitles, which are .ass and .ssa files."""

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.documents.cues import SubtitleCue
from studio.documents.manuscript import CueTiming

HEADER = regex.compile(r"(?i)\s*\[(?:Script Info|Events)\]")
DEFAULT_FIELDS = ["layer", "start", "end", "style", "name", "marginl", "marginr", "marginv", "effect", "text"]
TIMESTAMP = regex.compile(r"(\d{1,2}):([0-5]?\d):([0-5]?\d(?:\.\d{1,3})?)")
DRAWING = regex.compile(r"\\p[1-9][^{}]{0,200}+\}(?:(?!\\p0).)*+")  # its text is a shape's coordinates
OVERRIDES = regex.compile(r"\{[^{}]*+(?:\}|$)")  # or a comment
PLACEHOLDER_NAMES = ("default", "ntp")  # which editors fill in when nobody is named


def parse_ass_cues(lines: list[str], name: str) -> list[SubtitleCue]:
    """Return the cues of the file's Dialogue lines. A line that is repeated on another layer, for an effect, is one."""
    fields = DEFAULT_FIELDS
    cues: dict[tuple[float, float, str], SubtitleCue] = {}
    for line_number, line in enumerate(lines, 1):
        kind, _, rest = line.partition(":")
        if kind.lower() == "format" and rest.lower().endswith("text"):
            fields = [field.strip().lower() for field in rest.split(",")]
        elif kind.lower() == "dialogue":
            event = dict(zip(fields, map(str.strip, rest.split(",", len(fields) - 1)), strict=False))
            start, end = (TIMESTAMP.fullmatch(event.get(field, "")) for field in ("start", "end"))
            if not (start and end and "text" in event):
                raise InputError(
                    f"Line {line_number} of {name} should hold a cue, but {shorten(line, 60)!r} cannot be read; "
                    "write it like Dialogue: 0,0:01:02.50,0:01:04.00,Default,,0,0,0,,Words."
                )
            timing = CueTiming(str(len(cues) + 1), _to_seconds(start), _to_seconds(end))
            text = OVERRIDES.sub("", DRAWING.sub("", event["text"])).replace(r"\n", " ")
            speaker = event.get("name") or event.get("actor", "")
            speaker = "" if speaker.lower() in PLACEHOLDER_NAMES else speaker
            cues.setdefault((timing.start_s, timing.end_s, text), SubtitleCue(timing, line_number, [text], speaker))
    return list(cues.values())


def _to_seconds(timestamp: regex.Match[str]) -> float:
    hours, minutes, seconds = timestamp.groups()
    return round(3600 * int(hours) + 60 * int(minutes) + float(seconds), 3)

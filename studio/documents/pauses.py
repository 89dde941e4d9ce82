"""Pause marks in a text: [pause 1.5s], [pause 500 ms] or SSML's <break time="1s"/>."""

from collections.abc import Iterator

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten

DEFAULT_PAUSE_S = 1.0
MAX_PAUSE_S = 600
LENGTH = regex.compile(r"(?i)(\d{1,6}(?:[.,]\d{1,3})?|\.\d{1,3})\s*(?:(ms|milliseconds?)|s|secs?|seconds?)?")
SSML_BREAK = regex.compile(r"(?i)<break(?:\s+time\s*=\s*[\"'“”‘’]?(?P<length>[^\"'“”‘’<>/]{1,20})[\"'“”‘’]?)?\s*/?>")
PAUSE = regex.compile(rf"(?i)\[\s*pause[\s:=]*(?P<length>[-.\d][^\[\]]{{0,20}})?\]|{SSML_BREAK.pattern}")


def convert_ssml_breaks(text: str) -> str:
    """Rewrite each <break/> as a [pause] mark, which an HTML parser will not drop."""
    return SSML_BREAK.sub(lambda mark: f"[pause {mark['length'] or ''}]", text)


def split_at_pauses(text: str) -> Iterator[tuple[int, str, float | None]]:
    """Yield each stretch between pause marks as its offset, its text and the seconds of the pause after it."""
    start = 0
    for mark in PAUSE.finditer(text):
        yield start, text[start : mark.start()], _parse_length_s(mark)
        start = mark.end()
    yield start, text[start:], None


def _parse_length_s(mark: regex.Match[str]) -> float:
    if not mark["length"]:
        return DEFAULT_PAUSE_S
    if length := LENGTH.fullmatch(mark["length"].strip()):
        number, in_milliseconds = length.groups()
        if in_milliseconds:
            number = regex.sub(r",(?=\d{3})", "", number)  # the comma in "1,500 ms" is not a decimal one
        seconds = float(number.replace(",", ".")) / (1000 if in_milliseconds else 1)
        if seconds <= MAX_PAUSE_S:
            return seconds
    raise InputError(
        f"The pause {shorten(mark[0], 40)!r} cannot be used; write one of up to {MAX_PAUSE_S} s like [pause 1.5s] "
        "or [pause 500ms]."
    )

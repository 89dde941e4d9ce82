"""Pause marks in a text: [pause 1.5s], [pause 500 ms] or SSML's <break time="1s"/>."""

from collections.abc import Iterator

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten

DEFAULT_PAUSE_S = 1.0
MAX_PAUSE_S = 600
LENGTH = regex.compile(
    r"(?i)(?P<number>\d{1,6}(?:[.,]\d{1,3})?|\.\d{1,3})\s*"
    r"(?:(?P<milliseconds>ms|milliseconds?)|(?P<minutes>min(?:ute)?s?)|s|secs?|seconds?)?"
)
# A mark's length is bounded, so that a stream never holds much text back while it waits for the end of one.
GAP = r"\s{0,8}"
QUOTES = "\"'“”‘’"
SSML_BREAK = regex.compile(
    rf"(?i)<break(?:\s{GAP}time{GAP}={GAP}[{QUOTES}]?(?P<length>[^{QUOTES}<>/\[]{{1,20}})[{QUOTES}]?)?{GAP}/?>"
)
PAUSE = regex.compile(rf"(?i)\[{GAP}pause[\s:=]{{0,8}}(?P<length>[-.\d][^\[\]<]{{0,20}})?\]|{SSML_BREAK.pattern}")


def convert_ssml_breaks(text: str) -> str:
    """Rewrite each <break/> as a [pause] mark, which an HTML parser will not drop."""
    return SSML_BREAK.sub(lambda mark: f"[pause {mark['length'] or ''}]", text)


def split_at_pauses(text: str) -> Iterator[tuple[int, str, float | None]]:
    """Yield each stretch between pause marks as its offset, its text and the seconds of the pause after it."""
    start = 0
    for mark in PAUSE.finditer(text):
        yield start, text[start : mark.start()], parse_pause_s(mark)
        start = mark.end()
    yield start, text[start:], None


def parse_pause_s(mark: regex.Match[str]) -> float:
    """Return the seconds that a match of `PAUSE` asks for, or raise InputError."""
    if not mark["length"]:
        return DEFAULT_PAUSE_S
    if length := LENGTH.fullmatch(mark["length"].strip()):
        number = length["number"]
        if length["milliseconds"]:  # the comma in "1,500 ms" is not a decimal one
            seconds = float(regex.sub(r",(?=\d{3})", "", number).replace(",", ".")) / 1000
        else:
            seconds = float(number.replace(",", ".")) * (60 if length["minutes"] else 1)
        if seconds <= MAX_PAUSE_S:
            return seconds
    raise InputError(
        f"The pause {shorten(mark[0], 40)!r} cannot be used; write one of up to {MAX_PAUSE_S} s like [pause 1.5s] "
        "or [pause 500ms]."
    )

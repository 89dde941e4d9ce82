"""Exact pauses, which a writer marks as [pause 1.5s], [pause 500 ms] or SSML's <break time="1s"/>."""

from collections.abc import Iterator

import regex

from studio.core.errors import InputError
from studio.core.formatting import shorten

PLAIN_S, MAX_PAUSE_S = 1.0, 600
LENGTH = regex.compile(r"(?i)(\d{1,6}(?:[.,]\d{1,3})?|\.\d{1,3})\s*(?:(ms|milliseconds?)|s|secs?|seconds?)?")
BREAK = regex.compile(r"(?i)<break(?:\s+time\s*=\s*[\"'“”‘’]?(?P<length>[^\"'“”‘’<>/]{1,20})[\"'“”‘’]?)?\s*/?>")
PAUSE = regex.compile(rf"(?i)\[\s*pause[\s:=]*(?P<length>[-.\d][^\[\]]{{0,20}})?\]|{BREAK.pattern}")


def with_plain_pauses(text: str) -> str:
    """In the form that survives being taken for HTML."""
    return BREAK.sub(lambda mark: f"[pause {mark['length'] or ''}]", text)


def split_at_pauses(text: str) -> Iterator[tuple[int, str, float | None]]:
    """Each stretch of the text, with where it starts and the pause that is marked after it."""
    start = 0
    for mark in PAUSE.finditer(text):
        yield start, text[start : mark.start()], _seconds(mark)
        start = mark.end()
    yield start, text[start:], None


def _seconds(mark: regex.Match[str]) -> float:
    if not mark["length"]:
        return PLAIN_S
    if length := LENGTH.fullmatch(mark["length"].strip()):
        number = regex.sub(r",(?=\d{3})", "", length[1]) if length[2] else length[1]  # 1,500 ms
        if (seconds := float(number.replace(",", ".")) / (1000 if length[2] else 1)) <= MAX_PAUSE_S:
            return seconds
    raise InputError(
        f"The pause {shorten(mark[0], 40)!r} cannot be used; write one of up to {MAX_PAUSE_S} s like [pause 1.5s] "
        "or [pause 500ms]."
    )

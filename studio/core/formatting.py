"""Formatting sizes, times, lists and quoted text for messages."""

from collections.abc import Iterable


def format_size(size: float) -> str:
    """Return a number of bytes in a form such as "1.5 GB"."""
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def format_duration(seconds: float) -> str:
    """Return a rough duration, such as "40 s" or "3 min"."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_timestamp(seconds: float) -> str:
    """Return a position in a recording, such as "4:05" or "1:04:05"."""
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def join_words(items: Iterable[object], conjunction: str = "and") -> str:
    """Return a list as prose, such as "a, b and c". There must be at least one item."""
    *first, last = map(str, items)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def shorten(text: str, limit: int) -> str:
    """Return the text as one line of at most `limit` characters, with an ellipsis if it was cut."""
    line = " ".join(text.split(maxsplit=limit)[:limit])  # the text may be huge
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates with "?". JSON and file names can hold them, but UTF-8 cannot."""
    return text.encode(errors="replace").decode()

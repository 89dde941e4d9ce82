"""Quantities as a person would say them."""

from collections.abc import Iterable


def format_size(size: float) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_timestamp(seconds: float) -> str:
    """A place in a recording, such as 4:05 or 1:04:05."""
    hours, minutes, rest = int(seconds // 3600), int(seconds // 60 % 60), int(seconds % 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def join_words(items: Iterable[object], conjunction: str = "and") -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text.split(maxsplit=limit)[:limit])  # the text may be huge
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def replace_surrogates(text: str) -> str:
    """JSON and files' names can hold half of a character, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()

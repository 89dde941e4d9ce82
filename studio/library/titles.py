"""Titles that tell the versions of a song or a line apart."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from studio.core.errors import InputError
from studio.core.formatting import replace_surrogates

MAX_TITLE = 120


def checked_title(title: str) -> str:
    if not (title := " ".join(replace_surrogates(title).replace("\0", "").split())) or len(title) > MAX_TITLE:
        raise InputError(f"A take needs a title of 1 to {MAX_TITLE} characters; type one.")
    return title


def version_title(name: str, recipe: Mapping[str, Any], taken: Iterable[str]) -> str:
    """Return a title that is not `taken`, such as "Rain", "Rain (take 2)", "Rain (draft)" or "Rain (repaint 2)"."""
    kind = recipe["task"]
    if kind in ("music", "speak"):
        kind = "draft" if recipe["options"].get("draft") else "take"
    first = name if kind == "take" else f"{name} ({kind})"
    numbered = re.compile(rf"{re.escape(f'{name} ({kind}')} (\d{{1,9}})\)")
    numbers = [1 if title == first else int(found[1]) if (found := numbered.fullmatch(title)) else 0 for title in taken]
    return f"{name} ({kind} {highest + 1})" if (highest := max(numbers, default=0)) else first

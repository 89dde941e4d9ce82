"""A recipe is the unit of work: a task, a model and that model's options."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from studio.core.errors import InputError
from studio.core.files import read_text
from studio.core.formatting import shorten

SHAPE = '{"task": "music", "model": "ace-step", "options": {…}}'


@dataclass(frozen=True)
class Recipe:
    task: str
    model: str | None = None  # the task's default
    options: Mapping[str, Any] = field(default_factory=dict)
    # Where its relative paths are looked for first. None confines it to the library and the models root.
    folder: Path | None = Path()

    @classmethod
    def from_mapping(cls, data: object, folder: Path | None = Path()) -> "Recipe":
        if not isinstance(data, Mapping):
            raise InputError(f"A recipe is one JSON object, like {SHAPE}.")
        if unknown := [key for key in data if key not in ("task", "model", "options")]:
            raise InputError(f"A recipe has no key {shorten(str(unknown[0]), 40)!r}; write it like {SHAPE}.")
        task, model, options = data.get("task"), data.get("model"), data.get("options", {})
        if not (isinstance(task, str) and isinstance(model, str | None) and isinstance(options, Mapping)):
            raise InputError(f"A recipe needs a task's name, and its options as an object, like {SHAPE}.")
        return cls(task, model, options, folder)

    def as_dict(self) -> dict[str, Any]:
        return {"task": self.task, "model": self.model, "options": dict(self.options)}


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON ({error.msg}: {where}); correct it there.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} holds a number or nesting too large for a recipe; check the file.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if merged.setdefault(key, value) is not value and merged[key] != value:
            raise InputError(f"The recipe gives {shorten(key, 40)!r} two different values; keep one.")
    return merged

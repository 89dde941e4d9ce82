"""A recipe is the unit of work: a task, a model and that model's options."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from studio.core.errors import InputError
from studio.core.formatting import shorten

RECIPE_EXAMPLE = '{"task": "music", "model": "ace-step", "options": {…}}'


@dataclass(frozen=True)
class Recipe:
    """A request for one take, as the web UI, the command line, Python and HTTP all write it.

    Its options are not validated until it is resolved. A preset is a recipe, and a take stores the one that made it.
    """

    task: str
    model: str | None = None  # None means the task's default model
    options: Mapping[str, Any] = field(default_factory=dict)
    # Where its relative paths are looked for first. None confines it to the library and the models root.
    folder: Path | None = Path()
    warnings: tuple[str, ...] = field(default=(), compare=False, repr=False, kw_only=True)  # from reading its file

    @classmethod
    def from_mapping(cls, data: object, folder: Path | None = Path()) -> "Recipe":
        """Build a recipe from parsed JSON, checking only its shape."""
        if not isinstance(data, Mapping):
            raise InputError(f"A recipe is one JSON object, like {RECIPE_EXAMPLE}.")
        if unknown := [key for key in data if key not in ("task", "model", "options")]:
            raise InputError(f"A recipe has no key {shorten(str(unknown[0]), 40)!r}; write it like {RECIPE_EXAMPLE}.")
        task = data.get("task")
        model = data.get("model")
        options = data.get("options", {})
        if not (isinstance(task, str) and isinstance(model, str | None) and isinstance(options, Mapping)):
            raise InputError(f"A recipe needs a task's name, and its options as an object, like {RECIPE_EXAMPLE}.")
        return cls(task, model, options, folder)

    def as_dict(self) -> dict[str, Any]:
        return {"task": self.task, "model": self.model, "options": dict(self.options)}


def parse_json(text: str, path: Path) -> object:
    """Parse the text of a JSON file, with errors that tell the user what to correct."""
    try:
        return json.loads(text, object_pairs_hook=_reject_conflicting_keys)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON ({error.msg}: {where}); correct it there.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} holds a number or nesting too large for a recipe; check the file.") from None


def _reject_conflicting_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if merged.setdefault(key, value) is not value and merged[key] != value:
            raise InputError(f"The recipe gives {shorten(key, 40)!r} two different values; keep one.")
    return merged

"""This module reads recipes from files.

The file may be our own JSON, the settings that a model's original app saved, or an exported take with a comment tag.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from studio.audio.decoding import read_comment
from studio.audio.encoding import SUFFIXES
from studio.catalog.cards import card_for
from studio.catalog.tasks import convert_original_settings
from studio.core.errors import InputError, NewerFormatError
from studio.core.options import Options
from studio.core.recipe import Recipe, parse_json
from studio.core.text_files import read_text_file
from studio.library.sharing import without_references

FORMAT = 1  # the format of a recipe that states none
TAKE_KEY = "take"  # the key of the take's id in a tag, beside the recipe's own keys


@dataclass(frozen=True)
class TaggedRecipe(Recipe):
    """A recipe from an audio file's tag. The file is untrusted, so the recipe names no file, take or voice.

    If the file is an export from this library, `TakeLibrary.find_by_tag` finds that take, whose recipe has the rest.
    """

    take_id: str = ""  # the first release wrote none
    written: dict[str, Any] = field(default_factory=dict)  # the whole recipe, as the tag has it


def read_recipe(path: Path, encoding: str | None = None) -> Recipe:
    """Read a recipe from a JSON file or from an audio file's tag."""
    if path.suffix.lower() in SUFFIXES:
        recipe = read_tagged_recipe(path)
        if not recipe:
            raise InputError(f"{path} carries no recipe; choose a file that was exported from the studio.")
        return recipe
    file = read_text_file(path, encoding=encoding)
    data = parse_json(file.text, path)
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise InputError(*NewerFormatError.of("recipe", path).args)
    if isinstance(data, dict):
        data = convert_original_settings(data) or data
    return replace(Recipe.from_mapping(data, path.parent), warnings=file.warnings)


def read_tagged_recipe(path: Path, name: str = "") -> TaggedRecipe | None:
    """Read the recipe in an audio file's comment, if that is a valid one."""
    tag = read_tag(path, name)
    if not tag:
        return None
    written, take_id = tag
    try:
        safe = without_references(written.as_dict())
    except RecursionError:
        return None
    recipe = TaggedRecipe(safe["task"], safe["model"], safe["options"], None, take_id, written.as_dict())
    return recipe if parse_options(recipe) else None


def read_tag(path: Path, name: str = "") -> tuple[Recipe, str] | None:
    """Read the unchecked recipe and the take's id in an audio file's comment. Other programs put anything there."""
    comment = read_comment(path, name)
    with suppress(InputError, ValueError, RecursionError):
        data = json.loads(comment)
        if isinstance(data, dict):
            take_id = data.pop(TAKE_KEY, "")
            return Recipe.from_mapping(data, None), take_id if isinstance(take_id, str) else ""
    return None


def parse_options(recipe: Recipe) -> Options | None:
    """Return a recipe's validated options, or None if they are invalid or its model is unknown."""
    with suppress(InputError):
        return card_for(recipe.task, recipe.model).options(recipe.task).parse(recipe.options)
    return None

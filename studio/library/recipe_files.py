"""Recipes from files: our own JSON, the settings that ACE-Step's app saves, and the tag of an exported take."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from studio.audio.decoding import read_comment
from studio.audio.encoding import SUFFIXES
from studio.catalog.cards import card_for
from studio.catalog.tasks import convert_original_settings
from studio.core.errors import InputError, NewerFormatError
from studio.core.options import Options
from studio.core.recipe import Recipe, read_json
from studio.library.sharing import without_references

FORMAT = 1  # a recipe with no "format" is of this one
TAKE_KEY = "take"  # in a tag, beside the recipe's own keys


@dataclass(frozen=True)
class TaggedRecipe(Recipe):
    """The settings in an audio file's tag. The file may be anybody's, so they name no file, take or voice.

    If the file is of a take in this library, `TakeLibrary.find_by_tag` finds that take, whose own recipe has the rest.
    """

    take_id: str = ""  # the first release wrote none
    written: dict[str, Any] = field(default_factory=dict)  # the whole recipe, as the tag has it


def read_recipe(path: Path) -> Recipe:
    if path.suffix.lower() in SUFFIXES:
        if not (recipe := read_tagged_recipe(path)):
            raise InputError(f"{path} carries no recipe; choose a file that was exported from the studio.")
        return recipe
    data = read_json(path)
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise InputError(*NewerFormatError.of("recipe", path).args)
    if isinstance(data, dict):
        data = convert_original_settings(data) or data
    return Recipe.from_mapping(data, path.parent)


def read_tagged_recipe(path: Path, name: str = "") -> TaggedRecipe | None:
    """Read the recipe in an audio file's comment, if that is a valid one."""
    if not (tag := read_tag(path, name)):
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
        if isinstance(data := json.loads(comment), dict):
            take_id = data.pop(TAKE_KEY, "")
            return Recipe.from_mapping(data, None), take_id if isinstance(take_id, str) else ""
    return None


def parse_options(recipe: Recipe) -> Options | None:
    with suppress(InputError):
        return card_for(recipe.task, recipe.model).options(recipe.task).parse(recipe.options)
    return None

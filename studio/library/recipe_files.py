"""Recipes from files: our own JSON, the settings that ACE-Step's app saves, and the tag of an exported take."""

import json
from contextlib import suppress
from pathlib import Path

from studio.audio.decoding import read_comment
from studio.audio.encoding import SUFFIXES
from studio.core.errors import InputError, NewerFormatError
from studio.core.options import Options
from studio.core.recipe import Recipe, read_json
from studio.families.ace_step import original_app
from studio.manager.cards import card_for

FORMAT = 1  # a recipe with no "format" is of this one


def read_recipe(path: Path) -> Recipe:
    if path.suffix.lower() in SUFFIXES:
        if not (recipe := tagged_recipe(path)):
            raise InputError(f"{path} carries no recipe; choose a file that was exported from the studio.")
        return recipe
    data = read_json(path)
    if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise InputError(*NewerFormatError.of("recipe", path).args)
    if isinstance(data, dict) and original_app.is_input_params(data):
        data = original_app.as_recipe(data)
    return Recipe.from_mapping(data, path.parent)


def tagged_recipe(path: Path, name: str = "") -> Recipe | None:
    """The recipe in an audio file's comment, if that is a sound one. Other programs put anything there."""
    comment = read_comment(path, name)
    with suppress(InputError, ValueError, RecursionError):
        recipe = Recipe.from_mapping(json.loads(comment), path.parent)
        return recipe if options_of(recipe) else None
    return None


def options_of(recipe: Recipe) -> Options | None:
    with suppress(InputError):
        return card_for(recipe.task, recipe.model).options(recipe.task).checked(recipe.options)
    return None

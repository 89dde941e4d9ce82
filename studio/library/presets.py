"""Presets are ready recipes to start from. Some ship with the studio, and the user can save more."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from studio.catalog.cards import Card
from studio.catalog.tasks import option_names, option_value
from studio.core.errors import InputError, explain_write_errors
from studio.core.files import safe_file_name, unused_path, write_atomically
from studio.core.options import Role
from studio.core.paths import BUNDLED
from studio.core.recipe import Recipe
from studio.library.recipe_files import read_recipe


def shipped_presets(task: str, card: Card | None = None) -> dict[str, Recipe]:
    """Return the presets that ship with the studio for a task, and for one model if its card is given.

    Each is named after its file: `presets/desert-rock.json` is "Desert rock".
    """
    presets = _select(_read_shipped(), task, card)
    return {stem.replace("-", " ").capitalize(): recipe for stem, recipe in presets.items()}


class PresetLibrary:
    """The user's own presets. They are plain recipe files, so they can be copied, edited and given to `render`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def own(self, task: str, card: Card | None = None) -> dict[str, Recipe]:
        """Return the user's presets for a task by name, or only one model's if its card is given."""
        return _select(_read_all(self._folder), task, card)

    def save(self, name: str, recipe: Recipe) -> str:
        """Save a preset and return the name that it got. An earlier preset is never overwritten."""
        if not (stem := safe_file_name(name)):
            raise InputError("A preset needs a name; type one with a letter or digit in it.")
        file = unused_path(self._folder / f"{stem}.json")
        _write(file, recipe)
        return file.stem

    def lora_names(self) -> list[str]:
        names = (option_value(Role.LORA, recipe.as_dict()) for recipe in _read_all(self._folder).values())
        return sorted({name for name in names if isinstance(name, str)})

    def replace_lora(self, old: str, new: str) -> None:
        """Make every preset that calls its LoRA `old` call it `new`."""
        for stem, recipe in _read_all(self._folder).items():
            for option in option_names(Role.LORA, recipe.as_dict()):
                if recipe.options.get(option) == old:
                    _write(self._folder / f"{stem}.json", replace(recipe, options={**recipe.options, option: new}))

    def remove(self, name: str) -> None:
        with explain_write_errors(self._folder):
            for file in self._folder.glob("*.json"):
                if file.stem == name:
                    read_recipe(file)  # one that cannot be read is not listed, and may be a newer version's
                    file.unlink()


def _write(file: Path, recipe: Recipe) -> None:
    write_atomically(file, json.dumps(recipe.as_dict(), ensure_ascii=False, indent=2).encode())


def _select(presets: dict[str, Recipe], task: str, card: Card | None) -> dict[str, Recipe]:
    return {
        name: recipe for name, recipe in presets.items() if recipe.task == task and (not card or _is_for(card, recipe))
    }


def _is_for(card: Card, preset: Recipe) -> bool:
    """Tell whether a preset belongs to a model. One that names no model belongs to each that takes its options."""
    return preset.model == card.id if preset.model else not card.count_misfits(preset.task, preset.options)


@cache
def _read_shipped() -> dict[str, Recipe]:
    return _read_all(BUNDLED / "presets")


def _read_all(folder: Path) -> dict[str, Recipe]:
    recipes = {}
    for file in sorted(folder.glob("*.json")):
        with suppress(InputError):  # a damaged file must not hide the others; `render` says what is wrong with it
            recipes[file.stem] = read_recipe(file)
    return recipes

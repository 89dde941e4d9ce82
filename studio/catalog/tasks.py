"""Questions about tasks and options that are answered from what all the models declare."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from studio.catalog.cards import Card, all_cards, cards_for
from studio.core.options import Options, Role
from studio.core.tasks import SPEAK, ResultKind, Task

StoredRecipe = Mapping[str, Any]  # with the keys "task", "model" and "options"


def all_tasks(result: ResultKind | None = None) -> list[Task]:
    """Return every task that some model does, or those with one kind of result.

    Music comes before speech. Where models share a task, the default model's record stands for it.
    """
    tasks: dict[str, Task] = {}
    for card in _defaults_first():
        for task in card.task_records():
            tasks.setdefault(task.name, task)
    kinds = [result] if result else list(ResultKind)
    return [task for kind in kinds for task in tasks.values() if task.result is kind]


def find_task(name: str) -> Task | None:
    """Return a task's record, or None for imported audio and for the task of a model that has been removed."""
    return next((card.task(name) for card in _defaults_first() if name in card.tasks), None)


def cards_making(result: ResultKind) -> list[Card]:
    """Return the models that have a task with this kind of result, the default ones first."""
    return [card for card in _defaults_first() if any(task.result is result for task in card.task_records())]


def all_option_classes() -> list[type[Options]]:
    return [card.options(task) for card in _defaults_first() for task in card.tasks]


def option_names(roles: Role, recipe: StoredRecipe | None = None) -> tuple[str, ...]:
    """Return the names of the options that have any of the roles in a recipe's model and task.

    With no recipe, or with one whose model or task is unknown, the names come from every model.
    """
    card = all_cards().get(str(recipe.get("model"))) if recipe else None
    if recipe and card and recipe["task"] in card.tasks:
        return card.options(recipe["task"]).names_of(roles)
    return tuple(dict.fromkeys(name for options in all_option_classes() for name in options.names_of(roles)))


def option_value(role: Role, recipe: StoredRecipe) -> Any:
    """Return the value that a stored recipe gives for a role, or None if it gives none."""
    values = (recipe["options"].get(name) for name in option_names(role, recipe))
    return next((value for value in values if value is not None), None)


def speech_language_names() -> dict[str, str]:
    """Return the English name of each language that a speech model offers, by code, in the order of the names."""
    names: dict[str, str] = {}
    for card in cards_for(SPEAK.name):
        names |= card.speech_options.language_names()
    return dict(sorted(names.items(), key=lambda item: item[1].casefold()))


def convert_original_settings(data: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the recipe for a settings file that a model's original app saved, or None if the data is no such file.

    A family that can read such files has a module `original_app`, with a function `to_recipe`.
    """
    for card in _defaults_first():
        module = f"{card.package}.original_app"
        if find_spec(module) and (recipe := import_module(module).to_recipe(data)):
            return recipe
    return None


def _defaults_first() -> list[Card]:
    return sorted(all_cards().values(), key=lambda card: not card.default)

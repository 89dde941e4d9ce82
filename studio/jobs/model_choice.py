"""This module chooses the model for a recipe, and names the alternatives when a model cannot do what is asked."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from studio.catalog.cards import Card, card_for, cards_for, default_card
from studio.core.errors import InputError
from studio.core.formatting import join_words
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import ResultKind, SourceUse

# The options that describe a song, and mean the same to every model.
SONG_ROLES = (
    *(Role.STYLE, Role.LYRICS, Role.DURATION, Role.DRAFT, Role.SOURCE),
    *(Role.SPAN_START, Role.SPAN_END, Role.ADD_BEFORE, Role.ADD_AFTER),
)


@dataclass(frozen=True)
class FileFacts:
    """What the files that a recipe names say about the model for it."""

    source_model: str | None = None  # the model that made the source
    source_s: float | None = None  # the length of a source that no model is known to have made
    lora: Path | None = None


NO_FILES = FileFacts()


def choose_card(recipe: Recipe, models_root: Path, files: FileFacts = NO_FILES) -> Card:
    """Return the model that a recipe names, or the best one for its options. Refuse options of other models."""
    if recipe.model is None:
        card = _best_fitting_card(recipe, models_root, files)
    else:
        card = card_for(recipe.task, recipe.model)
    for name in recipe.options:
        if card.accepts(recipe.task, [name]):
            continue
        if others := [other for other in cards_for(recipe.task) if other.accepts(recipe.task, [name])]:
            fault = f"{card.name} has no option '{name}'; leave it out, or use"
            raise InputError(f"{fault} {list_models(others)}.", f"{fault} {list_models(others, for_ui=True)}.")
    return card


def usual_card(task: str, models_root: Path) -> Card:
    """Return the task's default model, or the former default if only that one is downloaded."""
    default = default_card(task)
    stand_ins = [card for card in cards_for(task) if card.former_default and not card.missing(models_root)]
    return stand_ins[0] if stand_ins and default.missing(models_root) else default


def same_song_for(card: Card, recipe: Recipe) -> Recipe:
    """Return a recipe that asks another model for the same song, with that model's own settings."""
    given = card_for(recipe.task, recipe.model).options(recipe.task)
    wanted = card_for(recipe.task, card.id).options(recipe.task)
    names = {given.name_of(role): wanted.name_of(role) for role in SONG_ROLES}
    options = {new_name: value for name, value in recipe.options.items() if (new_name := names.get(name))}
    return replace(recipe, model=card.id, options=options)


def list_models(cards: Iterable[Card], for_ui: bool = False) -> str:
    """List models by id, or by name for the web UI. Those with a restricted licence come last, and are marked."""
    names = []
    for card in sorted(cards, key=lambda card: not card.commercial):
        name = card.name if for_ui else card.id
        names.append(name if card.commercial else f"{name} (not for commercial use)")
    return join_words(names, "or")


def _best_fitting_card(recipe: Recipe, models_root: Path, files: FileFacts) -> Card:
    """Return the model that takes most of the options. For music, their values and the files must fit it too.

    A tie goes to the source's own model, then to the usual one, then to a downloaded model. A model whose licence
    forbids commercial use is never chosen for the user, unless it is the task's default.
    """
    usual = usual_card(recipe.task, models_root)
    others = [card for card in cards_for(recipe.task) if card.id != usual.id and card.commercial]
    others.sort(key=lambda card: bool(card.missing(models_root)))
    candidates = sorted((usual, *others), key=lambda card: card.id != files.source_model)
    if candidates[0].id == files.source_model and usual.task(recipe.task).source is SourceUse.SETTINGS:
        return candidates[0]  # no other model can use its settings

    def misfits(card: Card) -> tuple[int, int]:
        unknown = sum(not card.accepts(recipe.task, [name]) for name in recipe.options)
        if card.has_voices and recipe.options.get("voice"):  # a built-in voice would have named its model
            unknown += 1
        if card.task(recipe.task).result is not ResultKind.MUSIC:
            return unknown, 0
        about_lora = card.lora_misfit(files.lora, models_root) if files.lora else 0
        about_source = _refuses_source(card, recipe, files.source_s) if files.source_s else 0
        return unknown, card.count_misfits(recipe.task, recipe.options) + about_lora + about_source

    return min(candidates, key=misfits)


def _refuses_source(card: Card, recipe: Recipe, seconds: float) -> bool:
    try:
        card.options(recipe.task).parse(recipe.options).with_source(seconds)
    except InputError:
        return True
    return False

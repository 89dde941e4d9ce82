"""This module chooses the model for a recipe, and names the alternatives when a model cannot do what is asked."""

from collections.abc import Iterable
from pathlib import Path

from studio.catalog.cards import Card, card_for, cards_for, default_card
from studio.core.errors import InputError
from studio.core.formatting import join_words
from studio.core.recipe import Recipe


def choose_card(recipe: Recipe, models_root: Path, source_model: str | None = None) -> Card:
    """Return the model that a recipe names, or the best one for its options. Refuse options of other models.

    `source_model` is the model that made the recipe's source.
    """
    if recipe.model is None:
        card = _best_fitting_card(recipe, models_root, source_model)
    else:
        card = card_for(recipe.task, recipe.model)
    for name in recipe.options:
        if card.accepts(recipe.task, [name]):
            continue
        if others := [other for other in cards_for(recipe.task) if other.accepts(recipe.task, [name])]:
            fault = f"{card.name} has no option '{name}'; leave it out, or use"
            raise InputError(f"{fault} {list_models(others)}.", f"{fault} {list_models(others, for_ui=True)}.")
    return card


def list_models(cards: Iterable[Card], for_ui: bool = False) -> str:
    """List models by id, or by name for the web UI. Those with a restricted licence come last, and are marked."""
    names = []
    for card in sorted(cards, key=lambda card: not card.commercial):
        name = card.name if for_ui else card.id
        names.append(name if card.commercial else f"{name} (not for commercial use)")
    return join_words(names, "or")


def _best_fitting_card(recipe: Recipe, models_root: Path, source_model: str | None) -> Card:
    """Return the model that takes most of the options.

    A tie goes to the source's own model, then to the default, then to a downloaded model. A model whose licence forbids
    commercial use is never chosen for the user, unless it is the task's default.
    """
    default = default_card(recipe.task)
    others = [card for card in cards_for(recipe.task) if card.id != default.id and card.commercial]
    others.sort(key=lambda card: bool(card.missing(models_root)))
    candidates = sorted((default, *others), key=lambda card: card.id != source_model)
    return max(candidates, key=lambda card: sum(card.accepts(recipe.task, [name]) for name in recipe.options))

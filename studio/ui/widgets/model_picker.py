"""This module builds the control that chooses a music model, and shows each one's time for the song in the form."""

from collections.abc import Sequence

import gradio as gr

from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.formatting import format_duration, format_size
from studio.core.recipe import Recipe
from studio.jobs.estimates import TimeEstimator
from studio.jobs.model_choice import same_song_for
from studio.jobs.models import ModelService
from studio.jobs.resolve import RecipeResolver
from studio.ui.events import Updates


class ModelPicker:
    """A row of models, each with its expected wait on this computer. It appears only if there is a choice."""

    def __init__(
        self, cards: Sequence[Card], resolver: RecipeResolver, estimator: TimeEstimator, models: ModelService
    ) -> None:
        self._cards = cards
        self._resolver = resolver
        self._estimator = estimator
        self._models = models
        # It has no value until the page loads, so that whichever model the user chooses is stored.
        choices = [(card.name, card.id) for card in cards]
        self.radio = gr.Radio(choices, value=None, label="Model", visible=len(cards) > 1, elem_classes="model-picker")

    def show_times(self, recipe: Recipe | None, takes: int = 1) -> Updates:
        """Label each model with its time for a recipe's song. The other models are timed at their default settings."""
        waits_s = {card.id: self._estimate_s(card, recipe) if recipe else None for card in self._cards}
        is_possible = any(wait_s is not None for wait_s in waits_s.values())
        choices = []
        for card in self._cards:
            parts = [card.name]
            if (wait_s := waits_s[card.id]) is not None:
                parts.append(f"about {format_duration(takes * wait_s)}")
            elif is_possible:
                parts.append("cannot make this")
            if size := self._models.store.bytes_to_fetch(card):
                parts.append(f"{format_size(size)} to download")
            choices.append((" · ".join(parts), card.id))
        return {self.radio: gr.update(choices=choices)}

    def _estimate_s(self, card: Card, recipe: Recipe) -> float | None:
        try:
            song = recipe if recipe.model == card.id else same_song_for(card, recipe)
            return self._estimator.total_s(self._resolver.resolve(song))
        except StudioError:
            return None

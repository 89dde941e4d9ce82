"""This module puts a panel for each music model on a tab, under the picker that chooses among them."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import gradio as gr

from studio.catalog.cards import Card
from studio.catalog.tasks import cards_making
from studio.core.tasks import MUSIC, ResultKind, Task
from studio.jobs.model_choice import usual_card
from studio.ui.events import NO_PROGRESS, Updates, Values
from studio.ui.saved_forms import FormStore, SavedForm
from studio.ui.widgets.model_picker import ModelPicker
from studio.ui.widgets.music_panel import MusicPanel, MusicServices

Panel = TypeVar("Panel", bound=MusicPanel)


class ModelPanels(Generic[Panel]):
    """Builds a `MusicPanel` for each music model that has a task for a tab, and shows one panel at a time.

    When the user chooses another model, the song in the form goes along to its panel.
    """

    def __init__(
        self,
        name: str,
        services: MusicServices,
        select_tasks: Callable[[list[Task]], list[Task]],
        build_panel: Callable[[str, Card, list[Task]], Panel],
    ) -> None:
        self._paths = services.paths
        offers = []
        for card in cards_making(ResultKind.MUSIC):
            if tasks := select_tasks([task for task in card.task_records() if task.result is ResultKind.MUSIC]):
                offers.append((card, tasks))
        cards = [card for card, _ in offers]
        picker = ModelPicker(cards, services.resolver, services.renderer.estimator, services.models)
        self._chosen = picker.radio
        self._shown = gr.Textbox(visible=False)  # it follows the picker, so at a new choice it still has the last one
        self.by_model: dict[str, Panel] = {}
        self._columns: dict[str, gr.Column] = {}
        usual = usual_card(MUSIC.name, self._paths.models)
        for card, tasks in offers:
            with gr.Column(visible=card.id == usual.id) as self._columns[card.id]:
                self.by_model[card.id] = build_panel(_panel_name(name, card), card, tasks)

        panels = self.by_model.values()
        views = [self._shown, *self._columns.values()]
        form_outputs = [control for panel in panels for control in panel.outputs]
        self.inputs = {self._chosen, *(control for panel in panels for control in panel.inputs)}
        self.outputs = [self._chosen, *form_outputs]
        self.feeds = [panel.feed for panel in panels]
        self.saved_forms = [panel.saved_form for panel in panels]
        self.saved_forms.append(SavedForm(f"{name}.model", {"model": self._chosen}, self._restore, views))
        self._chosen.change(self._show_panel, self._chosen, views, trigger_mode="always_last", **NO_PROGRESS)
        songs = {self._shown, *self.inputs, *(control for panel in panels for control in panel.settings)}
        self._chosen.input(self._move_song, songs, form_outputs, **NO_PROGRESS)
        for panel in panels:
            panel.connect_preview(picker)

    def find(self, model: str, task: str) -> Panel | None:
        """Return the panel that offers a model's task, if this tab has it."""
        panel = self.by_model.get(model)
        return panel if panel and task in panel.tasks else None

    def choose(self, model: str | None) -> Updates:
        """Switch to a model's panel, if it has one here."""
        return {self._chosen: model} if model in self.by_model else {}

    def select_lora(self, name: str, values: Values) -> Updates:
        """Select a LoRA in the panel of each model that it fits, and switch to one of those."""
        updates: Updates = {}
        fitting = []
        for model, panel in self.by_model.items():
            if panel.lora_picker and (selected := panel.lora_picker.select_if_offered(name)):
                updates |= selected
                fitting.append(model)
        return updates | self.choose(fitting[0]) if fitting and values[self._chosen] not in fitting else updates

    def _restore(self, values: Values) -> Updates:
        model = values[self._chosen] or self._first_model()
        return {self._chosen: gr.update(value=model)} | self._show_panel(model)

    def _first_model(self) -> str:
        """Return the model to show to a user who has not chosen one: the one whose form has work in it, if any."""
        store = FormStore(self._paths.forms)
        usual = usual_card(MUSIC.name, self._paths.models).id
        in_use = [model for model, panel in self.by_model.items() if store.has_values(panel.name)]
        return in_use[0] if in_use and usual not in in_use else usual

    def _show_panel(self, model: str) -> Updates:
        updates = {column: gr.update(visible=other == model) for other, column in self._columns.items()}
        return {self._shown: model, **updates}

    def _move_song(self, values: Values) -> Any:
        old, new = (self.by_model.get(values[control]) for control in (self._shown, self._chosen))
        updates = new.take_over_song(old, values) if old and new and old is not new else {}
        return updates or gr.skip()


def _panel_name(tab_name: str, card: Card) -> str:
    """Return the name of a panel's saved form. The first music model's has no id in it, and must keep its work."""
    return tab_name if card.former_default else f"{tab_name}-{card.id.replace('.', '-')}"  # a dot would break CSS

"""This module holds what the two music tabs share, which is the panel with one model's form and feed.

A panel knows no model. It lays out whichever options its tasks declare, and finds the special ones by their roles.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import gradio as gr

from studio.app.loras import LoraService
from studio.catalog.cards import Card
from studio.catalog.tasks import option_names
from studio.core.errors import StudioError
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.tasks import MUSIC, Task
from studio.jobs.models import ModelService
from studio.jobs.preparation import ModelPreparer
from studio.jobs.queue import JobQueue
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.library.takes import TakeLibrary
from studio.ui.events import Updates, Values, on_changes
from studio.ui.messages import show_errors
from studio.ui.rendering import render, render_notice, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.feed import scroll_to_feed_after
from studio.ui.widgets.form import OptionsForm
from studio.ui.widgets.lora_picker import LoraPicker
from studio.ui.widgets.model_picker import ModelPicker
from studio.ui.widgets.preloader import Preloader
from studio.ui.widgets.reference_picker import ReferencePicker
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.take_cards import TakeCards

MAX_TAKES = 4
MAX_SEED_DIGITS = 19
LYRICS_BOX: dict[str, Any] = {"lines": 6, "max_lines": 12, "autoscroll": False}


@dataclass(frozen=True)
class MusicServices:
    """The services with which a music panel previews, starts and shows its takes."""

    resolver: RecipeResolver
    renderer: RenderService
    queue: JobQueue
    loras: LoraService
    models: ModelService
    takes: TakeLibrary
    preparer: ModelPreparer
    paths: Paths
    take_cards: TakeCards


class MusicPanel(ABC):
    """The form and the feed for some of one music model's tasks, which share their controls.

    A subclass lays the form out with the `_add_*` methods, and says how its values become a recipe.
    """

    inputs: set[Any]  # the controls that `show_recipe` reads
    outputs: list[Any]  # the controls that it updates
    settings: list[Any]  # the controls that `read_recipe` reads
    feed: gr.HTML
    saved_form: SavedForm

    def __init__(self, name: str, card: Card, tasks: Sequence[Task], services: MusicServices) -> None:
        self.name = name  # of the saved form, and the prefix of the elements' ids
        self.card = card
        self.tasks = {task.name: task for task in tasks}
        self.lora_picker: LoraPicker | None = None
        self._reference_picker: ReferencePicker | None = None
        self._preview_on: Sequence[Any] = ()
        self._services = services
        self._preloader = Preloader(services.preparer)
        self._preloader.note(card, None)
        self._form = OptionsForm(*(card.options(task.name) for task in reversed(tasks)))
        self._replaced: dict[str, ReplacedTexts] = {}  # by their keys in the saved form

    @abstractmethod
    def read_recipe(self, values: Values) -> Recipe:
        """Return the recipe that the form describes."""

    @abstractmethod
    def take_over_song(self, other: Self, values: Values) -> Updates:
        """Fill the form with the song that another model's panel on the same tab describes."""

    def connect_preview(self, picker: ModelPicker) -> None:
        """Keep the preview up to date, and the picker's times too while this panel is the chosen one."""

        def update(values: Values) -> Updates:
            if values[picker.radio] != self.card.id:
                return {self._preview: gr.skip()}
            try:
                recipe = self.read_recipe(values)
            except StudioError as error:
                return {self._preview: render_notice(error.ui_message, "warning")} | picker.show_times(None)
            takes = values[self._count]
            return {self._preview: self._render_preview(recipe, takes)} | picker.show_times(recipe, takes)

        inputs: set[Any] = {picker.radio, self._count, *self.settings}
        # A new card in the feed may be a take, whose timing has refined the estimate.
        changes = [*self._preview_on, self.feed.submit, *(control.change for control in inputs)]
        on_changes(changes, update, inputs, [self._preview, picker.radio])
        self._preloader.connect(self._preview, [*self._preview_on, picker.radio.change])

    def _option_names(self, task: str) -> list[str]:
        """Return the options that the user sets for a task."""
        options = self.card.options(task)
        return [name for name in options.model_fields if not options.role_of(name) & (Role.SOURCE | Role.RECIPE_ONLY)]

    def _add_task_picker(self) -> None:
        """Add the choice of task and its advice, which are hidden if the only task is plain text to music."""
        first = next(iter(self.tasks))
        is_shown = list(self.tasks) != [MUSIC.name]
        choices = [(task.capitalize(), task) for task in self.tasks]
        self._task = gr.Radio(choices, value=first, label="What to do", visible=is_shown)
        self._advice = static_html(self._render_advice(first), visible=is_shown)

    def _add_other_styles(self) -> None:
        if style := self._form.control_of(Role.STYLE):
            self._replaced["replaced_styles"] = ReplacedTexts(style, "Other styles")

    def _add_prominent_options(self, *, sliders: bool) -> None:
        """Add the remaining options that must be given or are marked as prominent: the sliders, or all the others."""
        form = self._form
        for name in self._unplaced_options():
            display = form.display(name)
            if (display.prominent or form.is_required(name)) and (display.slider or not sliders):
                form.add(name)

    def _unplaced_options(self) -> list[str]:
        offered = {name for task in self.tasks for name in self._option_names(task)}
        return [name for name in self._form.names if name in offered and name not in self._form.controls]

    def _add_footer(self, handled: Sequence[str] = ()) -> None:
        """Add the LoRA picker, the preview, the buttons and the remaining options, but for those already `handled`."""
        form = self._form
        if form.name_of(Role.LORA):
            self.lora_picker = LoraPicker(form, self.card, self._services.loras, self._services.paths)
        first = next(iter(self.tasks))
        self._preview = static_html(elem_id=f"{self.name}-preview")
        with gr.Row(elem_classes="make"):
            counts = [(f"{count} take{'s' * (count > 1)}", count) for count in range(1, MAX_TAKES + 1)]
            self._count = gr.Dropdown(counts, label="Takes", container=False, filterable=False, min_width=110)
            self._start = gr.Button(_start_label(first), variant="primary", scale=3, min_width=130)
            self._stop = gr.Button("Stop", min_width=70)
        with gr.Accordion("More options", open=False):
            if form.name_of(Role.REFERENCE):
                self._reference_picker = ReferencePicker(form, self._services.takes)
            form.add_remaining(skip={*form.names} - {*self._unplaced_options()} | {*handled})
        if self.lora_picker:
            self.lora_picker.add_panels()
        for name, control in form.controls.items():
            control.visible = control.visible and name in self._option_names(first)

    def _add_feed(self, empty_text: str) -> None:
        self.feed = self._services.take_cards.add_feed(self.name, list(self.tasks), empty_text, [self.card])

    def _connect_buttons(self, preview_on: Sequence[Any]) -> None:
        """Wire the buttons. `preview_on` holds the events that outdate the preview, apart from the form's changes."""
        self._preview_on = preview_on
        scroll_to_feed_after(self._start.click(self._submit, {self._count, *self.settings}), self.name)
        if self._reference_picker:
            self._reference_picker.refresh_on(preview_on)
        self._stop.click(lambda: self._services.queue.stop(*self.tasks))

    def _task_outputs(self) -> list[Any]:
        """Return the controls that `_show_task` updates."""
        uploads = [self._reference_picker.upload] if self._reference_picker else []
        return [self._advice, self._start, *uploads, *self._form.controls.values()]

    def _show_task(self, task: str) -> Updates:
        """Show a task's own controls, advice and button."""
        names = self._option_names(task)
        updates: Updates = {control: gr.update(visible=name in names) for name, control in self._form.controls.items()}
        if self._reference_picker:
            updates[self._reference_picker.upload] = gr.update(visible=self._form.name_of(Role.REFERENCE) in names)
        return updates | {self._advice: self._render_advice(task), self._start: _start_label(task)}

    def _show_options(self, options: Mapping[str, Any], only: Sequence[str] | None = None) -> Updates:
        updates = self._form.show_options(options, only)
        if self._reference_picker and self._reference_picker.dropdown in updates:
            updates |= self._reference_picker.show_options(options)
        return updates | self.lora_picker.show_options(options) if self.lora_picker else updates

    def _copy_options(self, other: Self, roles: Sequence[Role], values: Values) -> Updates:
        """Copy the options with these roles from another panel, and keep any typed texts that they replace."""
        pairs = [(self._form.control_of(role), other._form.control_of(role)) for role in roles]
        updates = {own: values[theirs] for own, theirs in pairs if own and theirs}
        for key, replaced in self._replaced.items():
            was_typed = key in other._replaced and other._replaced[key].is_typed(values)
            updates = replaced.keep_typed(values, updates, as_typed=was_typed)
        return updates

    def _keep_typed(self, values: Values, updates: Updates) -> Updates:
        for replaced in self._replaced.values():
            updates = replaced.keep_typed(values, updates)
        return updates

    def _restore_replaced(self, values: Values) -> Updates:
        updates: Updates = {}
        for replaced in self._replaced.values():
            updates |= replaced.restore(values)
        return updates

    def _render_advice(self, task: str) -> str:
        return render_notice(self.tasks[task].advice or self.tasks[task].summary, "aside")

    def _render_preview(self, recipe: Recipe, takes: int) -> str:
        """Render the length, the wait and the warnings of the takes that the form describes."""
        try:
            resolved = self._services.resolver.resolve(recipe)
            forecast = self._services.renderer.forecast(resolved)
        except StudioError as error:
            return render_notice(error.ui_message, "warning")
        self._preloader.note(self.card, resolved)
        return render(
            "music_preview",
            resolved=resolved,
            forecast=forecast,
            takes=takes,
            is_draft=resolved.options.value_of(Role.DRAFT),
            seeds=_fixed_seeds(recipe),
            takes_lyrics=bool(resolved.options.name_of(Role.LYRICS)),
            part_bytes=self._optional_part_bytes(resolved),
        )

    def _optional_part_bytes(self, resolved: ResolvedRecipe) -> int:
        """Return the size of the missing parts that a recipe turns on, once the model itself is on this computer."""
        store = self._services.models.store
        if self.card.missing(store.root):
            return 0
        return store.bytes_to_fetch(self.card.with_parts(resolved.options.parts()))

    @show_errors()
    def _submit(self, values: Values) -> None:
        """Queue the takes, but only once every recipe has passed its checks."""
        recipes = _repeat_recipe(self.read_recipe(values), values[self._count])
        for resolved in [self._services.resolver.resolve(recipe) for recipe in recipes]:
            # The preview states the size of a part, so pressing the button allows its download.
            self._services.renderer.submit(resolved, download=bool(self._optional_part_bytes(resolved)), preview=True)


def _start_label(task: str) -> str:
    return "Make music" if task == MUSIC.name else task.capitalize()


def _fixed_seeds(recipe: Recipe) -> dict[str, int]:
    """Return the seeds that the user typed, by option. Checking the recipe reports any that is no number."""
    names = [name for role in (Role.SEED, Role.VARIATION_SEED) for name in option_names(role, recipe.as_dict())]
    typed = {name: str(recipe.options.get(name)).strip() for name in names}
    return {name: int(seed) for name, seed in typed.items() if seed.isdecimal() and len(seed) <= MAX_SEED_DIGITS}


def _repeat_recipe(recipe: Recipe, count: int) -> list[Recipe]:
    """Return a recipe for each take. Fixed seeds count up, so that the takes differ."""
    recipes = []
    for index in range(count):
        seeds = {name: seed + index for name, seed in _fixed_seeds(recipe).items()}
        recipes.append(replace(recipe, options={**recipe.options, **seeds}))
    return recipes

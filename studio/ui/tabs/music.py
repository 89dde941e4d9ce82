"""The Text to music tab offers every music task that needs no source."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import gradio as gr

from studio.catalog.cards import Card
from studio.core.errors import InputError, StudioError
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import Task
from studio.jobs.models import ModelService
from studio.library.presets import PresetLibrary, shipped_presets
from studio.ui.events import NO_PROGRESS, Updates, Values, on_changes
from studio.ui.messages import show_errors, show_info
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.form import OptionsForm
from studio.ui.widgets.model_panels import ModelPanels
from studio.ui.widgets.music_panel import LYRICS_BOX, MusicPanel, MusicServices
from studio.ui.widgets.replaced_texts import ReplacedTexts

# These labels are also the values in a saved form.
DRAFT = "Short draft"
FIT_LYRICS = "Fit the lyrics"
AUTOMATIC = "Automatic"  # in place of FIT_LYRICS, for a model that takes no lyrics
EXACT = "Set length"

DEFAULT_LENGTH_S = 30
OWN_PRESET_PREFIX = "★ "  # the user's presets may have the same names as the shipped ones
REPLACED_LYRICS = "replaced_lyrics"
TEXT_ROLES = (Role.STYLE, Role.LYRICS)


class LengthPicker:
    """Chooses between a short draft, a length that the model works out, and a length in seconds.

    It sets the DURATION and DRAFT options. A model that declares its own default length gets a plain box instead.
    """

    def __init__(self, form: OptionsForm, card: Card, models: ModelService) -> None:
        self._card = card
        self._models = models
        self._duration = form.name_of(Role.DURATION)
        self._draft = form.name_of(Role.DRAFT)
        self._automatic = FIT_LYRICS if form.name_of(Role.LYRICS) else AUTOMATIC
        self._seconds: Any = None
        self._has_default = self._duration is not None and form.default(self._duration) is not None

        choices = [DRAFT, self._automatic] if self._draft else [self._automatic]
        if self._duration and not self._has_default:
            choices.append(EXACT)
        self.radio = gr.Radio(choices, value=self._default_choice(), label="Length", visible=len(choices) > 1)
        if self._duration and self._has_default:
            form.add(self._duration)
        elif self._duration:
            self._seconds = self._add_seconds(form, self._duration)

    def read_options(self, values: Values, options: dict[str, Any]) -> dict[str, Any]:
        """Return the form's options with the chosen length applied."""
        choice = values[self.radio]
        if self._seconds and choice != EXACT:
            options = {name: value for name, value in options.items() if name != self._duration}
        return options | {self._draft: choice == DRAFT} if self._draft else options

    def show_options(self, options: Mapping[str, Any]) -> Updates:
        if self._draft and options.get(self._draft):
            return {self.radio: DRAFT}
        if self._seconds and options.get(self._duration or ""):
            return {self.radio: EXACT}
        return {self.radio: self._automatic if self._draft in options else self._default_choice()}

    def take_over_length(self, other: Self, values: Values) -> Updates:
        """Choose the length that another model's picker has, as far as this model makes it."""
        choice = values[other.radio]
        if choice not in [value for _, value in self.radio.choices]:
            return {}
        if choice != EXACT or not isinstance(self._seconds, gr.Slider) or values[other._seconds] is None:
            return {self.radio: choice}
        seconds = min(max(values[other._seconds], self._seconds.minimum), self._seconds.maximum)
        return {self.radio: choice, self._seconds: seconds}

    def hide_unused_seconds(self, values: Values) -> Updates:
        return {self._seconds: gr.update(visible=False)} if self._seconds and values[self.radio] != EXACT else {}

    def _add_seconds(self, form: OptionsForm, name: str) -> Any:
        settings: dict[str, Any] = {"label": "Seconds", "info": None, "visible": False, "step": 0.1}
        if not (bounds := form.bounds(name)):
            return form.add(name, control=gr.Number, value=DEFAULT_LENGTH_S, **settings)
        minimum, maximum = bounds
        value = min(max(DEFAULT_LENGTH_S, minimum), maximum)
        return form.add(name, control=gr.Slider, minimum=minimum, maximum=maximum, value=value, **settings)

    def _default_choice(self) -> str:
        """Suggest a draft, if the model makes drafts, unless it runs on something faster than the CPU."""
        with suppress(StudioError):
            if not self._draft or self._models.plan(self._card).device != "cpu":
                return self._automatic
        return DRAFT


class TextToMusicPanel(MusicPanel):
    """One model's form on the Text to music tab, with its presets and the feed of its takes."""

    def __init__(
        self,
        name: str,
        card: Card,
        tasks: Sequence[Task],
        services: MusicServices,
        presets: PresetLibrary,
        models: ModelService,
        refresh_on: Sequence[Any],
    ) -> None:
        super().__init__(name, card, tasks, services)
        self._presets = presets
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                self._add_form(models)
                self.settings = [self._task, self._length.radio, *self._form.controls.values()]
                self._add_preset_panel()
            with gr.Column(min_width=320):
                self._add_feed("Your takes appear here, and stay in the Library.")

        states = {key: replaced.state for key, replaced in self._replaced.items()}
        views = [replaced.view for replaced in self._replaced.values()]
        self.inputs = {control for replaced in self._replaced.values() for control in replaced.inputs}
        self.outputs = [self._preset, *self.settings, *states.values(), *views]
        saved = self._form.controls | states | {"length": self._length.radio, "task": self._task}
        self.saved_form = SavedForm(name, saved, self._restore, [self._preset, *views, *self._task_outputs()])

        preset_chosen = [self._preset.change, self._preset.select]
        on_changes(preset_chosen, self._apply_preset, {self._preset, *self.inputs}, self.outputs)
        choices = {self._task, self._length.radio}
        changes = [control.change for control in choices]
        gr.on(changes, self._show_controls, choices, self._task_outputs(), trigger_mode="always_last", **NO_PROGRESS)
        if self.lora_picker:
            self.lora_picker.refresh_on(refresh_on)
        self._connect_buttons(refresh_on)

    def show_recipe(self, task: str, options: Mapping[str, Any], values: Values) -> Updates:
        """Fill the form with a task and its options, and keep any typed texts that they replace."""
        updates = self._show_options(options) | self._length.show_options(options) | {self._task: task}
        return self._keep_typed(values, updates)

    def take_over_song(self, other: Self, values: Values) -> Updates:
        """Copy the length, and the style and lyrics unless they are a shipped preset's, written for the other model."""
        updates = self._length.take_over_length(other._length, values)
        if other._shows_shipped_song(values):
            return updates
        return updates | self._copy_options(other, TEXT_ROLES, values) | {self._preset: None}

    def _shows_shipped_song(self, values: Values) -> bool:
        names = [name for role in TEXT_ROLES for name in self._form.names_of(role)]
        texts = [values[self._form.controls[name]] for name in names]
        presets = [preset for task in self.tasks for preset in shipped_presets(task, self.card).values()]
        return not any(texts) or any(texts == [preset.options.get(name, "") for name in names] for preset in presets)

    def read_recipe(self, values: Values) -> Recipe:
        task = values[self._task]
        options = self._length.read_options(values, self._form.read_options(values))
        names = self._option_names(task)
        return Recipe(task, self.card.id, {name: options[name] for name in options if name in names}, folder=None)

    def _add_form(self, models: ModelService) -> None:
        form = self._form
        shipped = shipped_presets(next(iter(self.tasks)), self.card)
        first_name = next(iter(shipped), None)
        first_options = shipped[first_name].options if first_name else {}
        self._add_task_picker()
        self._preset = gr.Dropdown(
            list(self._list_presets()), value=first_name, label="Start from", allow_custom_value=True
        )
        if style := form.name_of(Role.STYLE):
            form.add(style, value=first_options.get(style, form.default(style)), lines=2)
        if lyrics := form.name_of(Role.LYRICS):
            box = form.add(lyrics, value=first_options.get(lyrics, form.default(lyrics)), **LYRICS_BOX)
            self._replaced[REPLACED_LYRICS] = ReplacedTexts(box, "Other lyrics")
        self._add_other_styles()
        self._length = LengthPicker(form, self.card, models)
        self._add_prominent_options(sliders=False)
        self._add_footer(handled=form.names_of(Role.DRAFT))

    def _show_controls(self, values: Values) -> Updates:
        return self._show_task(values[self._task]) | self._length.hide_unused_seconds(values)

    def _restore(self, values: Values) -> Updates:
        preset_update = gr.update(choices=list(self._list_presets()))
        style = self._form.control_of(Role.STYLE)
        if style and values[style] != style.value:  # the form no longer holds the first preset
            preset_update["value"] = None
        return self._restore_replaced(values) | self._show_controls(values) | {self._preset: preset_update}

    def _add_preset_panel(self) -> None:
        with gr.Accordion("Your presets", open=False):
            self._preset_name = gr.Textbox(label="Preset name", max_lines=1)
            with gr.Row():
                save = gr.Button("Save these settings", size="md")
                delete = gr.Button("Delete the chosen preset", size="md")
        save.click(self._save_preset, {self._preset_name, *self.settings}, self._preset, **NO_PROGRESS)
        delete.click(self._delete_preset, self._preset, self._preset, **NO_PROGRESS)

    def _list_presets(self) -> dict[str, Recipe]:
        """Return this model's presets by their labels, with the user's own first."""
        own: dict[str, Recipe] = {}
        shipped: dict[str, Recipe] = {}
        for task in self.tasks:
            own |= self._presets.own(task, self.card)
            shipped |= shipped_presets(task, self.card)
        return {OWN_PRESET_PREFIX + name: recipe for name, recipe in own.items()} | shipped

    @show_errors()
    def _save_preset(self, values: Values) -> Any:
        recipe = self.read_recipe(values)
        self._services.resolver.resolve(recipe)  # this refuses settings that could not be used
        name = self._presets.save(values[self._preset_name], recipe)
        show_info(f"Saved as {name}.")
        return gr.update(choices=list(self._list_presets()), value=OWN_PRESET_PREFIX + name)

    @show_errors()
    def _delete_preset(self, label: str | None) -> Any:
        if not (label and label.startswith(OWN_PRESET_PREFIX)):
            raise InputError("Only your own presets can be deleted; choose one under Start from.")
        self._presets.remove(label.removeprefix(OWN_PRESET_PREFIX))
        return gr.update(choices=list(self._list_presets()), value=None)  # its settings stay in the form

    @show_errors()
    def _apply_preset(self, values: Values) -> Any:
        """Apply the chosen preset, except that lyrics which the user typed stay in their box."""
        label = values[self._preset]
        if not (preset := self._list_presets().get(label)):
            return gr.skip()
        options = self.card.options(preset.task).parse(preset.options).model_dump(exclude_unset=True)
        lyrics = self._form.name_of(Role.LYRICS)
        if not (lyrics and self._replaced[REPLACED_LYRICS].is_typed(values)):
            return self.show_recipe(preset.task, options, values)

        typed = values[self._form.controls[lyrics]]
        preset_lyrics = options.get(lyrics) or ""
        updates = self.show_recipe(preset.task, options | {lyrics: typed}, values)
        if label.startswith(OWN_PRESET_PREFIX) and preset_lyrics.strip() not in ("", typed.strip()):
            updates |= self._replaced[REPLACED_LYRICS].offer(values, preset_lyrics)
        return updates


def add_music_tab(
    services: MusicServices, presets: PresetLibrary, models: ModelService, refresh_on: Sequence[Any]
) -> ModelPanels[TextToMusicPanel]:
    """Add a panel for each model. `refresh_on` holds the events after which the library may have changed."""

    def select_tasks(tasks: list[Task]) -> list[Task]:
        return [task for task in tasks if not task.takes_source]

    def build_panel(name: str, card: Card, tasks: list[Task]) -> TextToMusicPanel:
        return TextToMusicPanel(name, card, tasks, services, presets, models, refresh_on)

    return ModelPanels("music", services, select_tasks, build_panel)

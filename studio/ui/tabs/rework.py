"""The Repaint / Extend / Audio2audio tab offers every music task that starts from a take or an audio file."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import gradio as gr

from studio.catalog.cards import Card
from studio.core.errors import InputError
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import SourceUse, Task
from studio.library.recipe_files import parse_options
from studio.library.take import Take
from studio.library.takes import TakeLibrary, import_audio
from studio.ui.events import NO_PROGRESS, Updates, Values, on_changes, on_upload
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.model_panels import ModelPanels
from studio.ui.widgets.music_panel import LYRICS_BOX, MusicPanel, MusicServices
from studio.ui.widgets.reference_picker import NO_REFERENCE
from studio.ui.widgets.replaced_texts import ReplacedTexts

SAME_AS_ABOVE = "The same as above"
# These options describe the song, so they change with the source.
TEXT_ROLES = Role.STYLE | Role.LYRICS | Role.LANGUAGE | Role.NEW_STYLE | Role.NEW_LYRICS
SONG_ROLES = TEXT_ROLES | Role.REFERENCE | Role.LORA | Role.LORA_WEIGHT
# A task that inherits its source's settings shows only these options, and its prominent ones.
OVERRIDABLE_ROLES = Role.STYLE | Role.LYRICS | Role.REFERENCE | Role.LORA | Role.LORA_WEIGHT | Role.VARIATION_SEED
# The boxes of these options are empty until the user fills them. span.js finds the span's by the ends of their ids.
TIME_BOXES = {Role.SPAN_START: "start", Role.SPAN_END: "end", Role.ADD_BEFORE: "before", Role.ADD_AFTER: "after"}


class ReworkPanel(MusicPanel):
    """One model's form for the tasks that have a source, under a waveform of that source on which to mark a span."""

    def __init__(
        self,
        name: str,
        card: Card,
        tasks: Sequence[Task],
        services: MusicServices,
        takes: TakeLibrary,
        page: gr.Blocks,
        tab: gr.Tab,
    ) -> None:
        super().__init__(name, card, tasks, services)
        self._takes = takes
        self._empty_times = {name: None for role in TIME_BOXES for name in self._form.names_of(role)}
        self._source_id = gr.Textbox("", visible=False)
        self._source_view_id = f"{name}-source"
        self._source_view = static_html(
            _render_source(None), script="span.js", elem_id=self._source_view_id, elem_classes="source-panel"
        )
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                self._add_form()
            with gr.Column(min_width=320):
                self._add_feed("New versions appear here. Switch between before and after as they play.")

        self.settings = [self._source_id, self._task, *self._form.controls.values()]
        states = {key: replaced.state for key, replaced in self._replaced.items()}
        views = [self._source_view, *(replaced.view for replaced in self._replaced.values())]
        self.inputs = {self._source_id, self._task}.union(*(replaced.inputs for replaced in self._replaced.values()))
        self.inputs.update(filter(None, [self._form.control_of(Role.REFERENCE)]))
        self.outputs = [*self.settings, *states.values(), *views]
        saved = self._form.controls | states | {"source": self._source_id, "task": self._task}
        self.saved_form = SavedForm(name, saved, self._restore, [*views, *self._task_outputs()])

        self._connect_span_and_task()
        on_upload(self._open_file, self._use_upload, self.outputs, self.inputs)
        if self.lora_picker:
            self.lora_picker.refresh_on([page.load, tab.select])
        source = [self._source_id, self._source_view]
        # A redraw that was under way may bring back the last source, so a new one is followed by another.
        on_changes([tab.select, self.feed.edit, self._source_id.change], self._redraw_source, source, self._source_view)
        self._connect_buttons([tab.select, self._source_view.change])

    def use_source(self, take: Take, values: Values) -> Updates:
        """Make a take the source, in place of the previous one's style, lyrics, LoRA and span."""
        form = self._form
        task = values[self._task]
        inherited = self._inherit(take, task)
        cleared = form.names_of(Role.SEED | Role.VARIATION_SEED)  # or every new version would be much the same
        if not self._is_related(take, values[self._source_id]):
            cleared += form.names_of(Role.SPAN_START | Role.SPAN_END)
        if not inherited and values[self._source_id] in ("", take.id):  # what is typed was meant for this file
            return form.show_options(self._empty_times, only=cleared) | self._show_source(take)

        if new_lyrics := self.card.options(task).name_of(Role.NEW_LYRICS):
            inherited[new_lyrics] = inherited.get(form.name_of(Role.LYRICS) or "")
        if previous := self._takes.get(values[self._source_id]):
            cleared += self._inherit(previous, task)  # such as its tempo, which this source may not state
        replaced = [*form.names_of(SONG_ROLES), *inherited, *cleared]
        updates = self._show_options(self._empty_times | inherited, only=replaced) | self._show_source(take)
        return self._keep_typed(values, updates)

    def show_recipe(self, task: str, options: Mapping[str, Any], source: Take | None, values: Values) -> Updates:
        """Fill the form with a task, its options and its source, and keep any typed texts that they replace."""
        updates = self._show_options({**self._empty_times, **options}) | self._show_source(source) | {self._task: task}
        return self._keep_typed(values, updates)

    def take_over_song(self, other: Self, values: Values) -> Updates:
        """Copy the source, the style, the lyrics and the times, and the task if this model has it."""
        if not (source := self._takes.get(values[other._source_id])):
            return {}
        task = values[other._task] if values[other._task] in self.tasks else values[self._task]
        updates = self.use_source(source, values | {self._task: task}) if source.id != values[self._source_id] else {}
        copied = self._copy_options(other, [Role.STYLE, Role.LYRICS, *TIME_BOXES], values)
        return updates | self._fit_reference(task, source, values) | copied | {self._task: task}

    def read_recipe(self, values: Values) -> Recipe:
        task = values[self._task]
        if not (source := self._takes.get(values[self._source_id])):
            raise InputError("Choose a source first: press Rework on any take, or open an audio file.")
        declared = self.card.options(task)
        options: dict[str, Any] = dict.fromkeys(declared.names_of(Role.ADD_BEFORE | Role.ADD_AFTER), 0)  # if empty
        options |= self._form.read_options(values, self._option_names(task))
        options |= dict.fromkeys(declared.names_of(Role.SOURCE), source.id)
        lyrics = declared.name_of(Role.LYRICS)
        if lyrics and not options.get(lyrics, "").strip() and not self._inherit(source, task):
            options.pop(lyrics, None)  # an empty box does not say that someone's own audio has no words
        return Recipe(task, self.card.id, options, folder=None)

    def _option_names(self, task: str) -> list[str]:
        names = super()._option_names(task)
        if self.tasks[task].source is SourceUse.AUDIO:
            return names
        options = self.card.options(task)
        return [name for name in names if options.role_of(name) & OVERRIDABLE_ROLES or options.display(name).prominent]

    def _add_form(self) -> None:
        form = self._form
        self._open_file = gr.UploadButton("Open an audio file", size="md", elem_id=f"{self._source_view_id}-open")
        self._add_task_picker()
        with gr.Row(elem_classes="task-options"):
            for role, suffix in TIME_BOXES.items():
                # They are text boxes, since Gradio puts 0 in an empty number box whenever it draws one.
                box = {"control": gr.Textbox, "value": "", "max_lines": 1, "info": None, "min_width": 120}
                form.add_role(role, elem_id=f"{self._source_view_id}-{suffix}", **box)
        self._add_prominent_options(sliders=True)

        form.add_role(Role.STYLE, lines=2)
        info = "The words that the source sings, or [instrumental] if it has none."
        if lyrics := form.add_role(Role.LYRICS, info=info, **LYRICS_BOX):
            self._replaced["replaced_lyrics"] = ReplacedTexts(lyrics, "Other lyrics")
        self._add_other_styles()
        form.add_role(Role.NEW_STYLE, info=None, placeholder=SAME_AS_ABOVE, lines=2)
        new_lyrics = form.add_role(Role.NEW_LYRICS, info=None, placeholder=SAME_AS_ABOVE, **LYRICS_BOX)
        with gr.Column(visible=self._has_role(self._task.value, Role.NEW_LYRICS)) as self._other_new_lyrics:
            if new_lyrics:
                self._replaced["replaced_new_lyrics"] = ReplacedTexts(new_lyrics, "Other new lyrics")

        with gr.Row(elem_classes="task-options"):
            self._add_prominent_options(sliders=False)
        self._add_footer()

    def _connect_span_and_task(self) -> None:
        texts = [control for replaced in self._replaced.values() for control in replaced.outputs]
        texts += filter(None, [self._form.control_of(Role.REFERENCE)])
        self._task.change(self._show_task, self._task, self._task_outputs(), **NO_PROGRESS)
        if texts:
            self._task.input(self._on_task_chosen, self.inputs, texts, trigger_mode="always_last", **NO_PROGRESS)
        span = [self._form.control_of(Role.SPAN_START), self._form.control_of(Role.SPAN_END)]
        if all(span):
            self._source_view.select(self._on_span_marked, self.inputs, [*span, self._task, *texts], **NO_PROGRESS)

    def _on_task_chosen(self, values: Values) -> Any:
        task = values[self._task]
        source = self._takes.get(values[self._source_id])
        return self._fit_lyrics(task, values) | self._fit_reference(task, source, values) or gr.skip()

    def _on_span_marked(self, values: Values, event: gr.EventData) -> Updates:
        """Fill in the span, and switch to a task that takes one unless the chosen task does."""
        task = next(task for task in (values[self._task], *self.tasks) if self._has_role(task, Role.SPAN_START))
        updates = {
            self._form.control_of(Role.SPAN_START): event.start,
            self._form.control_of(Role.SPAN_END): event.end,
            self._task: task,
        }
        source = self._takes.get(values[self._source_id])
        return updates | self._fit_lyrics(task, values) | self._fit_reference(task, source, values)

    def _fit_reference(self, task: str, source: Take | None, values: Values) -> Updates:
        """Choose the reference that the source lends to a task, unless the user has chosen another."""
        if not (source and self._reference_picker):
            return {}
        name = self._form.name_of(Role.REFERENCE) or ""
        inherited = {other: self._inherit(source, other).get(name) or NO_REFERENCE for other in self.tasks}
        is_untouched = values[self._reference_picker.dropdown] in inherited.values()
        return self._reference_picker.select(inherited[task]) if is_untouched else {}

    def _fit_lyrics(self, task: str, values: Values) -> Updates:
        """Return the updates that fit the lyrics' boxes to a task. Lyrics that the user has edited stay."""
        if not (name := self._form.name_of(Role.LYRICS)):
            return {}
        box = self._form.controls[name]
        lyrics = values[box]
        if source := self._takes.get(values[self._source_id]):
            inherited = {other: self._inherit(source, other).get(name) for other in self.tasks}
            if lyrics in inherited.values() and inherited[task] is not None:
                lyrics = inherited[task]
        updates = {box: lyrics} if lyrics != values[box] else {}
        new_box = self._form.control_of(Role.NEW_LYRICS)
        if self._has_role(task, Role.NEW_LYRICS) and not values[new_box]:
            updates[new_box] = lyrics
        return self._keep_typed(values, updates)

    def _inherit(self, take: Take, task: str) -> dict[str, Any]:
        """Return the values that a source gives to the form for a task.

        Tasks can differ: a draft's audio has only its opening lines, but its settings have the whole lyrics. If the
        task refuses this source, the form is filled as for the first task, and the preview gives the reason.
        """
        made_with = parse_options(Recipe.from_mapping(take.recipe))
        for candidate in (task, next(iter(self.tasks))):
            with suppress(InputError):
                inherited = self.card.options(candidate).inherit_from(made_with)
                if self.tasks[candidate].source is SourceUse.AUDIO:
                    return inherited
                shown = [*self._form.names_of(SONG_ROLES), *self._option_names(candidate)]
                return {name: inherited[name] for name in shown if name in inherited}
        return {}

    def _has_role(self, task: str, role: Role) -> bool:
        return self.card.options(task).name_of(role) is not None

    def _is_related(self, take: Take, other_id: str) -> bool:
        """Tell whether two takes are the same, are parent and child, or have the same parent."""
        if not (other := self._takes.get(other_id)):
            return False
        shared = {take.id, take.parent} & {other.id, other.parent}
        return bool(shared - {None})

    def _task_outputs(self) -> list[Any]:
        return [*super()._task_outputs(), self._other_new_lyrics]

    def _show_task(self, task: str) -> Updates:
        has_new_lyrics = self._has_role(task, Role.NEW_LYRICS)
        return super()._show_task(task) | {self._other_new_lyrics: gr.update(visible=has_new_lyrics)}

    def _use_upload(self, file: Path, name: str, values: Values) -> Updates:
        return self.use_source(import_audio(self._takes, file, name), values)

    def _show_source(self, take: Take | None) -> Updates:
        return {self._source_id: take.id if take else "", self._source_view: _render_source(take)}

    def _redraw_source(self, source_id: str, shown_html: str) -> Any:
        """Redraw a source that was renamed or deleted. An unchanged one is left alone, since it may be playing."""
        html = _render_source(self._takes.get(source_id))
        return gr.skip() if html == shown_html else html

    def _restore(self, values: Values) -> Updates:
        source = {self._source_view: _render_source(self._takes.get(values[self._source_id]))}
        return self._show_task(values[self._task]) | source | self._restore_replaced(values)


def add_rework_tab(
    services: MusicServices, takes: TakeLibrary, page: gr.Blocks, tab: gr.Tab
) -> ModelPanels[ReworkPanel]:
    """Add a panel for each model. The tasks that work on a source's audio come before those that use its settings."""

    def select_tasks(tasks: list[Task]) -> list[Task]:
        return [task for use in (SourceUse.AUDIO, SourceUse.SETTINGS) for task in tasks if task.source is use]

    def build_panel(name: str, card: Card, tasks: list[Task]) -> ReworkPanel:
        return ReworkPanel(name, card, tasks, services, takes, page, tab)

    return ModelPanels("rework", services, select_tasks, build_panel)


def _render_source(take: Take | None) -> str:
    return render("source_panel", take=take)

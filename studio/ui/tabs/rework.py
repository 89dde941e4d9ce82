"""The Repaint / Extend / Audio2audio tab, which also edits and retakes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import card_for
from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.families.ace_step.canvas import CROSSFADE_S
from studio.families.ace_step.options import MusicOptions
from studio.library.recipe_files import parse_options
from studio.library.take import Take
from studio.library.takes import import_audio
from studio.ui.events import NO_PROGRESS, Values, on_upload
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.form import Form
from studio.ui.widgets.lora_picker import LoraPicker
from studio.ui.widgets.make_bar import MakeBar
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.take_feed import session_feed

ADVICE = {
    "repaint": "Drag over the waveform, or type the span. Give the whole song's lyrics, with your change in place. "
    f"Nothing outside the span changes; its first and last {1000 * CROSSFADE_S:g} ms cross over.",
    "extend": "Give the whole song's lyrics, with the new lines in place. "
    f"The song stays as it is, but for a crossfade of {1000 * CROSSFADE_S:g} ms at each join.",
    "audio2audio": "Plays the whole source again in the style that you describe.",
    "edit": "Keeps the song but changes its words or style. Describe it as it is now, then as it should be.",
    "retake": "Makes the take again from its own settings and seed, a little or a lot different.",
}
SAME = "The same as above"
TASKS = list(ADVICE)
SONG = ("tags", "lyrics", "language", "lora", "lora_weight", "target_tags", "target_lyrics")  # these go with a source
UNSET = dict.fromkeys(("start", "end", "before", "after"))  # these boxes are empty until the user says what is wanted
RETAKE_CONTROLS = ("variance", "retake_seed", "tags", "lyrics", "lora", "lora_weight")  # the take lends the rest


class ReworkTab:
    def __init__(self, services: Services, page: gr.Blocks, tab: gr.Tab) -> None:
        self._services, self._card = services, card_for("repaint", None)
        self._form = Form(*map(self._card.options, reversed(TASKS)))
        self._source = gr.Textbox("", visible=False)
        self._deck = static_html(render("source_panel", take=None), script="span.js", elem_id="source-panel")
        self._deck.elem_classes = ["source-panel"]
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                self._lay_out_form()
            with gr.Column(min_width=320):
                self.feed = session_feed(
                    services, TASKS, "New versions appear here. Switch between before and after as they play."
                )
        fields = list(self._form.controls.values())
        settings, views = [self._source, self._task, *fields], [self._deck, *(one.view for one in self._replaced)]
        states = {"replaced_lyrics": self._replaced[0].state, "replaced_new_lyrics": self._replaced[1].state}
        self.inputs = {self._source, self._task, *(control for one in self._replaced for control in one.inputs)}
        self.outputs = [*settings, *states.values(), *views]
        of_the_task = [self._advice, self._bar.button, self._of_edit, *fields]
        named = self._form.controls | states | {"source": self._source, "task": self._task}
        self.saved = [SavedForm("rework", named, self._restore, [*views, *of_the_task])]
        self._connect_span_and_task()
        self._task.change(self._for_task, self._task, of_the_task, **NO_PROGRESS)
        on_upload(self._open, self.uploaded, self.outputs, self.inputs)
        self.loras.refresh_on([page.load, tab.select])
        gr.on([tab.select, self.feed.edit], self._redraw_deck, [self._source, self._deck], self._deck, **NO_PROGRESS)
        self._bar.connect(self._recipe, settings, also_on=[tab.select, self.feed.submit, self._deck.change])

    def sending(self, take: Take, values: Values) -> Values:
        """Make a take the source, in place of the previous one's tags, lyrics, LoRA and span."""
        lent = self._lent_by(take, values[self._task])
        # Seeds are cleared, or every new version would be much the same.
        names = ["seed", "retake_seed", *([] if self._is_a_version(take, values[self._source]) else ["start", "end"])]
        if not lent and values[self._source] in ("", take.id):  # what is typed was meant for this file
            return self._form.showing(UNSET, only=names) | self._holding(take)
        if values[self._task] == "edit":
            lent["target_lyrics"] = lent.get("lyrics")
        updates = (
            self._form.showing(UNSET | lent, only=[*SONG, *names]) | self.loras.showing(lent) | self._holding(take)
        )
        return self._guard(values, updates)

    def showing(self, task: str, options: Mapping[str, Any], source: Take | None, values: Values) -> Values:
        updates = self._form.showing({**UNSET, **options}) | self.loras.showing(options) | self._holding(source)
        return self._guard(values, updates | {self._task: task})

    def uploaded(self, file: Path, name: str, values: Values) -> Values:
        return self.sending(import_audio(self._services.takes, file, name), values)

    def _lay_out_form(self) -> None:
        form, slider = self._form, {"control": gr.Slider, "minimum": 0, "maximum": 1, "step": 0.05}
        self._open = gr.UploadButton("Open an audio file", size="md", elem_id="source-panel-open")
        self._task = gr.Radio([(task.capitalize(), task) for task in TASKS], value=TASKS[0], label="What to do")
        self._advice = static_html(self._advice_for(TASKS[0]))
        with gr.Row(elem_classes="of-some-tasks"):
            for name in UNSET:  # text boxes, since Gradio puts 0 in an empty number box whenever it draws one
                box = {"control": gr.Textbox, "value": "", "max_lines": 1, "info": None, "min_width": 120}
                form.add(name, elem_id=f"source-panel-{name}", **box)
        form.add("variance", **slider)
        form.add("strength", info="Right (1) stays closest to the source. Left (0) keeps nothing of it.", **slider)
        form.add("tags", lines=2)
        lyrics = {"lines": 6, "max_lines": 12, "autoscroll": False}
        info = "The words that the source sings, or [instrumental] if it has none."
        self._replaced = [ReplacedTexts(form.add("lyrics", info=info, **lyrics), "Other lyrics")]
        form.add("target_tags", info=None, placeholder=SAME, lines=2)
        new_lyrics = form.add("target_lyrics", info=None, placeholder=SAME, **lyrics)
        with gr.Column(visible=False) as self._of_edit:
            self._replaced.append(ReplacedTexts(new_lyrics, "Other new lyrics"))
        with gr.Row(elem_classes="of-some-tasks"):
            for name in ("edit_min", "edit_max"):
                form.add(name)
        self.loras = LoraPicker(self._services, form)
        self._bar = MakeBar(self._services, TASKS, TASKS[0].capitalize())
        with gr.Accordion("More options", open=False):
            form.add_the_rest(but=["source", "duration", "draft", "oss_steps", "earlier_retakes"])
        self.loras.lay_out_adding()
        for name, control in form.controls.items():
            control.visible = name in self._names(TASKS[0])

    def _connect_span_and_task(self) -> None:
        start, end = self._form.controls["start"], self._form.controls["end"]

        def dragged(values: Values, event: gr.EventData) -> Values:
            span = {start: event.start, end: event.end, self._task: "repaint"}
            return span | self._lyrics_for("repaint", values)

        def switched(values: Values) -> Any:
            return self._lyrics_for(values[self._task], values) or gr.skip()

        texts = [control for replaced in self._replaced for control in replaced.outputs]
        self._deck.select(dragged, self.inputs, [start, end, self._task, *texts], **NO_PROGRESS)
        self._task.input(switched, self.inputs, texts, trigger_mode="always_last", **NO_PROGRESS)

    def _lyrics_for(self, task: str, values: Values) -> Values:
        """Return the updates that fit the lyrics' boxes to a task. Lyrics that the user has edited stay."""
        box, new_box = self._form.controls["lyrics"], self._form.controls["target_lyrics"]
        lyrics = values[box]
        if source := self._services.takes.get(values[self._source]):
            lent = {each: self._lent_by(source, each).get("lyrics") for each in TASKS}
            lyrics = lent[task] if lyrics in lent.values() else lyrics
        updates = {box: lyrics} if lyrics != values[box] else {}
        if task == "edit" and not values[new_box]:
            updates[new_box] = lyrics
        return self._guard(values, updates)

    def _lent_by(self, take: Take, task: str) -> dict[str, Any]:
        """A draft sings only its opening lines, which are all that it lends; but a retake of it keeps the rest too."""
        made_with = parse_options(Recipe.from_mapping(take.recipe))
        whole = {"lyrics": made_with.lyrics} if task == "retake" and isinstance(made_with, MusicOptions) else {}
        return self._card.options("repaint").inherit_from(made_with) | whole

    def _is_a_version(self, take: Take, previous_id: str) -> bool:
        previous = self._services.takes.get(previous_id)
        return bool(previous and {take.id, take.parent} & {previous.id, previous.parent} - {None})

    def _guard(self, values: Values, updates: Values) -> Values:
        for replaced in self._replaced:
            updates = replaced.guard(values, updates)
        return updates

    def _restore(self, values: Values) -> Values:
        updates = self._for_task(values[self._task])
        updates[self._deck] = render("source_panel", take=self._services.takes.get(values[self._source]))
        for replaced in self._replaced:
            updates |= replaced.restore(values)
        return updates

    def _redraw_deck(self, source: str, shown: str) -> Any:
        """The source may have been renamed or deleted. An unchanged deck is left alone, since it may be playing."""
        deck = render("source_panel", take=self._services.takes.get(source))
        return gr.skip() if deck == shown else deck

    def _names(self, task: str) -> list[str]:
        return list(RETAKE_CONTROLS if task == "retake" else self._card.options(task).model_fields)

    def _advice_for(self, task: str) -> str:
        return render("notice", text=ADVICE[task], kind="aside")

    def _for_task(self, task: str) -> Values:
        shown = {control: gr.update(visible=name in self._names(task)) for name, control in self._form.controls.items()}
        shown[self._of_edit] = gr.update(visible=task == "edit")
        return shown | {self._advice: self._advice_for(task), self._bar.button: task.capitalize()}

    def _holding(self, take: Take | None) -> Values:
        return {self._source: take.id if take else "", self._deck: render("source_panel", take=take)}

    def _recipe(self, values: Values) -> Recipe:
        task = values[self._task]
        if not (source := self._services.takes.get(values[self._source])):
            raise InputError("Choose a source first: press Rework on any take, or open an audio file.")
        options = self._form.options(values, self._names(task)) | {"source": source.id}
        if not options["lyrics"].strip() and not self._lent_by(source, task):
            del options["lyrics"]  # an empty box does not say that someone's own audio has no words
        if task == "extend":
            options = {"before": 0, "after": 0} | options  # an empty box adds nothing
        return Recipe(task, self._card.id, options, folder=None)

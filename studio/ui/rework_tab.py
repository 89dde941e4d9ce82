"""The Repaint / Extend / Audio2audio tab, which also edits and retakes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from studio.core.errors import InputError
from studio.core.recipe import Recipe
from studio.families.ace_step.fitting import CROSSFADE_S
from studio.jobs.workshop import Workshop
from studio.library.imports import import_audio
from studio.library.recipe_files import options_of
from studio.library.take import Take
from studio.manager.cards import card_for
from studio.ui.form import Form
from studio.ui.look import html, static
from studio.ui.lora_picker import LoraPicker
from studio.ui.make_bar import MakeBar
from studio.ui.session import session_feed
from studio.ui.uploads import on_upload
from studio.ui.wiring import QUIETLY, Values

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
RETAKE_CONTROLS = ("variance", "retake_seed", "tags", "lyrics", "lora", "lora_weight")  # the take lends the rest


class ReworkTab:
    def __init__(self, shop: Workshop, page: gr.Blocks, tab: gr.Tab) -> None:
        self._shop, self._card = shop, card_for("repaint", None)
        self._form = Form(*map(self._card.options, reversed(TASKS)))
        self._source = gr.Textbox(visible=False)
        self._deck = static(html("deck", take=None), script="span.js", elem_id="deck")
        with gr.Row(elem_classes="desk"):
            with gr.Column(min_width=320):
                self._lay_out_form()
            with gr.Column(min_width=320):
                self.feed = session_feed(
                    shop, TASKS, "New versions appear here. Switch between before and after as they play."
                )
        fields = list(self._form.controls.values())
        self.controls = [self._source, self._deck, self._task, *fields]
        self._connect_span_and_edit()
        self._task.change(self._for_task, self._task, [self._advice, self._bar.button, *fields], **QUIETLY)
        on_upload(self._open, self.uploaded, self.controls)
        self.loras.refresh_on([page.load, tab.select])
        self._bar.connect(self._recipe, [self._source, self._task, *fields], also_on=[tab.select, self.feed.submit])

    def sending(self, take: Take) -> Values:
        """Make a take the source, with its tags, lyrics and LoRA. The span and the other settings stay."""
        lent = self._card.options("repaint").inherited(options_of(Recipe.from_mapping(take.recipe)))
        # Seeds are cleared, or every new version would be much the same. If nothing is lent, what was typed stays.
        cleared = ["seed", "retake_seed", *(["target_tags", "target_lyrics"] if lent else [])]
        lora = self.loras.showing(lent) if lent else {}
        return self._form.showing(lent, only=[*lent, *cleared]) | lora | self._holding(take)

    def showing(self, task: str, options: Mapping[str, Any], source: Take | None) -> Values:
        return self._form.showing(options) | self.loras.showing(options) | self._holding(source) | {self._task: task}

    def uploaded(self, file: Path, name: str) -> Values:
        return self.sending(import_audio(self._shop.library, file, name))

    def _lay_out_form(self) -> None:
        form, slider = self._form, {"control": gr.Slider, "minimum": 0, "maximum": 1, "step": 0.05}
        self._open = gr.UploadButton("Open an audio file", size="md", elem_id="open-source")
        self._task = gr.Radio([(task.capitalize(), task) for task in TASKS], value=TASKS[0], label="What to do")
        self._advice = static(self._advice_for(TASKS[0]))
        with gr.Row(elem_classes="of-some-tasks"):
            for name in ("start", "end", "before", "after"):
                form.add(name, label=f"{name.capitalize()} (s)", info=None, elem_id=f"deck-{name}", min_width=120)
        form.add("variance", label="How different", **slider)
        form.add("strength", info="Right (1) stays closest to the source. Left (0) keeps nothing of it.", **slider)
        form.add("tags", label="Style", lines=2)
        form.add("lyrics", lines=6, max_lines=12, autoscroll=False)
        form.add("target_tags", label="New style", info=None, placeholder=SAME, lines=2)
        form.add(
            "target_lyrics", label="New lyrics", info=None, placeholder=SAME, lines=6, max_lines=12, autoscroll=False
        )
        with gr.Row(elem_classes="of-some-tasks"):
            for name in ("edit_min", "edit_max"):
                form.add(name)
        self.loras = LoraPicker(self._shop, form)
        self._bar = MakeBar(self._shop, TASKS, TASKS[0].capitalize())
        with gr.Accordion("More options", open=False):
            form.add_the_rest(but=["source", "duration", "draft", "oss_steps", "earlier_retakes"])
        self.loras.lay_out_adding()
        for name, control in form.controls.items():
            control.visible = name in self._names(TASKS[0])

    def _connect_span_and_edit(self) -> None:
        controls = self._form.controls

        def dragged(event: gr.EventData) -> tuple[float, float, str]:
            return event.start, event.end, "repaint"

        def ready_to_edit(task: str, lyrics: str, new_lyrics: str) -> Any:
            return lyrics if task == "edit" and not new_lyrics else gr.skip()

        self._deck.select(dragged, None, [controls["start"], controls["end"], self._task], **QUIETLY)
        texts = [controls["lyrics"], controls["target_lyrics"]]
        self._task.input(ready_to_edit, [self._task, *texts], texts[1], **QUIETLY)

    def _names(self, task: str) -> list[str]:
        return list(RETAKE_CONTROLS if task == "retake" else self._card.options(task).model_fields)

    def _advice_for(self, task: str) -> str:
        return html("notice", text=ADVICE[task], kind="aside")

    def _for_task(self, task: str) -> Values:
        shown = {control: gr.update(visible=name in self._names(task)) for name, control in self._form.controls.items()}
        return shown | {self._advice: self._advice_for(task), self._bar.button: task.capitalize()}

    def _holding(self, take: Take | None) -> Values:
        return {self._source: take.id if take else "", self._deck: html("deck", take=take)}

    def _recipe(self, values: Values) -> Recipe:
        if not values[self._source]:
            raise InputError("Choose a source first: press Rework on any take, or open an audio file.")
        options = self._form.options(values, self._names(values[self._task])) | {"source": values[self._source]}
        return Recipe(values[self._task], self._card.id, options, folder=None)

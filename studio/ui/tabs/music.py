"""The Text to music tab."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import card_for
from studio.core.errors import InputError, StudioError
from studio.core.recipe import Recipe
from studio.families.ace_step.lyrics.timing import MAX_S
from studio.library.presets import shipped_presets
from studio.ui.events import NO_PROGRESS, Values
from studio.ui.messages import show_errors, show_info
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.form import Form
from studio.ui.widgets.lora_picker import LoraPicker
from studio.ui.widgets.make_bar import MakeBar
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.take_feed import session_feed

DRAFT, FIT, EXACT = "Short draft", "Fit the lyrics", "Set length"
OWN = "★ "  # marks the user's presets, whose names may be the same as ours


class MusicTab:
    def __init__(self, services: Services, page: gr.Blocks, tab: gr.Tab) -> None:
        self._services, self._card = services, card_for("music", None)
        self._form = Form(self._card.options("music"))
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                self._lay_out_form()
                self._settings = [self._length, *self._form.controls.values()]
                self._lay_out_presets()
            with gr.Column(min_width=320):
                self.feed = session_feed(services, ["music"], "Your takes appear here, and stay in the Library.")
        self.inputs = self._replaced.inputs
        self.outputs = [*self._settings, self._replaced.state, self._replaced.view]
        named = self._form.controls | {"length": self._length, "replaced_lyrics": self._replaced.state}
        self.saved = [SavedForm("music", named, self._restore, [self._preset, self._replaced.view])]
        chosen = [self._preset.change, self._preset.select]
        gr.on(chosen, self._show_preset, {self._preset, *self.inputs}, self.outputs, **NO_PROGRESS)
        duration = self._form.controls["duration"]
        self._length.change(lambda length: gr.update(visible=length == EXACT), self._length, duration, **NO_PROGRESS)
        self.loras.refresh_on([page.load, tab.select])
        # The feed submits when a card arrives: a new take has taught the estimate.
        self._bar.connect(self._recipe, self._settings, also_on=[page.load, tab.select, self.feed.submit])

    def showing(self, options: Mapping[str, Any], values: Values) -> Values:
        unsaid = FIT if "draft" in options else self._usual_length()
        length = DRAFT if options.get("draft") else EXACT if options.get("duration") else unsaid
        updates = self._form.showing(options) | self.loras.showing(options) | {self._length: length}
        return self._replaced.guard(values, updates)

    def _restore(self, values: Values) -> Values:
        tags, duration = self._form.controls["tags"], self._form.controls["duration"]
        unnamed = {} if values[tags] == tags.value else {"value": None}  # the form no longer holds the first preset
        return self._replaced.restore(values) | {
            self._preset: gr.update(choices=list(self._presets()), **unnamed),
            duration: gr.update(visible=values[self._length] == EXACT),
        }

    def _lay_out_form(self) -> None:
        form, (first_name, first) = self._form, next(iter(shipped_presets("music").items()))
        presets = {"choices": list(self._presets()), "value": first_name, "allow_custom_value": True}
        self._preset = gr.Dropdown(label="Start from", **presets)  # type: ignore[arg-type]
        form.add("tags", value=first.options["tags"], lines=2)
        lyrics = form.add("lyrics", value=first.options["lyrics"], lines=6, max_lines=12, autoscroll=False)
        self._replaced = ReplacedTexts(lyrics, "Other lyrics")
        self._length = gr.Radio([DRAFT, FIT, EXACT], value=self._usual_length(), label="Length")
        slider = {"control": gr.Slider, "minimum": 0.1, "maximum": MAX_S, "step": 0.1, "value": 30}
        form.add("duration", label="Seconds", info=None, visible=False, **slider)
        self.loras = LoraPicker(self._services, form)
        self._bar = MakeBar(self._services, ["music"], "Make music")
        with gr.Accordion("More options", open=False):
            form.add_the_rest(but=["draft"])
        self.loras.lay_out_adding()

    def _lay_out_presets(self) -> None:
        with gr.Accordion("Your presets", open=False):
            name = gr.Textbox(label="Preset name", max_lines=1)
            with gr.Row():
                save, remove = (
                    gr.Button("Save these settings", size="md"),
                    gr.Button("Delete the chosen preset", size="md"),
                )

        @show_errors()
        def saving(values: Values) -> Any:
            recipe = self._recipe(values)
            self._services.resolver.resolve(recipe)
            saved = self._services.presets.save(values[name], recipe)
            show_info(f"Saved as {saved}.")
            return gr.update(choices=list(self._presets()), value=OWN + saved)

        @show_errors()
        def removing(chosen: str) -> Any:
            if not (chosen or "").startswith(OWN):
                raise InputError("Only your own presets can be deleted; choose one under Start from.")
            self._services.presets.remove(chosen.removeprefix(OWN))
            return gr.update(choices=list(self._presets()), value=None)  # its settings stay in the form

        save.click(saving, {name, *self._settings}, self._preset, **NO_PROGRESS)
        remove.click(removing, self._preset, self._preset, **NO_PROGRESS)

    def _presets(self) -> dict[str, Recipe]:
        return {OWN + name: recipe for name, recipe in self._services.presets.own("music").items()} | shipped_presets(
            "music"
        )

    @show_errors()
    def _show_preset(self, values: Values) -> Any:
        """Apply the chosen preset, except that lyrics which the user typed stay in their box."""
        if not (recipe := self._presets().get(name := values[self._preset])):
            return gr.skip()
        options = self._card.options("music").parse(recipe.options).model_dump(exclude_unset=True)
        if not self._replaced.is_typed(values):
            return self.showing(options, values)
        typed, own = values[self._form.controls["lyrics"]], options.get("lyrics", "")
        updates = self.showing(options | {"lyrics": typed}, values)
        if name.startswith(OWN) and own.strip() not in ("", typed.strip()):
            updates |= self._replaced.offer(values, own)
        return updates

    def _usual_length(self) -> str:
        try:
            return DRAFT if self._services.models.plan(self._card).device == "cpu" else FIT
        except StudioError:
            return DRAFT

    def _recipe(self, values: Values) -> Recipe:
        options = self._form.options(values) | {"draft": values[self._length] == DRAFT}
        if values[self._length] != EXACT:
            options.pop("duration", None)
        return Recipe("music", self._card.id, options, folder=None)

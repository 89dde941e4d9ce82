"""Cloning."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import cards_for
from studio.catalog.store import UNASKED_BYTES
from studio.core.errors import InputError, StudioError
from studio.core.recipe import Recipe
from studio.jobs.speech.preview import preview_speech
from studio.speech.cloning import CloningOptions
from studio.ui.events import Values, on_changes
from studio.ui.messages import show_errors, show_info, show_warning
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets import voice_designer
from studio.ui.widgets.feed import Item, feed, then_show
from studio.ui.widgets.form import Form
from studio.ui.widgets.model_options import ModelOptions, add_language
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.take_feed import session_feed
from studio.ui.widgets.voice_editor import VoiceEditor

LINE = "The 9:15 train to Dover costs $12.50, and it is never late."


class CloningTab:
    def __init__(self, services: Services, tab: gr.Tab) -> None:
        self._services, self._form = services, Form(CloningOptions)
        self._cards = {card.id: card for card in cards_for("speak") if card.accepts("speak", ["voice"])}
        self._wanted: list[str] = []  # models that were asked for, whose downloads the feed offers
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                static_html(render("heading", text="Make a voice"))
                self.editor = VoiceEditor(services)
                self._designer = voice_designer.VoiceDesigner()
                static_html(render("heading", text="Your voices"))
                self.voices = saved_voices_feed(services)
            with gr.Column(min_width=320):
                static_html(render("heading", text="Try it"))
                self._lay_out_line()
                with gr.Accordion("Each model's options", open=False):
                    refresh_on = [tab.select, self.voices.edit]
                    self._own = {name: ModelOptions(services, card, refresh_on) for name, card in self._cards.items()}
                self._outlook = static_html("", elem_id="cloning-preview")
                with gr.Row(elem_classes="make"):
                    self._speak = gr.Button("Speak", variant="primary", scale=3)
                    self._stop = gr.Button("Stop", min_width=90)
                empty = "Each model's take appears here, side by side."
                self.feed = session_feed(services, ["speak"], empty, name="cloning", models=self._wanted)
        own = [control for options in self._own.values() for control in options.controls]
        self._line = [self._models, *self._form.controls.values()]
        designer, replaced = self._designer, self._replaced
        self.inputs = replaced.inputs
        self.outputs = [*self.editor.outputs, *self._line, *own, *designer.controls.values(), designer.panel]
        self.outputs += [replaced.state, replaced.view]
        named = self._form.controls | designer.controls | {"models": self._models, "replaced_lines": replaced.state}
        named |= {name: control for options in self._own.values() for name, control in options.named.items()}
        self.saved = [self.editor.saved, SavedForm("cloning", named, self._restore, [replaced.view])]
        self.editor.empty_if_deleted_on([tab.select, self.voices.edit])
        inputs: set[Any] = {*self.editor.inputs, *self._line, *own}
        changes = [
            tab.select,
            self.feed.submit,
            self.editor.changed,
            *(control.change for control in [*self._line, *own]),
        ]
        on_changes(changes, self._outlook_of, inputs, self._outlook)
        then_show(self._speak.click(self._try_each, inputs), "cloning")
        then_show(designer.button.click(self._design, {*inputs, *designer.controls.values()}), "cloning")
        self._stop.click(lambda: services.queue.stop("speak"))

    def showing(self, model: str, options: Mapping[str, Any], values: Values) -> Values:
        language = "" if options["language"] in (None, "auto") else options["language"]
        line = self._form.showing({**options, "language": language}) | {self._models: [model]}
        return self._replaced.guard(values, line | self._own[model].showing(options) | self._voice_of(model, options))

    def _voice_of(self, model: str, options: Mapping[str, Any]) -> Values:
        """Show the voice that settings use. If it is gone, nobody else is left in its place."""
        if voice := self._services.voices.get(options["voice"] or ""):
            return self.editor.showing(voice, transcript=options["ref_text"] or voice.transcript)
        if options["voice"] or options["ref_audio"]:
            show_warning("The voice that these settings use is not in the library; choose another.")
        elif model == voice_designer.MODEL:
            show_info("This voice was designed; press Design a voice to speak with these settings.")
            return self._designer.showing(options["instruct"] or "")
        return self.editor.emptied()

    def _restore(self, values: Values) -> Values:
        updates = self._replaced.restore(values)
        for options in self._own.values():
            updates |= options.restore(values)
        return updates

    def _lay_out_line(self) -> None:
        line = self._form.add("text", label="Line", info=None, value=LINE, lines=3, max_lines=12, autoscroll=False)
        self._replaced = ReplacedTexts(line, "Other lines")
        here = [name for name, card in self._cards.items() if not card.missing(self._services.paths.models)]
        choices = [(card.name, name) for name, card in self._cards.items()]
        self._models = gr.CheckboxGroup(choices, value=here or [*self._cards][:1], label="Models")
        with gr.Row():
            add_language(self._form, info=None, min_width=140)
            self._form.add("seed", info=None, placeholder="Random", min_width=140)
        self._form.add("rewrite", label="Spell out numbers and abbreviations, and leave out mark-up", info=None)
        self._form.add("proof", label="Proof-listen, and say a doubtful passage again", info=None)

    def _recipe(self, model: str, values: Values, voice: dict[str, Any]) -> Recipe:
        options = self._own[model].options(values) | self._form.options(values) | voice
        return Recipe("speak", model, options, folder=None)

    def _outlook_of(self, values: Values) -> str:
        """The words that will be spoken, and each model's licence, wait and warnings."""
        line, rows = self._form.options(values), []
        words: list[str] = []
        for model in values[self._models]:
            row: dict[str, Any] = {"card": self._cards[model], "wait_s": None}
            try:
                reading = preview_speech(line["text"], line.get("language"), model, line["rewrite"])
                words, row["warnings"] = words or [passage.spoken for passage in reading.passages], reading.warnings
            except StudioError as error:
                row["warnings"] = [error.ui_message]
            with suppress(StudioError):  # such as having no voice yet, which Speak will say
                resolved = self._services.resolver.resolve(self._recipe(model, values, self.editor.chosen(values)))
                row["wait_s"] = self._services.renderer.estimator.total_s(resolved)
            rows.append(row | {"to_fetch": self._services.models.store.bytes_to_fetch(row["card"])})
        return render("cloning_preview", words=words, rows=rows, voice=self.editor.described(values))

    @show_errors()
    def _try_each(self, values: Values) -> None:
        if not values[self._models]:
            raise InputError("Tick at least one model.")
        self._submit([self._recipe(model, values, self.editor.chosen(values)) for model in values[self._models]])

    @show_errors()
    def _design(self, values: Values) -> None:
        self._submit([self._recipe(voice_designer.MODEL, values, {"instruct": self._designer.instruct(values)})])

    def _submit(self, recipes: list[Recipe]) -> None:
        """A model that cannot speak does not hold up the others."""
        for recipe in recipes:
            card = self._cards[str(recipe.model)]
            if self._services.models.store.bytes_to_fetch(card) >= UNASKED_BYTES and card.id not in self._wanted:
                self._wanted.append(card.id)
            try:
                self._services.renderer.submit(self._services.resolver.resolve(recipe))
            except StudioError as error:
                show_warning(error.ui_message)


def saved_voices_feed(services: Services) -> gr.HTML:
    def items(_search: str, _pages: int) -> Iterator[Item]:
        voices = services.voices.saved()
        for voice in voices:
            yield voice.id, render("voice", voice=voice, default=services.resolver.defaults.is_default(voice))
        if not voices:
            yield "empty", render("notice", text="Voices that you save work with every model.", kind="empty")

    def delete(voice_id: str) -> str:
        voice = services.voices.get(voice_id)
        return services.resolver.defaults.remove_voice(voice) if voice else ""

    return feed("voices", items, {"delete": delete})

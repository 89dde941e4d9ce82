"""The Voice cloning tab makes a voice on the left, and tries it with each model on the right."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import gradio as gr

from studio.catalog.cards import Card, card_named, cards_for
from studio.core.errors import InputError, StudioError
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.jobs.models import ModelService
from studio.jobs.preparation import ModelPreparer
from studio.jobs.queue import JobQueue
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver
from studio.jobs.speech.preview import preview_speech
from studio.jobs.speech.voice_builder import VoiceBuilder
from studio.jobs.speech.voice_catalog import VoiceCatalog
from studio.library.take import Take
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.speech.cloning import CloningOptions
from studio.speech.options import VoiceDesign
from studio.ui.events import Updates, Values, on_changes
from studio.ui.messages import show_errors, show_info, show_warning
from studio.ui.rendering import render, render_notice, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.voice_search import find_voice
from studio.ui.widgets.feed import FeedItem, add_feed, scroll_to_feed_after
from studio.ui.widgets.form import OptionsForm
from studio.ui.widgets.preloader import Preloader
from studio.ui.widgets.quality_picker import QualityPicker
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.speech_options import SpeechModelOptions, add_language_picker
from studio.ui.widgets.take_cards import TakeCards
from studio.ui.widgets.voice_editor import VoiceEditor
from studio.ui.widgets.voice_picker import VoicePicker, VoiceSlot

EXAMPLE_LINE = "The 9:15 train to Dover costs $12.50, and it is never late."
ANY_TRAIT = "any"
OPEN_VOICE = "The one under Make a voice"


class VoiceDesigner:
    """A panel with a dropdown for each kind of trait, such as age, from which a model invents a voice."""

    def __init__(self, card: Card, design: VoiceDesign) -> None:
        self.card = card
        self._design = design
        self._option = card.speech_options.names_of(Role.VOICE_DESIGN)[0]
        advice = (
            f"{card.name} speaks the line under Try it in a voice of this kind, and a new one each time. "
            "Press Use as a voice on the take that you like, and it works with every model."
        )
        with gr.Accordion("Or design one from a description", open=False) as self.panel:
            with gr.Row(elem_classes="options"):
                self.controls = {
                    group: gr.Dropdown([ANY_TRAIT, *traits], label=group.capitalize(), filterable=False, min_width=150)
                    for group, traits in design.traits.items()
                }
            static_html(render_notice(advice, "aside"))
            self.button = gr.Button("Design a voice")

    def read_options(self, values: Values) -> dict[str, Any]:
        traits = [values[control] for control in self.controls.values()]
        return {self._option: ", ".join(trait for trait in traits if trait != ANY_TRAIT)}

    def show_options(self, options: Mapping[str, Any]) -> Updates:
        traits = self._design.parse(options[self._option] or "")
        updates: Updates = {control: traits.get(group, ANY_TRAIT) for group, control in self.controls.items()}
        return updates | {self.panel: gr.Accordion(open=True)}


class CloningTab:
    """The tab on which the user records, designs and saves voices, and hears a line in one from each cloning model."""

    def __init__(
        self,
        tab: gr.Tab,
        *,
        voices: VoiceLibrary,
        catalog: VoiceCatalog,
        voice_builder: VoiceBuilder,
        resolver: RecipeResolver,
        renderer: RenderService,
        queue: JobQueue,
        models: ModelService,
        preparer: ModelPreparer,
        paths: Paths,
        take_cards: TakeCards,
    ) -> None:
        self._voices = voices
        self._catalog = catalog
        self._resolver = resolver
        self._renderer = renderer
        self._models = models
        self._preloader = Preloader(preparer)
        self._form = OptionsForm(CloningOptions)
        self._cards = {card.id: card for card in cards_for(SPEAK.name) if card.speech_options.CAN_CLONE}
        self._requested_cards: list[Card] = []  # the feed offers the downloads of these models

        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                static_html(render("heading", text="Make a voice"))
                self.editor = VoiceEditor(voices, voice_builder, queue)
                self._designer = self._add_designer()
                static_html(render("heading", text="Your voices"))
                voices_feed = add_feed("voices", self._list_voices, {"delete": self._delete_voice})
            voices_changed = [tab.select, voices_feed.edit]
            with gr.Column(min_width=320):
                static_html(render("heading", text="Try it"))
                self._add_line()
                with gr.Accordion("Each model's options", open=False):
                    self._model_options = {
                        model: SpeechModelOptions(card, voices, paths, voices_changed)
                        for model, card in self._cards.items()
                    }
                self._preview = static_html(elem_id="cloning-preview")
                with gr.Row(elem_classes="make"):
                    self._speak_button = gr.Button("Speak", variant="primary", scale=3)
                    stop = gr.Button("Stop", min_width=90)
                empty_text = "Each model's take appears here, side by side."
                takes_feed = take_cards.add_feed("cloning", [SPEAK.name], empty_text, self._requested_cards)

        self.feeds = [takes_feed, voices_feed]
        self._connect(preview_on=[tab.select, takes_feed.submit])
        self.editor.clear_if_deleted_on(voices_changed)
        stop.click(lambda: queue.stop(SPEAK.name))

    def show_recipe(self, model: str, options: Mapping[str, Any], values: Values) -> Updates:
        """Fill the tab with a model's options and the voice that they use, and keep any typed line."""
        language = "" if options["language"] in (None, "auto") else options["language"]
        updates = self._form.show_options({**options, "language": language}) | {self._chosen_models: [model]}
        updates |= self._model_options[model].show_options(options) | self._show_voice(model, options)
        return self._replaced.keep_typed(values, updates | {self._built_in: ""})

    def open_voice(self, voice: Voice) -> Updates:
        return self.editor.show_voice(voice) | {self._built_in: ""}

    def open_take(self, take: Take) -> Updates:
        return self.editor.open_take(take) | {self._built_in: ""}

    def _add_designer(self) -> VoiceDesigner | None:
        for card in self._cards.values():
            if design := card.speech_options.VOICE_DESIGN:
                return VoiceDesigner(card, design)
        return None

    def _add_line(self) -> None:
        form = self._form
        line = form.add("text", label="Line", info=None, value=EXAMPLE_LINE, lines=3, max_lines=12, autoscroll=False)
        self._replaced = ReplacedTexts(line, "Other lines")
        self._built_in = gr.Textbox("", visible=False)  # a built-in voice that speaks in place of the editor's
        self._picker = VoicePicker(self._catalog, [VoiceSlot("Voice", "", OPEN_VOICE)])
        choices = [(card.name, model) for model, card in self._cards.items()]
        downloaded = [model for model, card in self._cards.items() if not card.missing(self._models.store.root)]
        self._chosen_models = gr.CheckboxGroup(choices, value=downloaded or list(self._cards)[:1], label="Models")
        self._qualities = {
            model: QualityPicker(card) for model, card in self._cards.items() if card.speech_options.DRAFT
        }
        with gr.Row():
            add_language_picker(form, info=None, min_width=140)
            form.add("seed", info=None, placeholder="Random", min_width=140)
        form.add("rewrite", label="Spell out numbers and abbreviations, and leave out mark-up", info=None)
        form.add("proof", label="Proof-listen, and say a doubtful passage again", info=None)

    def _connect(self, preview_on: list[Any]) -> None:
        """Wire the events, and declare what the router may update and what is saved."""
        settings: dict[str, Any] = self._form.controls | {
            "models": self._chosen_models,
            "built_in_voice": self._built_in,
        }
        for options in self._model_options.values():
            settings |= options.saved_controls
        saved = settings | {"replaced_lines": self._replaced.state}
        inputs = {*self.editor.inputs, *settings.values()}
        self.inputs = self._replaced.inputs
        self.outputs = [*self.editor.outputs, *saved.values(), self._replaced.view]

        changes = [*preview_on, self.editor.change, *(control.change for control in settings.values())]
        qualities = [picker.radio for picker in self._qualities.values()]
        on_changes(
            changes, self._show_preview, inputs, [self._preview, self._picker.view, self._chosen_models, *qualities]
        )
        self._preloader.connect(self._preview, preview_on)
        for model, picker in self._qualities.items():
            picker.connect(self._model_options[model])
        self._picker.on_choice(self._choose_voice, [self._built_in], [*self.editor.outputs, self._built_in])
        self.editor.uploaded(None, None, self._built_in, js="() => ''")
        scroll_to_feed_after(self._speak_button.click(self._speak, inputs), "cloning")
        if designer := self._designer:
            saved |= designer.controls
            self.outputs += [*designer.controls.values(), designer.panel]
            scroll_to_feed_after(designer.button.click(self._design, {*inputs, *designer.controls.values()}), "cloning")
        self.saved_forms = [self.editor.saved_form, SavedForm("cloning", saved, self._restore, [self._replaced.view])]

    def _show_voice(self, model: str, options: Mapping[str, Any]) -> Updates:
        """Open the voice that the options use. If it is gone, the editor is emptied, so that nobody else speaks."""
        if voice := self._voices.get(options["voice"] or ""):
            return self.editor.show_voice(voice, transcript=options["ref_text"] or voice.transcript)
        if options["voice"] or options["ref_audio"]:
            show_warning("The voice that these settings use is not in the library; choose another.")
        elif self._designer and model == self._designer.card.id:
            show_info("This voice was designed; press Design a voice to speak with these settings.")
            return self._designer.show_options(options)
        return self.editor.clear()

    def _restore(self, values: Values) -> Updates:
        updates = self._replaced.restore(values)
        for options in self._model_options.values():
            updates |= options.restore(values)
        return updates

    def _read_recipe(self, model: str, values: Values, voice_options: dict[str, Any]) -> Recipe:
        own = self._model_options[model].read_options(values) if model in self._model_options else {}
        options = own | self._form.read_options(values) | voice_options
        return Recipe(SPEAK.name, model, options, folder=None)

    def _choose_voice(self, _values: Values, _key: str, voice: str) -> Updates:
        saved = self._voices.get(voice)
        return self.open_voice(saved) if saved else {self._built_in: voice}

    def _read_models(self, values: Values) -> list[str]:
        """Return the models that will speak: the ticked ones, or the one whose built-in voice is chosen."""
        entry = find_voice(self._catalog, values[self._built_in])
        return [entry.model] if entry and entry.model else values[self._chosen_models]

    def _read_voice(self, values: Values) -> dict[str, Any]:
        return {"voice": values[self._built_in]} if values[self._built_in] else self.editor.read_options(values)

    def _show_preview(self, values: Values) -> Updates:
        """Show the voice, the words that will be spoken, and each model's licence, wait and warnings."""
        built_in = values[self._built_in]
        rows = [self._preview_model(model, values) for model in self._read_models(values)]
        words = next((row["words"] for row in rows if row["words"]), None)
        preview = render("cloning_preview", words=words, rows=rows, voice=built_in or self.editor.read_name(values))
        updates = {self._preview: preview, self._chosen_models: gr.update(visible=not built_in)}
        if rows:
            self._preloader.note(rows[0]["card"], rows[0]["resolved"])
        for model, picker in self._qualities.items():
            row = next((row for row in rows if row["card"].id == model), {})
            resolved = row.get("resolved")
            updates |= picker.show(values, bool(row), resolved and resolved.options, row.get("wait_s"))
        return updates | self._picker.show(VoiceSlot("Voice", built_in, OPEN_VOICE))

    def _preview_model(self, model: str, values: Values) -> dict[str, Any]:
        card = card_named(model)
        line = self._form.read_options(values)
        row = {"card": card, "to_fetch": self._models.store.bytes_to_fetch(card), "words": None, "wait_s": None}
        row |= {"licence": card.licence, "resolved": None}
        language = line.get("language")
        if built_in := find_voice(self._catalog, values[self._built_in]):
            row |= {"to_fetch": built_in.download_bytes, "licence": built_in.licence}
            language = language or built_in.language
        try:
            spoken = preview_speech(line["text"], language, model, line["rewrite"])
            row |= {"words": [passage.spoken for passage in spoken.passages], "warnings": spoken.warnings}
        except StudioError as error:
            row["warnings"] = [error.ui_message]
        with suppress(StudioError):  # there may be no voice yet, which Speak will say
            resolved = self._resolver.resolve(self._read_recipe(model, values, self._read_voice(values)))
            row |= {"resolved": resolved, "wait_s": self._renderer.estimator.total_s(resolved)}
        return row

    @show_errors()
    def _speak(self, values: Values) -> None:
        if not (models := self._read_models(values)):
            raise InputError("Tick at least one model.")
        voice_options = self._read_voice(values)
        for model in models:
            self._submit(model, values, voice_options)

    def _design(self, values: Values) -> None:
        assert self._designer
        self._submit(self._designer.card.id, values, self._designer.read_options(values))

    def _submit(self, model: str, values: Values, voice_options: dict[str, Any]) -> None:
        """Queue one model's take. A refusal is only a warning, so that it does not hold up the other models."""
        card = card_named(model)
        try:
            if self._models.needs_consent(card) and card not in self._requested_cards:
                self._requested_cards.append(card)
            self._renderer.submit(self._resolver.resolve(self._read_recipe(model, values, voice_options)))
        except StudioError as error:
            show_warning(error.ui_message)

    def _list_voices(self, _search: str, _pages: int) -> Iterator[FeedItem]:
        voices = self._voices.list_saved()
        for voice in voices:
            yield voice.id, render("voice", voice=voice, is_default=self._resolver.defaults.is_default(voice))
        if not voices:
            yield "empty", render_notice("Voices that you save work with every model.", "empty")

    def _delete_voice(self, voice_id: str) -> str:
        voice = self._voices.get(voice_id)
        return self._resolver.defaults.remove_voice(voice) if voice else ""

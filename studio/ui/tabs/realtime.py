"""The Realtime tab speaks text while it is typed.

This module chooses the model and the voice. The console's scripts then talk to the streaming WebSocket themselves.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import gradio as gr

from studio.catalog.cards import Card, card_named, cards_for, default_card
from studio.core.errors import StudioError
from studio.core.formatting import format_timestamp
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.jobs.models import ModelService
from studio.jobs.speech.defaults import SpeechDefaults
from studio.jobs.speech.voice_catalog import VoiceCatalog, VoiceEntry
from studio.library.voices import is_voice_id
from studio.speech.options import SpeechOptions
from studio.streaming.recorder import SessionRecorder
from studio.streaming.service import StreamService
from studio.ui.events import NO_PROGRESS, Updates, Values, on_changes
from studio.ui.messages import reword_for_page, show_errors, show_info
from studio.ui.rendering import read_asset, render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.voice_search import find_voice
from studio.ui.widgets.feed import FeedItem, add_feed
from studio.ui.widgets.form import OptionsForm
from studio.ui.widgets.model_cards import model_actions, render_download
from studio.ui.widgets.replaced_texts import ReplacedTexts
from studio.ui.widgets.take_cards import TakeCards
from studio.ui.widgets.voice_picker import VoicePicker, VoiceSlot, can_speak_in

CONSOLE_SCRIPTS = ("typing.js", "speech_client.js", "realtime.js")
PLACEHOLDER = "Start typing, and hear it as you go. Or paste some text and press Play."
OWN_VOICE = "The model's own"
NO_VOICE = "None yet"
VOICE_DELETED = "The voice that was chosen here is no longer in the library; choose another."
OPEN_CLONING_JS = "() => document.querySelector('[role=tab][data-tab-id=cloning]').click()"


class RealtimeTab:
    """The tab that streams speech as the user types, with pickers for the model, the voice and the speed."""

    def __init__(
        self,
        tab: gr.Tab,
        *,
        streams: StreamService,
        recorder: SessionRecorder,
        catalog: VoiceCatalog,
        defaults: SpeechDefaults,
        models: ModelService,
        take_cards: TakeCards,
    ) -> None:
        self._streams = streams
        self._catalog = catalog
        self._defaults = defaults
        self._models = models
        self._form = OptionsForm(SpeechOptions)

        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                box = {"lines": 9, "max_lines": 16, "autoscroll": False, "elem_id": "realtime-text"}
                text = self._form.add("text", info=None, placeholder=PLACEHOLDER, interactive=True, **box)
                console = _add_console(recorder)
                self._replaced = ReplacedTexts(text, "Other texts")
                with gr.Accordion("Use it from a program", open=False):
                    self._api_example = static_html()
            with gr.Column(min_width=320):
                self._add_pickers()
                self.feeds = [take_cards.add_feed("speak", [SPEAK.name], "Sessions that you save appear here.")]

        pickers: list[Any] = [self._model, self._voice, self._speed]
        self.inputs = self._replaced.inputs
        self.outputs = [*self._replaced.outputs, *pickers]
        saved = {**self._form.controls, "model": self._model, "voice": self._voice, "replaced": self._replaced.state}
        self.saved_forms = [SavedForm("realtime", saved, self._restore, [self._replaced.view])]

        notes = list(self._model_notes.values())
        changes = [tab.select, *(picker.change for picker in pickers), *(note.submit for note in notes)]
        dependents = [
            self._choice,
            self._api_example,
            self._picker.view,
            self._voice,
            self._speed,
            self._add_voice,
            *notes,
        ]
        on_changes(changes, self._show_choice, pickers, dependents)
        self._picker.on_choice(self._choose_voice, [self._model], [self._model, self._voice])
        console.select(_read_suggested_model, None, self._model, **NO_PROGRESS)
        self._add_voice.click(None, js=OPEN_CLONING_JS)
        self._make_default.click(self._save_default, [self._model, self._voice])

    def show_recipe(self, model: str, options: Mapping[str, Any], values: Values) -> Updates:
        """Fill the tab with a take's text, model, voice and speed, and keep any typed text."""
        updates = self._form.show_options(options) | self._select(model, options.get("voice"))
        return self._replaced.keep_typed(values, updates)

    def _select(self, model: str, voice: str | None) -> Updates:
        return {self._model: gr.update(value=model), self._voice: gr.update(value=voice or "")}

    def _restore(self, values: Values) -> Updates:
        updates = self._replaced.restore(values)
        if values[self._model]:
            return updates
        model = default_card(SPEAK.name).id
        voice = None
        with suppress(StudioError):  # this tab is where a lost default is chosen again
            model = self._defaults.card().id
            voice = self._defaults.voice()
        return updates | self._select(model, voice)

    def _add_pickers(self) -> None:
        cards = cards_for(SPEAK.name)
        self._voice = gr.Textbox("", visible=False)
        self._picker = VoicePicker(self._catalog, [VoiceSlot("Voice", "", OWN_VOICE)])
        with gr.Group():
            models = [(card.name, card.id) for card in cards]
            self._model = gr.Dropdown(models, value=None, label="Model", filterable=False)
            minimum, maximum = SpeechOptions.speed_range()
            slider = {"control": gr.Slider, "minimum": minimum, "maximum": maximum, "step": 0.05}
            self._speed = self._form.add("speed", info=None, **slider)
        self._choice = static_html(elem_id="realtime-choice")
        self._model_notes = {card.id: _add_model_note(self._models, card) for card in cards}
        with gr.Row():
            self._add_voice = gr.Button("Add a voice", size="md", visible=False, min_width=120)
            self._make_default = gr.Button("Make this the default", size="md", min_width=180)

    def _choose_voice(self, values: Values, _key: str, voice: str) -> Updates:
        """Choose a voice, and with it another model if this one cannot speak in it."""
        model = values[self._model]
        entry = find_voice(self._catalog, voice)
        if entry and not (model and can_speak_in(card_named(model), entry)):
            model = self._streams.resolve(Recipe(SPEAK.name, None, {"voice": voice}, None), download=True).card.id
        return self._select(model, voice)

    def _show_choice(self, model: str | None, selected: str | None, speed: float, request: gr.Request) -> Any:
        """Fit the other controls to the chosen model, and tell the console what to speak with."""
        if not model:  # the form is not restored yet
            return gr.skip()
        card = card_named(model)
        declared = card.speech_options
        voice = self._fit_voice(card, selected or "")
        entry = find_voice(self._catalog, voice)
        origin = str(request.base_url).rstrip("/")
        updates = {
            self._choice: render("realtime_choice", choice=self._describe_choice(card, voice, entry, speed)),
            self._api_example: render("realtime_api", origin=origin, model=model, voice=entry and entry.name),
            self._voice: gr.skip() if voice == selected else voice,
            self._speed: gr.update(interactive=declared.speed_range() != (1, 1)),
            self._add_voice: gr.update(visible=declared.CAN_CLONE),
        }
        updates |= self._picker.show(VoiceSlot("Voice", voice, NO_VOICE if declared.NEEDS_VOICE else OWN_VOICE))
        return updates | {note: gr.update(visible=owner == model) for owner, note in self._model_notes.items()}

    def _fit_voice(self, card: Card, voice: str) -> str:
        """Return the current id of a voice that the model can speak in, or else that of the voice to use instead.

        A deleted voice stays chosen, so that nobody else speaks in its place.
        """
        declared = card.speech_options
        if entry := find_voice(self._catalog, voice):
            if can_speak_in(card, entry):
                return entry.id
        elif voice and is_voice_id(voice) == declared.CAN_CLONE:
            return voice
        return next((saved.id for saved in self._catalog.saved()), "") if declared.NEEDS_VOICE else ""

    def _describe_choice(self, card: Card, voice: str, entry: VoiceEntry | None, speed: float) -> dict[str, Any]:
        """Return what `realtime.js` needs to know, including the stream's start message."""
        minimum, maximum = card.speech_options.speed_range()
        options = {"speed": min(max(speed, minimum), maximum)}
        start: dict[str, Any] = {"model": card.id, "options": options, "keep": "page"}
        if voice:
            start["voice"] = voice
        quicker = self._find_quicker_model(card, entry)
        return {
            "start": start,
            "name": card.name,
            "sends_passages": not (card.speech_options.TAKES_DELTAS or card.speech_options.STREAMS_PIECES),
            "on_disk": entry.downloaded if entry and entry.built_in else not card.missing(self._models.store.root),
            "obstacle": VOICE_DELETED if voice and not entry else self._find_obstacle(card, entry, options),
            "quicker": quicker and {"id": quicker.id, "name": quicker.name},
        }

    def _find_obstacle(self, card: Card, voice: VoiceEntry | None, options: Mapping[str, Any]) -> str:
        """Return why a stream would be refused, or an empty string."""
        if not voice and card.speech_options.NEEDS_VOICE:
            return f"{card.name} speaks only in a cloned voice; add one first."
        try:
            self._streams.resolve(_stream_recipe(card, voice, options))
        except StudioError as error:
            return reword_for_page(error.ui_message)
        return ""

    def _find_quicker_model(self, card: Card, voice: VoiceEntry | None) -> Card | None:
        """Return the quickest other model, if that is faster than real time on this computer."""
        factors = {}
        for other in cards_for(SPEAK.name):
            with suppress(StudioError):
                resolved = self._streams.resolve(_stream_recipe(other, voice, {}), download=True)
                factors[other.id] = self._streams.real_time_factor(resolved)
        fast_enough = [model for model, factor in factors.items() if factor < 1 and model != card.id]
        return card_named(min(fast_enough, key=factors.__getitem__)) if fast_enough else None

    @show_errors()
    def _save_default(self, model: str, voice: str) -> None:
        self._defaults.choose(model, voice or None)
        show_info("Speech that names no model now uses this one, in the API too.")


def _add_console(recorder: SessionRecorder) -> gr.HTML:
    """Add the playback console. The session is on disk, so it can be saved or cleared even if no model can speak."""

    def session(action: str) -> dict[str, Any]:
        """Save or clear the session if the action says so, and return its length."""
        failure = ""
        try:
            if action == "save":
                recorder.save(then_clear=True)
            elif action == "clear":
                recorder.clear()
        except StudioError as error:
            failure = reword_for_page(error.ui_message)
        seconds = recorder.seconds()
        return {"seconds": seconds, "length": format_timestamp(max(seconds, 1)), "failure": failure}

    script = "\n".join(map(read_asset, CONSOLE_SCRIPTS))
    return gr.HTML(render("realtime_console"), js_on_load=script, server_functions=[session], apply_default_css=False)


def _add_model_note(models: ModelService, card: Card) -> gr.HTML:
    """Add a hidden feed with a model's licence and download. Its key changes when the files arrive, to tell the tab."""

    def list_items(_search: str, _pages: int) -> Iterator[FeedItem]:
        template = "model_needed" if models.needs_consent(card) else "realtime_model"
        is_missing = bool(models.store.bytes_to_fetch(card))
        yield f"{template} {is_missing}", render_download(models, card, template)

    note = add_feed(f"realtime-{card.id}", list_items, model_actions(models))
    note.visible = False
    return note


def _read_suggested_model(event: gr.EventData) -> str:
    return str(event.model)


def _stream_recipe(card: Card, voice: VoiceEntry | None, options: Mapping[str, Any]) -> Recipe:
    voice_option = {"voice": voice.id} if voice and can_speak_in(card, voice) else {}
    return Recipe(SPEAK.name, card.id, {**options, **voice_option}, folder=None)

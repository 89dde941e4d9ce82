"""This module builds the Narration tab's choice of the model and the voices."""

import json
from collections.abc import Iterable

import gradio as gr

from studio.catalog.cards import card_named, cards_for
from studio.core.tasks import SPEAK
from studio.jobs.speech.voice_catalog import VoiceCatalog
from studio.ui.events import NO_PROGRESS, Updates, Values
from studio.ui.widgets.voice_picker import VoicePicker, VoiceSlot, can_speak_in

MAX_SPEAKERS = 60  # any further speaker takes a saved voice of their own name, or the narrator's
AUTOMATIC = "Automatic"


class CastPicker:
    """Chooses a narration's model, the narrator's voice, and a voice for each speaker that its text names."""

    def __init__(self, catalog: VoiceCatalog, tab: gr.Tab) -> None:
        self._catalog = catalog
        self.narrator = gr.Textbox("", visible=False)
        self._chosen = gr.Textbox("{}", visible=False)  # JSON of the voices by speaker, even those who left the text
        with gr.Row(equal_height=True):
            self._narrator_picker = VoicePicker(catalog, [_narrator_slot("")])
            models = [(AUTOMATIC, ""), *((card.name, card.id) for card in cards_for(SPEAK.name))]
            info = "Name one to set its own options."
            self.model = gr.Dropdown(models, value="", label="Model", info=info, filterable=False, min_width=160)
        self._speakers_picker = VoicePicker(catalog)
        self.controls = [self.model, self.narrator, self._chosen]
        self.outputs = [self._speakers_picker.view]
        self.saved_controls = {"model": self.model, "narrator": self.narrator, "speakers": self._chosen}

        self._narrator_picker.on_choice(self._choose_narrator, [self.model], [self.model, self.narrator])
        self._speakers_picker.on_choice(self._choose_speaker, [self._chosen], [self._chosen])
        changes = [tab.select, self.narrator.change]
        view = [self._narrator_picker.view]
        gr.on(changes, self._show_narrator, self.narrator, view, trigger_mode="always_last", **NO_PROGRESS)

    def read_voices(self, values: Values, speakers: Iterable[str]) -> dict[str, str]:
        """Return each speaker's chosen voice, or an empty string. A choice follows the name when the text changes."""
        chosen = json.loads(values[self._chosen])
        names = list(dict.fromkeys(filter(None, speakers)))
        return {name: chosen.get(name, "") for name in names[:MAX_SPEAKERS]}

    def show_speakers(self, voices: dict[str, str]) -> Updates:
        slots = [VoiceSlot(f"Voice of {name}", voice, AUTOMATIC, key=name) for name, voice in voices.items()]
        return self._speakers_picker.show(*slots)

    def _show_narrator(self, voice: str | None) -> Updates:
        return self._narrator_picker.show(_narrator_slot(voice or ""))

    def _choose_narrator(self, values: Values, _key: str, voice: str) -> Updates:
        """Choose the narrator's voice, and let go of a named model that cannot speak in it."""
        model = values[self.model]
        entry = self._catalog.find(voice)
        if model and entry and not can_speak_in(card_named(model), entry):
            model = ""
        return {self.narrator: voice, self.model: model}

    def _choose_speaker(self, values: Values, name: str, voice: str) -> Updates:
        return {self._chosen: json.dumps(json.loads(values[self._chosen]) | {name: voice})}


def _narrator_slot(voice: str) -> VoiceSlot:
    return VoiceSlot("Narrator", voice, "The default")

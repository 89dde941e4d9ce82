"""This module builds the Narration tab's dropdowns for the model and the voices."""

import json
from collections.abc import Iterable
from typing import Any

import gradio as gr

from studio.catalog.cards import cards_for
from studio.core.tasks import SPEAK
from studio.library.voices import VoiceLibrary, is_voice_id
from studio.ui.events import NO_PROGRESS, Updates, Values

MAX_SPEAKER_DROPDOWNS = 12  # any further speaker takes a saved voice of their own name, or the narrator's
AUTOMATIC = ("Automatic", "")
DEFAULT_VOICE = ("The default", "")
# The library can change under an open page, so any value passes and the narration is checked later.
VOICE_DROPDOWN: dict[str, Any] = {"allow_custom_value": True, "value": "", "min_width": 160}


class CastPicker:
    """Chooses a narration's model, the narrator's voice, and a voice for each speaker that its text names."""

    def __init__(self, voices: VoiceLibrary, tab: gr.Tab) -> None:
        self._voices = voices
        # Both boxes hold JSON. The speakers' dropdowns only display `_chosen`, which nothing but the user's own choice
        # changes, so a late answer from the server cannot lose a voice.
        self._chosen = gr.Textbox("{}", visible=False)  # voices by speaker, including speakers who have left the text
        self._shown = gr.Textbox("[]", visible=False)  # the speaker and voice that each dropdown was last given
        with gr.Row():
            models = [AUTOMATIC, *((card.name, card.id) for card in cards_for(SPEAK.name))]
            info = "Name one to set its own options."
            self.model = gr.Dropdown(models, value="", label="Model", info=info, filterable=False, min_width=160)
            info = "Saved under Voice cloning."
            self.narrator = gr.Dropdown([DEFAULT_VOICE], label="Narrator", info=info, **VOICE_DROPDOWN)
        with gr.Row(elem_classes="options"):
            self._dropdowns = [
                gr.Dropdown([AUTOMATIC], visible=False, **VOICE_DROPDOWN) for _ in range(MAX_SPEAKER_DROPDOWNS)
            ]
        self.controls = [self.model, self.narrator, self._chosen, self._shown]
        self.outputs = [self._shown, *self._dropdowns]
        self.saved_controls = {"model": self.model, "narrator": self.narrator, "speakers": self._chosen}

        for index, dropdown in enumerate(self._dropdowns):
            entry = f"[JSON.parse(shown)[{index}][0]]: voice ?? ''"
            record_choice = f"(chosen, shown, voice) => JSON.stringify({{ ...JSON.parse(chosen), {entry} }})"
            dropdown.input(None, [self._chosen, self._shown, dropdown], self._chosen, js=record_choice)
        all_dropdowns = [self.narrator, *self._dropdowns]
        tab.select(self._refresh_choices, set(all_dropdowns), all_dropdowns, **NO_PROGRESS)

    def read_voices(self, values: Values, speakers: Iterable[str]) -> dict[str, str]:
        """Return each speaker's chosen voice, or an empty string. A choice follows the name when the text changes."""
        chosen = json.loads(values[self._chosen])
        names = list(dict.fromkeys(filter(None, speakers)))
        return {name: chosen.get(name, "") for name in names[:MAX_SPEAKER_DROPDOWNS]}

    def show_speakers(self, values: Values, voices: dict[str, str]) -> Updates:
        """Show a dropdown for each speaker, unless the same ones are shown already."""
        shown = json.dumps(list(voices.items()))
        if shown == values[self._shown]:
            return {}
        updates: Updates = {dropdown: gr.update(visible=False, value="") for dropdown in self._dropdowns}
        for dropdown, (name, voice) in zip(self._dropdowns, voices.items(), strict=False):
            choices = self._speaker_choices(voice)
            updates[dropdown] = gr.update(visible=True, label=f"Voice of {name}", value=voice, choices=choices)
        return updates | {self._shown: shown}

    def refresh_narrator(self, values: Values) -> Updates:
        """Offer the narrator the voices that the library holds."""
        return {self.narrator: gr.update(choices=[DEFAULT_VOICE, *self._saved_voice_choices(values[self.narrator])])}

    def _refresh_choices(self, values: Values) -> Updates:
        updates = {dropdown: gr.update(choices=self._speaker_choices(values[dropdown])) for dropdown in self._dropdowns}
        return updates | self.refresh_narrator(values)

    def _speaker_choices(self, selected: str | None) -> list[tuple[str, str]]:
        """List the saved voices, and the models that speak only in a voice of their own."""
        models = [(card.name, card.id) for card in cards_for(SPEAK.name) if not card.speech_options.CAN_CLONE]
        return [AUTOMATIC, *self._saved_voice_choices(selected), *models]

    def _saved_voice_choices(self, selected: str | None) -> list[tuple[str, str]]:
        """List the saved voices. The selected id is always among them, so that a dropdown never shows a bare id."""
        choices = [(voice.name, voice.id) for voice in self._voices.list_saved()]
        if not (selected and is_voice_id(selected)):
            return choices
        if not (voice := self._voices.get(selected)):
            return [*choices, ("A deleted voice", selected)]
        # A voice gets another id when its excerpt is moved, and the old one still finds it.
        return [(name, selected if voice_id == voice.id else voice_id) for name, voice_id in choices]

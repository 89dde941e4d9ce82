"""The Narration tab's choice of a model, of the narrator's voice, and of a voice for each speaker in the text."""

import json
from collections.abc import Iterable
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import cards_for
from studio.library.voices import is_voice_id
from studio.ui.events import NO_PROGRESS, Values

MAX_SPEAKERS = 12  # that get a control; any more take a saved voice of their own name, or the narrator's
# Custom values pass because the library changes under an open page; the plan checks them.
CHOICE: dict[str, Any] = {"allow_custom_value": True, "value": "", "min_width": 160}
AUTOMATIC, DEFAULT = ("Automatic", ""), ("The default", "")


class Cast:
    def __init__(self, services: Services, tab: gr.Tab) -> None:
        self._services = services
        # Both hold JSON. The speakers' dropdowns only display `_chosen`, which nothing but the user's own choice
        # changes, so a late answer from the studio cannot lose a voice.
        self._chosen = gr.Textbox("{}", visible=False)  # voices by speaker, including speakers who have left the text
        self._drawn = gr.Textbox("[]", visible=False)  # the speaker and voice that each dropdown was last given
        with gr.Row():
            models = [AUTOMATIC, *((card.name, card.id) for card in cards_for("speak"))]
            info = "Name one to set its own options."
            self.model = gr.Dropdown(models, value="", label="Model", info=info, filterable=False, min_width=160)
            self.narrator = gr.Dropdown([DEFAULT], label="Narrator", info="Saved under Voice cloning.", **CHOICE)
        with gr.Row(elem_classes="options"):
            self._speakers = [gr.Dropdown([AUTOMATIC], visible=False, **CHOICE) for _ in range(MAX_SPEAKERS)]
        self.controls = [self.model, self.narrator, self._chosen, self._drawn]
        self.outputs = [self._drawn, *self._speakers]
        self.saved = {"model": self.model, "narrator": self.narrator, "speakers": self._chosen}
        for place, control in enumerate(self._speakers):
            entry = f"[JSON.parse(drawn)[{place}][0]]: voice ?? ''"
            note = f"(chosen, drawn, voice) => JSON.stringify({{ ...JSON.parse(chosen), {entry} }})"
            control.input(None, [self._chosen, self._drawn, control], self._chosen, js=note)
        voices = [self.narrator, *self._speakers]
        tab.select(self._choices, set(voices), voices, **NO_PROGRESS)

    def voices(self, values: Values, speakers: Iterable[str]) -> dict[str, str]:
        """Each speaker's choice, which follows their name when the text changes. It is empty if there is none."""
        chosen = json.loads(values[self._chosen])
        return {name: chosen.get(name, "") for name in list(dict.fromkeys(filter(None, speakers)))[:MAX_SPEAKERS]}

    def showing(self, values: Values, voices: dict[str, str]) -> Values:
        if (drawn := json.dumps(list(voices.items()))) == values[self._drawn]:
            return {}
        shown: Values = {control: gr.update(visible=False, value="") for control in self._speakers}
        for control, (name, voice) in zip(self._speakers, voices.items(), strict=False):
            choices = self._speaker_choices(voice)
            shown[control] = gr.update(visible=True, label=f"Voice of {name}", value=voice, choices=choices)
        return shown | {self._drawn: drawn}

    def restored(self, values: Values) -> Values:
        """Offer the narrator the voices that there are now."""
        return {self.narrator: gr.update(choices=[DEFAULT, *self._saved_voices(values[self.narrator])])}

    def _choices(self, values: Values) -> Values:
        updates = {one: gr.update(choices=self._speaker_choices(values[one])) for one in self._speakers}
        return updates | self.restored(values)

    def _speaker_choices(self, held: str | None) -> list[tuple[str, str]]:
        own = [(card.name, card.id) for card in cards_for("speak") if not card.accepts("speak", ["voice"])]
        return [AUTOMATIC, *self._saved_voices(held), *own]

    def _saved_voices(self, held: str | None) -> list[tuple[str, str]]:
        """The id that a control holds is always among them, so that it shows a name and never an id."""
        if not (held and is_voice_id(held)):
            return [(voice.name, voice.id) for voice in self._services.voices.saved()]
        own = self._services.voices.get(held)
        saved = [
            (voice.name, held if own and own.id == voice.id else voice.id) for voice in self._services.voices.saved()
        ]
        return saved if own else [*saved, ("A deleted voice", held)]

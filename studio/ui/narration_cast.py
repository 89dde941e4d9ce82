"""The Narration tab's choice of a model, of the narrator's voice, and of a voice for each speaker in the text."""

from collections.abc import Iterable
from typing import Any

import gradio as gr

from studio.jobs.workshop import Workshop
from studio.manager.cards import cards_for
from studio.ui.wiring import QUIETLY, Values

MOST_SPEAKERS = 12  # that get a control; any more take a saved voice of their own name, or the narrator's
# Custom values pass because the library changes under an open page; the plan checks them.
CHOICE: dict[str, Any] = {"allow_custom_value": True, "value": "", "min_width": 160}
AUTOMATIC, DEFAULT = ("Automatic", ""), ("The default", "")


class Cast:
    def __init__(self, shop: Workshop, tab: gr.Tab) -> None:
        self._shop, self._names = shop, gr.State([])
        with gr.Row():
            models = [AUTOMATIC, *((card.name, card.id) for card in cards_for("speak"))]
            info = "Name one to set its own options."
            self.model = gr.Dropdown(models, value="", label="Model", info=info, filterable=False, min_width=160)
            self.narrator = gr.Dropdown([DEFAULT], label="Narrator", info="Saved under Voice cloning.", **CHOICE)
        with gr.Row(elem_classes="options"):
            self._speakers = [gr.Dropdown([AUTOMATIC], visible=False, **CHOICE) for _ in range(MOST_SPEAKERS)]
        self.controls = [self.model, self.narrator, *self._speakers]
        self.outputs = [self._names, *self._speakers]
        tab.select(self._choices, None, [self.narrator, *self._speakers], **QUIETLY)

    def voices(self, values: Values, speakers: Iterable[str]) -> dict[str, str]:
        """Each speaker's choice, which follows their name when the text changes. It is empty if there is none."""
        earlier = {name: values[control] for name, control in zip(values[self._names], self._speakers, strict=False)}
        return {name: earlier.get(name) or "" for name in list(dict.fromkeys(filter(None, speakers)))[:MOST_SPEAKERS]}

    def showing(self, values: Values, voices: dict[str, str]) -> Values:
        if list(voices) == values[self._names]:
            return {}
        shown: Values = {control: gr.update(visible=False, value="") for control in self._speakers}
        for control, (name, voice) in zip(self._speakers, voices.items(), strict=False):
            shown[control] = gr.update(visible=True, label=f"Voice of {name}", value=voice)
        return shown | {self._names: list(voices)}

    def _choices(self) -> Values:
        saved = [(voice.name, voice.name) for voice in self._shop.voices.saved()]
        own = [(card.name, card.id) for card in cards_for("speak") if not card.takes("speak", ["voice"])]
        of_speakers = {control: gr.update(choices=[AUTOMATIC, *saved, *own]) for control in self._speakers}
        return of_speakers | {self.narrator: gr.update(choices=[DEFAULT, *saved])}

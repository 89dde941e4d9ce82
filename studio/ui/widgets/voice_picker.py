"""This module builds the buttons that show a chosen voice, and that open the dialog in which every tab picks one."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import gradio as gr

from studio.catalog.cards import Card, all_cards
from studio.jobs.speech.voice_catalog import VoiceCatalog, VoiceEntry
from studio.library.voices import is_voice_id
from studio.ui.events import NO_PROGRESS, Updates, Values
from studio.ui.messages import show_errors
from studio.ui.rendering import render, static_html
from studio.ui.voice_search import describe_voice, find_voice

ChoiceHandler = Callable[[Values, str, str], Updates]  # it is given a slot's key, and the id of the chosen voice


@dataclass(frozen=True)
class VoiceSlot:
    """One thing that needs a voice, such as a narrator, with the voice that it has."""

    label: str
    voice: str  # an id, or empty for `unset`
    unset: str  # what having no voice in particular is called here
    key: str = ""  # tells the slots of one picker apart


class VoicePicker:
    """Shows a button for each of some slots. It holds no value: its tab stores the choices, and has it redrawn."""

    def __init__(self, catalog: VoiceCatalog, slots: Iterable[VoiceSlot] = ()) -> None:
        self._catalog = catalog
        self.view = static_html(self._render(slots), script="voice_slots.js", elem_classes="voice-picker")

    def show(self, *slots: VoiceSlot) -> Updates:
        return {self.view: self._render(slots)}

    def on_choice(self, handler: ChoiceHandler, inputs: Collection[Any], outputs: Sequence[Any]) -> None:
        @show_errors()
        def choose(values: Values, event: gr.EventData) -> Updates:
            return handler(values, str(event.key), str(event.voice))

        self.view.select(choose, set(inputs), outputs, trigger_mode="multiple", **NO_PROGRESS)

    def _render(self, slots: Iterable[VoiceSlot]) -> str:
        return render("voice_slots", slots=[(slot, *self._name_and_details(slot)) for slot in slots])

    def _name_and_details(self, slot: VoiceSlot) -> tuple[str, str]:
        if not slot.voice:
            return slot.unset, ""
        if entry := find_voice(self._catalog, slot.voice):
            return entry.name, describe_voice(entry)
        if card := all_cards().get(slot.voice):  # a speaker may be given a model, which speaks in its own voice
            return card.name, ""
        return "A deleted voice" if is_voice_id(slot.voice) else slot.voice, "Choose another."


def can_speak_in(card: Card, voice: VoiceEntry) -> bool:
    """Tell whether a model can speak in a voice: a built-in one of its own, or a saved one if it clones."""
    return voice.model == card.id if voice.built_in else card.speech_options.CAN_CLONE

"""This module builds the choice between a speech model's draft and standard settings, with the time of each."""

from typing import Any

import gradio as gr

from studio.catalog.cards import Card
from studio.core.formatting import format_duration
from studio.core.options import Options
from studio.ui.events import NO_PROGRESS, Updates, Values
from studio.ui.widgets.speech_options import SpeechModelOptions


class QualityPicker:
    """Two buttons that fill in some of a model's options. Those are what is saved, and the buttons follow them."""

    def __init__(self, card: Card) -> None:
        declared = card.speech_options
        standard = {name: declared.model_fields[name].default for name in declared.DRAFT}
        self._settings = {"Draft": declared.DRAFT, "Standard": standard}
        self._controls: dict[str, Any] = {}
        self.radio = gr.Radio(list(self._settings), value="Standard", label=f"{card.name} quality", visible=False)

    def connect(self, options: SpeechModelOptions) -> None:
        self._controls = {name: options.control(name) for name in self._settings["Draft"]}
        self.radio.input(self._fill_in, self.radio, list(self._controls.values()), **NO_PROGRESS)

    def show(
        self, values: Values, is_used: bool, options: Options | None = None, wait_s: float | None = None
    ) -> Updates:
        """Select the quality that the options have. `wait_s` is the time for `options`, if the form is complete."""
        held = {name: values[control] for name, control in self._controls.items()}
        choices = []
        for quality, settings in self._settings.items():
            if options and wait_s:
                own_s = wait_s * _work(options.model_copy(update=settings)) / _work(options)
                choices.append((f"{quality} · about {format_duration(own_s)}", quality))
            else:
                choices.append((quality, quality))
        selected = next((quality for quality, settings in self._settings.items() if settings == held), None)
        return {self.radio: gr.update(choices=choices, value=selected, visible=is_used)}

    def _fill_in(self, quality: str) -> Updates:
        return {self._controls[name]: value for name, value in self._settings[quality].items()}


def _work(options: Options) -> float:
    return sum(options.workload().values())

"""Describing a voice for OmniVoice to invent."""

import gradio as gr

from studio.families.omnivoice.design import TRAITS
from studio.ui.look import html, static
from studio.ui.wiring import Values

MODEL = "omnivoice"
ANY = "any"
ADVICE = (
    "OmniVoice speaks the line under Try it in a voice of this kind, and a new one each time. "
    "Press Use as a voice on the take that you like, and it works with every model."
)


class VoiceDesigner:
    def __init__(self) -> None:
        with gr.Accordion("Or design one from a description", open=False):
            with gr.Row(elem_classes="options"):
                self.controls = [
                    gr.Dropdown([ANY, *traits], label=group.capitalize(), filterable=False, min_width=150)
                    for group, traits in TRAITS.items()
                ]
            static(html("notice", text=ADVICE, kind="aside"))
            self.button = gr.Button("Design a voice")

    def instruct(self, values: Values) -> str:
        return ", ".join(values[control] for control in self.controls if values[control] != ANY)

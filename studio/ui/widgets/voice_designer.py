"""Describing a voice for OmniVoice to invent."""

import gradio as gr

from studio.families.omnivoice.design import TRAITS, chosen_traits
from studio.ui.events import Values
from studio.ui.rendering import render, static_html

MODEL = "omnivoice"
ANY = "any"
ADVICE = (
    "OmniVoice speaks the line under Try it in a voice of this kind, and a new one each time. "
    "Press Use as a voice on the take that you like, and it works with every model."
)


class VoiceDesigner:
    def __init__(self) -> None:
        with gr.Accordion("Or design one from a description", open=False) as self.panel:
            with gr.Row(elem_classes="options"):
                self.controls = {
                    group: gr.Dropdown([ANY, *traits], label=group.capitalize(), filterable=False, min_width=150)
                    for group, traits in TRAITS.items()
                }
            static_html(render("notice", text=ADVICE, kind="aside"))
            self.button = gr.Button("Design a voice")

    def instruct(self, values: Values) -> str:
        return ", ".join(values[control] for control in self.controls.values() if values[control] != ANY)

    def showing(self, instruct: str) -> Values:
        traits = chosen_traits(instruct)
        shown: Values = {control: traits.get(group, ANY) for group, control in self.controls.items()}
        return shown | {self.panel: gr.Accordion(open=True)}

"""The first page: a voice to try, what this computer will use, where the data goes, and what each model costs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_for
from studio.core.formatting import format_size
from studio.diagnostics.model_status import describe_model
from studio.hardware.machine import this_machine
from studio.library.data_folder import free_bytes, other_drives
from studio.library.presets import shipped_presets
from studio.ui.events import NO_PROGRESS
from studio.ui.messages import show_errors
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.model_card import model_actions, transfer_of
from studio.ui.widgets.take_feed import session_feed


def welcome_tab(services: Services) -> tuple[gr.HTML, SavedForm]:
    """Returns the feed that shows the voice's take, and the form to save."""
    sample = shipped_presets("speak")["Welcome"]
    offered = cache(lambda: other_drives(services.paths.home))  # once: asking wakes every disk

    @show_errors()
    def speak(text: str) -> None:
        services.renderer.submit(services.resolver.resolve(replace(sample, options={"text": text}, folder=None)))

    def computer(_search: str, _pages: int) -> Iterator[Item]:
        music = describe_model(
            card_for("music", None), services.models, services.renderer.estimator, for_ui=True
        )  # its plan shows the best chip
        yield "computer", render("welcome_computer", machine=this_machine(), model=music)
        yield (
            "folder",
            render("welcome_folder", paths=services.paths, free=free_bytes(services.paths.home), drives=offered()),
        )

    def models(_search: str, _pages: int) -> Iterator[Item]:
        for card in all_cards().values():
            yield (
                card.id,
                render(
                    "welcome_model",
                    model=describe_model(card, services.models, services.renderer.estimator, for_ui=True),
                    job=transfer_of(services, card),
                ),
            )

    with gr.Row(elem_classes="columns"):
        with gr.Column(min_width=320):
            voice = card_for("speak", sample.model)
            text = gr.Textbox(sample.options["text"], label="Try a voice", info=_about(voice.name, voice.size), lines=2)
            gr.Button("Hear it", variant="primary", elem_id="hear-it").click(speak, text, **NO_PROGRESS)
            takes = session_feed(services, ["speak"], "It will play here.", "welcome", models=(), recent=1)
        with gr.Column(min_width=320):
            feed("computer", computer, {})
    static_html(render("heading", text="The models, on this computer"))
    feed("costs", models, model_actions(services))
    return takes, SavedForm("welcome", {"text": text})


def _about(name: str, size: int) -> str:
    return f"{name} speaks English on any computer. Its {format_size(size)} are downloaded the first time."

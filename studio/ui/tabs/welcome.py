"""The Welcome tab is the first that a new user sees."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import gradio as gr

from studio.catalog.cards import Card, all_cards, card_for
from studio.catalog.tasks import cards_making
from studio.core.formatting import format_size
from studio.core.paths import Paths
from studio.core.tasks import SPEAK, ResultKind
from studio.diagnostics.model_status import ModelOverview, describe_model
from studio.hardware.machine import this_machine
from studio.jobs.models import ModelService
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver
from studio.library.data_folder import free_bytes, other_drives
from studio.library.presets import shipped_presets
from studio.ui.events import NO_PROGRESS
from studio.ui.messages import show_errors
from studio.ui.rendering import render, static_html
from studio.ui.saved_forms import SavedForm
from studio.ui.widgets.feed import FeedItem, add_feed
from studio.ui.widgets.model_cards import find_transfer, model_actions
from studio.ui.widgets.take_cards import TakeCards

SAMPLE_PRESET = "Welcome"


class WelcomeTab:
    """The tab that offers a voice to try, and shows this computer, the data folder and what each model needs."""

    def __init__(
        self,
        *,
        resolver: RecipeResolver,
        renderer: RenderService,
        models: ModelService,
        paths: Paths,
        take_cards: TakeCards,
    ) -> None:
        self._resolver = resolver
        self._renderer = renderer
        self._models = models
        self._paths = paths
        self._sample = shipped_presets(SPEAK.name)[SAMPLE_PRESET]
        self._other_drives = cache(lambda: other_drives(paths.home))  # asking wakes every disk, so it is done once

        card = card_for(SPEAK.name, self._sample.model)
        size = format_size(card.size)
        info = f"{card.name} speaks English on any computer. Its {size} are downloaded the first time."
        with gr.Row(elem_classes="columns"):
            with gr.Column(min_width=320):
                text = gr.Textbox(self._sample.options["text"], label="Try a voice", info=info, lines=2)
                gr.Button("Hear it", variant="primary", elem_id="hear-it").click(self._speak, text, **NO_PROGRESS)
                self.feeds = [take_cards.add_feed("welcome", [SPEAK.name], "It will play here.", recent=1)]
            with gr.Column(min_width=320):
                add_feed("computer", self._list_computer, {})
        static_html(render("heading", text="The models, on this computer"))
        add_feed("costs", self._list_models, model_actions(models))
        self.saved_forms = [SavedForm("welcome", {"text": text})]

    @show_errors()
    def _speak(self, text: str) -> None:
        recipe = replace(self._sample, options={"text": text}, folder=None)
        self._renderer.submit(self._resolver.resolve(recipe))

    def _list_computer(self, _search: str, _pages: int) -> Iterator[FeedItem]:
        music_model = self._describe(cards_making(ResultKind.MUSIC)[0])  # its plan shows the best chip
        yield "computer", render("welcome_computer", machine=this_machine(), model=music_model)
        free = free_bytes(self._paths.home)
        yield "folder", render("welcome_folder", paths=self._paths, free=free, drives=self._other_drives())

    def _list_models(self, _search: str, _pages: int) -> Iterator[FeedItem]:
        for card in (card for card in all_cards().values() if not card.size_of):
            yield card.id, render("welcome_model", model=self._describe(card), job=find_transfer(self._models, card))

    def _describe(self, card: Card) -> ModelOverview:
        return describe_model(card, self._models, self._renderer.estimator, for_ui=True)

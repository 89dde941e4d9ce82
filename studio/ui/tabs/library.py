"""The Library tab."""

from collections.abc import Iterator

import gradio as gr

from studio.app.services import Services
from studio.ui.rendering import render
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.take_feed import take_actions, take_item

TAKES_PER_PAGE = 24


def library_tab(services: Services) -> gr.HTML:
    def items(search: str, pages: int) -> Iterator[Item]:
        takes = services.takes.newest(pages * TAKES_PER_PAGE + 1, containing=search)
        yield from (take_item(services, take) for take in takes[: pages * TAKES_PER_PAGE])
        if len(takes) > pages * TAKES_PER_PAGE:
            yield "more", render("more")
        if not takes:
            text = "No take matches that." if search else "Every take is kept here, with its settings."
            yield "empty", render("notice", text=text, kind="empty")

    return feed(
        "library", items, take_actions(services), search="Search titles, words, styles, voices, LoRAs, tasks or seeds"
    )

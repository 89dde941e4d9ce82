"""The Library tab."""

from collections.abc import Iterator

import gradio as gr

from studio.app.services import Services
from studio.ui.look import html
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.take_card import take_actions, take_item

PAGE = 24


def library_tab(services: Services) -> gr.HTML:
    def items(search: str, pages: int) -> Iterator[Item]:
        takes = services.takes.newest(pages * PAGE + 1, containing=search)
        yield from (take_item(services, take) for take in takes[: pages * PAGE])
        if len(takes) > pages * PAGE:
            yield "more", html("more")
        if not takes:
            text = "No take matches that." if search else "Every take is kept here, with its settings."
            yield "empty", html("notice", text=text, kind="empty")

    return feed(
        "library", items, take_actions(services), search="Search titles, words, styles, voices, LoRAs, tasks or seeds"
    )

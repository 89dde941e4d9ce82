"""The Library tab lists and searches every take."""

from collections.abc import Iterator

import gradio as gr

from studio.library.takes import TakeLibrary
from studio.ui.rendering import render, render_notice
from studio.ui.widgets.feed import FeedItem, add_feed
from studio.ui.widgets.take_cards import TakeCards

TAKES_PER_PAGE = 24
SEARCH_HINT = "Search titles, words, styles, voices, LoRAs, tasks or seeds"


def add_library_tab(takes: TakeLibrary, take_cards: TakeCards) -> gr.HTML:
    """Add the feed of all takes, newest first, and return it."""

    def list_items(search: str, pages: int) -> Iterator[FeedItem]:
        limit = pages * TAKES_PER_PAGE
        found = takes.list_newest(limit + 1, containing=search)
        yield from map(take_cards.take_item, found[:limit])
        if len(found) > limit:
            yield "more", render("more", label="Show older takes")
        if not found:
            text = "No take matches that." if search else "Every take is kept here, with its settings."
            yield "empty", render_notice(text, "empty")

    return add_feed("library", list_items, take_cards.take_actions(), SEARCH_HINT)

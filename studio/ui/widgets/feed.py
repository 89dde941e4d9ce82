"""A feed is a live list of cards. The browser polls it while it is in view, and redraws only what changed.

The state lives on the server, so a reload finds its jobs again, and a take that is playing is never interrupted.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gradio as gr
from gradio.events import Dependency

from studio.core.errors import StudioError
from studio.ui.messages import reword_for_page
from studio.ui.rendering import read_asset, render, render_notice

FeedItem = tuple[str, str]  # a stable key, and HTML with one root element
FeedAction = Callable[[str], object]  # it is given the button's data-subject, and may return a message to show


def add_feed(
    name: str,
    list_items: Callable[[str, int], Iterable[FeedItem]],
    actions: Mapping[str, FeedAction],
    search_hint: str = "",
) -> gr.HTML:
    """Add a feed to the page, with a search box if there is a `search_hint`.

    `list_items` is given the search text and the number of pages that the user has asked for. `actions` handles the
    cards' buttons by their data-action. The feed's `submit` event follows a new card, its `edit` event follows any
    change to its cards, and its `select` event follows a button that leads to another tab.
    """

    def poll(view: dict[str, Any]) -> list[FeedItem]:
        try:
            return list(list_items(str(view["search"]), int(view["pages"])))
        except StudioError as error:
            return [("error", render_notice(error.ui_message, "failed"))]

    def act(button: dict[str, Any]) -> str:
        try:
            message = actions[button["action"]](str(button["subject"]))
        except StudioError as error:
            return reword_for_page(error.ui_message)
        return message if isinstance(message, str) else ""

    return gr.HTML(
        html_template=render("feed", search=search_hint),
        js_on_load=read_asset("feed.js"),
        server_functions=[poll, act],
        apply_default_css=False,
        elem_id=f"{name}-feed",
    )


def scroll_to_feed_after(start: Dependency, feed_name: str) -> None:
    """Once an event has started a job, scroll to the feed where it appears, if that is out of sight."""
    start.success(None, js=f"() => showFeed('{feed_name}-feed')")

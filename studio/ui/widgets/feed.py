"""A live list of cards. The browser asks for it while it is in view, and redraws only what changed.

State lives in the studio, not the tab, so a reload finds its jobs again and a playing take is never interrupted.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gradio as gr
from gradio.events import Dependency

from studio.core.errors import StudioError
from studio.ui.messages import reword_for_page
from studio.ui.rendering import ASSETS, render

Item = tuple[str, str]  # a stable key, and HTML with one root element
Action = Callable[[str], object]  # given the button's data-subject; text that it returns is shown as a notice


def feed(
    name: str, items: Callable[[str, int], Iterable[Item]], actions: Mapping[str, Action], search: str = ""
) -> gr.HTML:
    """`items` is given the search text and how many pages the user has asked for.

    The feed's `submit` event follows a new card, and its `edit` event any change to its cards.
    """

    def poll(view: dict[str, Any]) -> list[Item]:
        try:
            return list(items(str(view["search"]), int(view["pages"])))
        except StudioError as error:
            return [("error", render("notice", text=error.ui_message, kind="failed"))]

    def act(button: dict[str, Any]) -> str:
        try:
            notice = actions[button["action"]](str(button["subject"]))
        except StudioError as error:
            return reword_for_page(error.ui_message)
        return notice if isinstance(notice, str) else ""

    return gr.HTML(
        html_template=render("feed", search=search),
        js_on_load=(ASSETS / "feed.js").read_text(encoding="utf-8"),
        server_functions=[poll, act],
        apply_default_css=False,
        elem_id=f"{name}-feed",
    )


def then_show(start: Dependency, feed_name: str) -> None:
    """Once a job has started, scroll to the feed where it appears, if that is out of sight."""
    start.success(None, js=f"() => showFeed('{feed_name}-feed')")

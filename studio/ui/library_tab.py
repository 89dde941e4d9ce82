"""The Library tab, and a take's card wherever it is shown."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from studio.jobs.workshop import Workshop
from studio.library.take import Take
from studio.library.voices import is_voice_id
from studio.manager.cards import all_cards
from studio.ui.feed import Action, Item, feed
from studio.ui.look import html

PAGE = 24


def library_tab(shop: Workshop) -> gr.HTML:
    def items(search: str, pages: int) -> Iterator[Item]:
        takes = shop.library.newest(pages * PAGE + 1, containing=search)
        yield from (take_item(shop, take) for take in takes[: pages * PAGE])
        if len(takes) > pages * PAGE:
            yield "more", html("more")
        if not takes:
            text = "No take matches that." if search else "Every take is kept here, with its settings."
            yield "empty", html("notice", text=text, kind="empty")

    return feed("library", items, take_actions(shop), search="Search names, tags, lyrics, text or seeds")


def take_item(shop: Workshop, take: Take) -> Item:
    parent = shop.library.get(take.parent) if take.parent else None
    task, options = take.recipe["task"], take.recipe["options"]
    speaker = _speaker(shop, take.recipe["model"], options) if task == "speak" else ""
    return take.id, html("take", take=take, task=task, options=options, parent=parent, speaker=speaker)


def _speaker(shop: Workshop, model: str, options: Mapping[str, Any]) -> str:
    """Such as "OmniVoice · Grandma". A take of a draft names it by its id, which it keeps when it is saved."""
    voice = options.get("voice") or options.get("instruct") or Path(options.get("ref_audio") or "").name
    if is_voice_id(voice):
        voice = ((drafted := shop.voices.get(voice)) and drafted.name) or "an unsaved voice"
    return " · ".join(filter(None, [card.name if (card := all_cards().get(model)) else model, voice]))


def take_actions(shop: Workshop) -> dict[str, Action]:
    def delete(take_id: str) -> None:
        if take := shop.library.get(take_id):
            shop.library.remove(take)

    return {"delete": delete}

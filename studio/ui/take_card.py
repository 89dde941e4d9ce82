"""A take's card, wherever it is shown."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from studio.jobs.workshop import Workshop
from studio.library.take import Take
from studio.library.voices import is_voice_id
from studio.manager.cards import all_cards
from studio.ui.feed import Action, Item
from studio.ui.look import html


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

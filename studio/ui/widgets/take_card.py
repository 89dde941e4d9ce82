"""A take's card, wherever it is shown."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from studio.app.services import Services
from studio.catalog.cards import all_cards
from studio.core.formatting import join_words
from studio.library.take import Take
from studio.library.voices import is_voice_id
from studio.ui.look import html
from studio.ui.widgets.feed import Action, Item

MAX_NAMED = 3


def take_item(services: Services, take: Take) -> Item:
    parent = services.takes.get(take.parent) if take.parent else None
    task, options = take.recipe["task"], take.recipe["options"]
    speaker = describe_speaker(services, take.recipe, take.voice_name) if task == "speak" else ""
    question = _question_before_deleting(take, services.takes.child_titles(take))
    values = {"task": task, "options": options, "parent": parent, "speaker": speaker, "question": question}
    return take.id, html("take", take=take, **values)


def describe_speaker(services: Services, recipe: Mapping[str, Any], name_then: str = "") -> str:
    """Name the model and the voice as it is called now, such as "OmniVoice · Grandma"."""
    model, options = recipe["model"], recipe["options"]
    voice = options.get("voice") or options.get("instruct") or Path(options.get("ref_audio") or "").name
    if is_voice_id(voice):
        if found := services.voices.get(voice):
            voice = found.name or "an unsaved voice"
        else:
            voice = f"{name_then} (deleted)" if name_then else "a voice that was not kept"
    return " · ".join(filter(None, [card.name if (card := all_cards().get(model)) else model, voice]))


def take_actions(services: Services) -> dict[str, Action]:
    def delete(take_id: str) -> None:
        if take := services.takes.get(take_id):
            services.takes.remove(take)

    def rename(id_and_title: str) -> None:
        take_id, _, title = id_and_title.partition("\n")
        services.takes.rename(take_id, title)

    return {"delete": delete, "rename": rename}


def _question_before_deleting(take: Take, children: list[str]) -> str:
    question = f"Delete “{take.title}” for good?"
    if not children:
        return question
    named, more = [f"“{title}”" for title in children[:MAX_NAMED]], len(children) - MAX_NAMED
    made = "1 take was" if len(children) == 1 else f"{len(children)} takes were"
    fate = "It stays, but can" if len(children) == 1 else "They stay, but can"
    return (
        f"{question} {made} made from it: {join_words([*named, f'{more} more'] if more > 0 else named)}. "
        f"{fate} no longer be compared with it or made from it again."
    )

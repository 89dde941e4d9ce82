"""Takes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards, card_for
from studio.catalog.store import UNASKED_BYTES
from studio.core.formatting import join_words
from studio.jobs.queue import Job
from studio.library.take import Take
from studio.library.voices import is_voice_id
from studio.ui.rendering import render
from studio.ui.widgets.feed import Action, Item, feed
from studio.ui.widgets.model_card import model_actions, transfer_of

RECENT_TAKES = 8


def session_feed(
    services: Services,
    tasks: Sequence[str],
    empty: str,
    name: str = "",
    models: Sequence[str | None] = (None,),
    recent: int = RECENT_TAKES,
) -> gr.HTML:
    """It offers the download of each of `models` that is large and missing. None is the task's default."""

    def items(_search: str, _pages: int) -> Iterator[Item]:
        yield from needed_items(services, [card_for(tasks[0], model) for model in models])
        yield from job_items(jobs := services.queue.jobs(*tasks), services)
        takes = services.takes.newest(recent, tasks=tasks)
        yield from (take_item(services, take) for take in takes)
        if not takes and not any(job.active for job in jobs):
            yield "empty", render("notice", text=empty, kind="empty")

    actions = {"stop": services.queue.stop_job, "dismiss": services.queue.forget}
    return feed(name or tasks[0], items, actions | take_actions(services) | model_actions(services))


def needed_items(services: Services, cards: Sequence[Card]) -> Iterator[Item]:
    for card in cards:
        if (size := services.models.store.bytes_to_fetch(card)) >= UNASKED_BYTES or transfer_of(services, card):
            yield (
                card.id,
                render("model_needed", card=card, size=size, job=transfer_of(services, card), paths=services.paths),
            )


def job_items(jobs: Sequence[Job], services: Services) -> Iterator[Item]:
    waiting = [job for job in services.queue.jobs() if job.state == "queued"]
    places = {job.id: place for place, job in enumerate(waiting, 1)}
    for job in (*(job for job in jobs if job.active), *(job for job in reversed(jobs) if job.error)):
        yield job.id, render("job", job=job, details=describe_job(services, job), place=places.get(job.id))


MAX_NAMED = 3


def take_item(services: Services, take: Take) -> Item:
    parent = services.takes.get(take.parent) if take.parent else None
    task, options = take.recipe["task"], take.recipe["options"]
    speaker = describe_speaker(services, take.recipe, take.voice_name) if task == "speak" else ""
    question = _question_before_deleting(take, services.takes.child_titles(take))
    values = {"task": task, "options": options, "parent": parent, "speaker": speaker, "question": question}
    return take.id, render("take", take=take, **values)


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


def describe_job(services: Services, job: Job) -> str:
    """Return a line such as "Repaint of 5 to 12 s · seed 7 · LoRA rap · folk, fiddle"."""
    if not job.recipe:
        return ""
    task, options = job.recipe["task"], job.recipe["options"]
    seed = options.get("retake_seed") if options.get("retake_seed") is not None else options["seed"]
    parts = [
        describe_speaker(services, job.recipe) if task == "speak" else _describe_work(task, options),
        f"seed {seed}",
        options.get("lora") and f"LoRA {options['lora']}",
        options.get("target_tags") or options.get("tags"),
    ]
    return " · ".join(filter(None, parts))


def _describe_work(task: str, options: Mapping[str, Any]) -> str:
    if task == "music":
        return f"{'Draft' if options['draft'] else 'Song'} of {options['duration']:g} s"
    if task == "repaint" and None not in (options["start"], options["end"]):
        return f"Repaint of {options['start']:g} to {options['end']:g} s"
    return task.capitalize()

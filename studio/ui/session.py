"""A making tab's feed: the downloads that it needs, its jobs and its latest takes."""

from collections.abc import Iterator, Sequence

import gradio as gr

from studio.jobs.job import Job
from studio.jobs.workshop import Workshop
from studio.manager.cards import Card, card_for
from studio.manager.store import UNASKED_BYTES
from studio.ui.feed import Item, feed
from studio.ui.job_card import describe_job
from studio.ui.look import html
from studio.ui.model_card import model_actions, transfer_of
from studio.ui.take_card import take_actions, take_item

RECENT_TAKES = 8


def session_feed(
    shop: Workshop,
    tasks: Sequence[str],
    empty: str,
    name: str = "",
    models: Sequence[str | None] = (None,),
    recent: int = RECENT_TAKES,
) -> gr.HTML:
    """It offers the download of each of `models` that is large and missing. None is the task's default."""

    def items(_search: str, _pages: int) -> Iterator[Item]:
        yield from needed_items(shop, [card_for(tasks[0], model) for model in models])
        yield from job_items(jobs := shop.takes.jobs(*tasks), shop)
        takes = shop.library.newest(recent, tasks=tasks)
        yield from (take_item(shop, take) for take in takes)
        if not takes and not any(job.active for job in jobs):
            yield "empty", html("notice", text=empty, kind="empty")

    actions = {"stop": shop.takes.stop_job, "dismiss": shop.takes.forget}
    return feed(name or tasks[0], items, actions | take_actions(shop) | model_actions(shop))


def needed_items(shop: Workshop, cards: Sequence[Card]) -> Iterator[Item]:
    for card in cards:
        if (size := shop.store.bytes_to_fetch(card)) >= UNASKED_BYTES or transfer_of(shop, card):
            yield card.id, html("model_needed", card=card, size=size, job=transfer_of(shop, card), places=shop.places)


def job_items(jobs: Sequence[Job], shop: Workshop) -> Iterator[Item]:
    waiting = [job for job in shop.takes.jobs() if job.state == "queued"]
    places = {job.id: place for place, job in enumerate(waiting, 1)}
    for job in (*(job for job in jobs if job.active), *(job for job in reversed(jobs) if job.error)):
        yield job.id, html("job", job=job, details=describe_job(shop, job), place=places.get(job.id))

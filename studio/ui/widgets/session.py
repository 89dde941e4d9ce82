"""A making tab's feed: the downloads that it needs, its jobs and its latest takes."""

from collections.abc import Iterator, Sequence

import gradio as gr

from studio.app.services import Services
from studio.catalog.cards import Card, card_for
from studio.catalog.store import UNASKED_BYTES
from studio.jobs.queue import Job
from studio.ui.look import html
from studio.ui.widgets.feed import Item, feed
from studio.ui.widgets.job_card import describe_job
from studio.ui.widgets.model_card import model_actions, transfer_of
from studio.ui.widgets.take_card import take_actions, take_item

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
            yield "empty", html("notice", text=empty, kind="empty")

    actions = {"stop": services.queue.stop_job, "dismiss": services.queue.forget}
    return feed(name or tasks[0], items, actions | take_actions(services) | model_actions(services))


def needed_items(services: Services, cards: Sequence[Card]) -> Iterator[Item]:
    for card in cards:
        if (size := services.models.store.bytes_to_fetch(card)) >= UNASKED_BYTES or transfer_of(services, card):
            yield (
                card.id,
                html("model_needed", card=card, size=size, job=transfer_of(services, card), paths=services.paths),
            )


def job_items(jobs: Sequence[Job], services: Services) -> Iterator[Item]:
    waiting = [job for job in services.queue.jobs() if job.state == "queued"]
    places = {job.id: place for place, job in enumerate(waiting, 1)}
    for job in (*(job for job in jobs if job.active), *(job for job in reversed(jobs) if job.error)):
        yield job.id, html("job", job=job, details=describe_job(services, job), place=places.get(job.id))

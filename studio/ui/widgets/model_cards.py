"""This module draws the feed cards that offer a model's download, and handles the buttons of every model card."""

from collections.abc import Collection, Iterable, Iterator

from studio.catalog.cards import Card, all_cards, card_named
from studio.core.formatting import format_size
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.ui.rendering import render
from studio.ui.widgets.feed import FeedAction, FeedItem


def find_transfer(models: ModelService, card: Card) -> Job | None:
    """Return the model's download or import while it runs, or after it failed and left files missing."""
    jobs = models.transfers.jobs(card.id)
    if active := [job for job in jobs if job.active]:
        return active[0]
    if jobs and jobs[-1].state == "failed" and card.missing(models.store.root):
        return jobs[-1]
    return None


def render_download(models: ModelService, card: Card, template: str = "model_needed") -> str:
    """Render a model's licence, the size of its download, and the progress of that."""
    size = models.store.bytes_to_fetch(card)
    return render(template, card=card, size=size, job=find_transfer(models, card), models_root=models.store.root)


def download_items(models: ModelService, cards: Iterable[Card]) -> Iterator[FeedItem]:
    """Yield a card for each model that is being downloaded, or whose download needs the user's consent."""
    for card in cards:
        if models.needs_consent(card) or find_transfer(models, card):
            yield card.id, render_download(models, card)


def preparation_items(models: ModelService, tasks: Collection[str]) -> Iterator[FeedItem]:
    """Yield the progress of the model that is being prepared for one of these tasks, or how that ended."""
    for job in models.preparations.jobs()[-1:]:
        is_ready = job.state == "done" and job.model in models.pool.loaded_workers()
        has_failed = job.state == "failed" and job.model in models.not_to_prepare
        if (job.active or is_ready or has_failed) and any(task in tasks for task in card_named(job.model).tasks):
            yield f"{job.id} {job.active}", render("model_preparation", job=job)


def model_actions(models: ModelService) -> dict[str, FeedAction]:
    """Return the handlers of the buttons on a model's card. Each is given the model's id."""

    def forget_failures(model: str) -> None:
        for job in models.transfers.jobs(model):
            models.transfers.forget(job.id)

    def accept(model: str) -> str:
        card = card_named(model)
        models.store.accept(card)
        forget_failures(model)
        return f"{card.name} still lacks other files." if card.missing(models.store.root) else f"{card.name} is ready."

    def remove(model: str) -> str:
        card = card_named(model)
        freed = models.remove(card)
        forget_failures(model)
        return f"Removed {card.name}, freeing {format_size(freed)}."

    def clear_cache(model: str) -> str:
        freed = models.clear_cache(all_cards().get(model))  # no id means every model
        return f"Cleared {format_size(freed)}."

    return {
        "accept": accept,
        "download": lambda model: models.download(card_named(model)),
        "pause": models.transfers.stop,
        "stop-preparing": models.stop_preparing,
        "unload": models.unload,
        "remove": remove,
        "clear": clear_cache,
    }

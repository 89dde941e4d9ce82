"""What a model's card needs, wherever it is shown."""

from studio.core.wording import size_text
from studio.jobs.job import Job
from studio.jobs.workshop import Workshop
from studio.manager.cards import Card, all_cards, card_named
from studio.ui.feed import Action


def transfer_of(shop: Workshop, card: Card) -> Job | None:
    """The model's download or import, while it runs or after it failed."""
    jobs = shop.transfers.jobs(card.id)
    shown = [job for job in jobs if job.active] or [job for job in jobs[-1:] if job.state == "failed"]
    return shown[0] if shown and (shown[0].active or card.missing(shop.places.models)) else None


def model_actions(shop: Workshop) -> dict[str, Action]:
    def forget_failures(model: str) -> None:
        for job in shop.transfers.jobs(model):
            shop.transfers.forget(job.id)

    def accept(model: str) -> str:
        shop.store.accept(card := card_named(model))
        forget_failures(model)
        return f"{card.name} still lacks other files." if card.missing(shop.places.models) else f"{card.name} is ready."

    def remove(model: str) -> str:
        freed = shop.remove(card := card_named(model))
        forget_failures(model)
        return f"Removed {card.name}, freeing {size_text(freed)}."

    return {
        "accept": accept,
        "download": lambda model: shop.download(card_named(model)),
        "pause": shop.transfers.stop,
        "unload": shop.pool.unload,
        "remove": remove,
        "clear": lambda model: f"Cleared {size_text(shop.clear_cache(all_cards().get(model)))}.",
    }

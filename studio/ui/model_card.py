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
    return {
        "download": lambda model: shop.download(card_named(model)),
        "pause": shop.transfers.stop,
        "unload": shop.pool.unload,
        "remove": lambda model: f"Removed it, freeing {size_text(shop.remove(card_named(model)))}.",
        "clear": lambda model: f"Cleared {size_text(shop.clear_cache(all_cards().get(model)))}.",
    }

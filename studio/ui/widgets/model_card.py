"""What a model's card needs, wherever it is shown."""

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards, card_named
from studio.core.formatting import format_size
from studio.jobs.queue import Job
from studio.ui.widgets.feed import Action


def transfer_of(services: Services, card: Card) -> Job | None:
    """The model's download or import, while it runs or after it failed."""
    jobs = services.models.transfers.jobs(card.id)
    shown = [job for job in jobs if job.active] or [job for job in jobs[-1:] if job.state == "failed"]
    return shown[0] if shown and (shown[0].active or card.missing(services.paths.models)) else None


def model_actions(services: Services) -> dict[str, Action]:
    def forget_failures(model: str) -> None:
        for job in services.models.transfers.jobs(model):
            services.models.transfers.forget(job.id)

    def accept(model: str) -> str:
        services.models.store.accept(card := card_named(model))
        forget_failures(model)
        return (
            f"{card.name} still lacks other files." if card.missing(services.paths.models) else f"{card.name} is ready."
        )

    def remove(model: str) -> str:
        freed = services.models.remove(card := card_named(model))
        forget_failures(model)
        return f"Removed {card.name}, freeing {format_size(freed)}."

    return {
        "accept": accept,
        "download": lambda model: services.models.download(card_named(model)),
        "pause": services.models.transfers.stop,
        "unload": services.models.pool.unload,
        "remove": remove,
        "clear": lambda model: f"Cleared {format_size(services.models.clear_cache(all_cards().get(model)))}.",
    }

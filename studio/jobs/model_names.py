"""Naming the models that a refused request could use instead."""

from collections.abc import Iterable

from studio.catalog.cards import Card
from studio.core.formatting import join_words


def models_text(cards: Iterable[Card], in_page: bool = False) -> str:
    """List models by id, or by name in the page. One with a restricted licence comes last, and is marked."""
    names = (
        (card.name if in_page else card.id) + ("" if card.commercial else " (not for commercial use)")
        for card in sorted(cards, key=lambda card: not card.commercial)
    )
    return join_words(names, "or")

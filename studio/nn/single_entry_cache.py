"""One result, kept for as long as the requests that follow are the same."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class SingleEntryCache(Generic[T]):
    """Keeps what was built for one key, and lets it go before building for another."""

    def __init__(self) -> None:
        self._built: dict[Hashable, T] = {}

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._built:
            self.clear()
            self._built[key] = build()
        return self._built[key]

    def clear(self) -> None:
        self._built.clear()

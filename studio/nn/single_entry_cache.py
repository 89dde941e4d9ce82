"""This module caches one large result for as long as consecutive requests need the same one."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class SingleEntryCache(Generic[T]):
    """This cache keeps the value for the latest key, and releases it before building a value for another key."""

    def __init__(self) -> None:
        self._built: dict[Hashable, T] = {}

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._built:
            self.clear()
            self._built[key] = build()
        return self._built[key]

    def find(self, key: Hashable) -> T | None:
        """Return the value for this key if it is the one kept. With `put`, this serves work that yields as it goes."""
        return self._built.get(key)

    def put(self, key: Hashable, value: T) -> None:
        self._built = {key: value}

    def clear(self) -> None:
        self._built.clear()

"""One request's use of a decoder: its positions and its mask. The keys and values are the engine's."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from torch import Tensor

PADDING = -1  # in place of a position
MASKED_SCORE = -1e4  # added to a score; finite in fp16 too, and its exponential is exactly 0


class KVCache(Protocol):
    def step(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        """Run the network, and append its keys and values. `mask` [B, 1, T, cached + T] is added to the scores."""

    def copied(self, rows: Sequence[int], start: int, end: int) -> Self:
        """A cache of its own with these rows, from `start` to `end`."""


class DecoderContext:
    def __init__(self, cache: KVCache, batch: int, window: int | None) -> None:
        self._cache, self._window = cache, window
        self._cached = torch.empty(batch, 0, dtype=torch.long)  # the position of each key
        self._next = torch.zeros(batch, 1, dtype=torch.long)

    @property
    def length(self) -> int:
        """Steps in the cache, padding included."""
        return self._cached.shape[1]

    def __call__(self, x: Tensor, valid: Tensor | None = None, sees: Tensor | None = None) -> Tensor:
        """Feed x [B, T, width]. Each step sees the cache, and of the new steps itself and those before it.

        `valid` [B, T] is false for padding, which may lie anywhere: it takes no position, and nothing sees it.
        `sees` [T, T] or [B, T, T] says which new steps each one sees, if not those.
        """
        batch, steps = x.shape[:2]
        if batch != len(self._cached):
            raise ValueError(f"a context of {len(self._cached)} rows was given {batch}")
        valid = torch.ones(batch, steps, dtype=torch.bool) if valid is None else valid.cpu()
        sees = torch.ones(steps, steps, dtype=torch.bool).tril() if sees is None else sees.cpu()
        positions = self._next + valid.cumsum(1) - valid.long()
        keys = torch.cat([self._cached, positions.where(valid, PADDING)], 1)
        output = self._cache.step(x, positions, self._mask(positions, keys, sees))
        self._cached, self._next = keys, self._next + valid.sum(1, keepdim=True)
        self._forget()
        return output

    def fork(self, rows: Sequence[int] | None = None) -> Self:
        """A context that goes on from here by itself, as from a voice's prefix, with these rows or with all."""
        twin = copy(self)
        twin.keep(range(len(self._cached)) if rows is None else rows)
        return twin

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows of the batch, in this order. A row may be named more than once."""
        rows = list(rows)
        self._cache = self._cache.copied(rows, 0, self.length)
        self._cached, self._next = self._cached[rows], self._next[rows]

    def rewind(self, length: int) -> None:
        """Go on as if only the first `length` steps had been fed."""
        if self._window is not None:
            raise ValueError("a context with a window has forgotten what it would go back to")
        if length < self.length:
            self._cache = self._cache.copied(range(len(self._cached)), 0, length)
            self._cached = self._cached[:, :length]
            self._next = (self._cached != PADDING).sum(1, keepdim=True)

    def _mask(self, positions: Tensor, keys: Tensor, sees: Tensor) -> Tensor:
        oldest = torch.zeros_like(positions) if self._window is None else (positions - self._window + 1).clamp(min=0)
        seen = keys[:, None] >= oldest[..., None]
        seen[..., self.length :] &= sees
        return torch.where(seen, 0.0, MASKED_SCORE)[:, None]

    def _forget(self) -> None:
        """Drop what has left the window, once that is enough to be worth a copy."""
        if self._window is None:
            return
        needed = self._cached > (self._next - self._window).clamp(min=PADDING)
        start = int((needed.any(0).cumsum(0) == 0).sum())
        if start > self._window // 2:
            self._cache = self._cache.copied(range(len(needed)), start, self.length)
            self._cached = self._cached[:, start:]


@dataclass(frozen=True)
class Decoder:
    new_cache: Callable[[int], KVCache]
    window: int | None
    # Where there are graphs: (batch, steps) to a new context for use inside a captured step. It takes that many single
    # steps, with no padding.
    open_unrolled: Callable[[int, int], Callable[[Tensor], Tensor]] | None = None

    def open(self, batch: int, capacity: int) -> DecoderContext:
        """An empty context. `capacity` is how many steps to expect; more are taken, at the cost of a copy."""
        return DecoderContext(self.new_cache(capacity), batch, self.window)

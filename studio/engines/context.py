"""This module tracks one request's positions and attention mask in a decoder. Each engine supplies the KV cache."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from torch import Tensor

PADDING = -1  # the position given to a padding step
MASKED_SCORE = -1e4  # added to an attention score; it is finite in fp16, and its exponential is exactly 0


class KVCache(Protocol):
    """An engine's store of a decoder's keys and values, together with the means to run that decoder."""

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *memory: Tensor) -> Tensor:
        """Run the network, and append its keys and values. `mask` [B, 1, T, cached + T] is added to the scores."""

    def copy_rows(self, rows: Sequence[int], start: int, end: int) -> Self:
        """Return an independent cache that holds these rows, with the steps from `start` to `end`."""


class DecoderContext:
    """The state of one batch of sequences in a decoder: its KV cache, positions and padding."""

    def __init__(self, cache: KVCache, batch: int, window: int | None, memory: Sequence[Tensor] = ()) -> None:
        self.memory = tuple(memory)
        self._cache = cache
        self._window = window
        self._key_positions = torch.empty(batch, 0, dtype=torch.long)  # the position of each key
        self._next_positions = torch.zeros(batch, 1, dtype=torch.long)

    @property
    def length(self) -> int:
        """Return the number of steps in the cache, padding included."""
        return self._key_positions.shape[1]

    def __call__(self, x: Tensor, valid: Tensor | None = None, sees: Tensor | None = None) -> Tensor:
        """Feed x [B, T, width] to the decoder, and return its output. Attention is causal by default.

        `valid` [B, T] is false for padding, which may lie anywhere: it takes no position, and no step attends to it.
        `sees` [T, T] or [B, T, T] replaces the causal mask among the new steps. Every step sees the cache,
        unless `sees` has a column for each cached step too.
        """
        batch, steps = x.shape[:2]
        if batch != len(self._key_positions):
            raise ValueError(f"a context of {len(self._key_positions)} rows was given {batch}")
        if steps == 1 and valid is None and sees is None and self._window is None:
            return self._single_step(x)
        valid = torch.ones(batch, steps, dtype=torch.bool) if valid is None else valid.cpu()
        sees = torch.ones(steps, steps, dtype=torch.bool).tril() if sees is None else sees.cpu()
        positions = self._next_positions + valid.cumsum(1) - valid.long()
        keys = torch.cat([self._key_positions, positions.where(valid, PADDING)], 1)
        output = self._cache.step(x, positions, self._build_mask(positions, keys, sees), *self.memory)
        self._key_positions = keys
        self._next_positions = self._next_positions + valid.sum(1, keepdim=True)
        self._drop_expired()
        return output

    def fork(self, rows: Sequence[int] | None = None) -> Self:
        """Return an independent copy with these rows, or with all. This is how a voice's prefix is reused."""
        forked = copy(self)
        forked.keep(range(len(self._key_positions)) if rows is None else rows)
        return forked

    def keep(self, rows: Sequence[int]) -> None:
        """Keep only these rows of the batch, in this order. A row may be listed more than once."""
        rows = list(rows)
        self._cache = self._cache.copy_rows(rows, 0, self.length)
        self.memory = tuple(tensor[rows] for tensor in self.memory)
        self._key_positions = self._key_positions[rows]
        self._next_positions = self._next_positions[rows]

    def rewind(self, length: int) -> None:
        """Drop all but the first `length` steps."""
        if self._window is not None:
            raise ValueError("a context with a window has forgotten what it would go back to")
        if length < self.length:
            self._cache = self._cache.copy_rows(range(len(self._key_positions)), 0, length)
            self._key_positions = self._key_positions[:, :length]
            self._next_positions = (self._key_positions != PADDING).sum(1, keepdim=True)

    def _single_step(self, x: Tensor) -> Tensor:
        """Take the commonest kind of step with a quarter of the bookkeeping, which matters to a small decoder."""
        keys = torch.cat([self._key_positions, self._next_positions], 1)
        mask = torch.where(keys == PADDING, MASKED_SCORE, 0.0).view(len(keys), 1, 1, -1)
        output = self._cache.step(x, self._next_positions, mask, *self.memory)
        self._key_positions = keys
        self._next_positions = self._next_positions + 1
        return output

    def _build_mask(self, positions: Tensor, keys: Tensor, sees: Tensor) -> Tensor:
        oldest = torch.zeros_like(positions) if self._window is None else (positions - self._window + 1).clamp(min=0)
        seen = keys[:, None] >= oldest[..., None]
        seen[..., -sees.shape[-1] :] &= sees
        return torch.where(seen, 0.0, MASKED_SCORE)[:, None]

    def _drop_expired(self) -> None:
        """Drop the steps that have left the sliding window, once there are enough to be worth a copy."""
        if self._window is None:
            return
        needed = self._key_positions > (self._next_positions - self._window).clamp(min=PADDING)
        start = int((needed.any(0).cumsum(0) == 0).sum())
        if start > self._window // 2:
            self._cache = self._cache.copy_rows(range(len(needed)), start, self.length)
            self._key_positions = self._key_positions[:, start:]


@dataclass(frozen=True)
class Decoder:
    """A network with a KV cache, as built by an engine. Each request opens its own context on it."""

    new_cache: Callable[[int], KVCache]
    window: int | None
    # Only an engine with CUDA graphs sets this. Given (batch, steps), it returns a new context for use inside a
    # captured step, which takes that many single steps and no padding.
    open_unrolled: Callable[[int, int], Callable[[Tensor], Tensor]] | None = None

    def open(self, batch: int, capacity: int, memory: Sequence[Tensor] = ()) -> DecoderContext:
        """Return an empty context. `capacity` is the expected number of steps; exceeding it costs a copy."""
        return DecoderContext(self.new_cache(capacity), batch, self.window, memory)

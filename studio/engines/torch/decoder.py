"""A decoder's keys and values in buffers that are allocated ahead and written by position."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.engines.base import DecoderSpec

MAX_AHEAD = 2048  # steps; a graphics card commits what is allocated, used or not


class TorchCache:
    def __init__(
        self, run: Callable[..., Tensor], spec: DecoderSpec, device: torch.device, dtype: torch.dtype, capacity: int
    ) -> None:
        self._run, self._spec, self._device, self._dtype, self._capacity = run, spec, device, dtype, capacity
        self._buffer, self._length = self._allocated(0, 0), 0

    def step(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        end = self._length + x.shape[1]
        if end > self._buffer.shape[4]:
            self._move(self._buffer[..., : self._length, :], range(len(x)), end)
        layers = iter(self._buffer[..., :end, :])
        output = self._run(x, positions, attend=partial(attend_last, layers, mask.to(self._device, self._dtype)))
        self._length = end
        return output

    def copied(self, rows: Sequence[int], start: int, end: int) -> Self:
        twin = self._empty()
        twin._move(self._buffer[..., start:end, :], rows, end - start)
        return twin

    def _empty(self) -> Self:
        return type(self)(self._run, self._spec, self._device, self._dtype, self._capacity)

    def _move(self, cached: Tensor, rows: Sequence[int], needed: int) -> None:
        """Put rows of what is cached in a new buffer, with room to spare."""
        self._buffer = self._allocated(len(rows), self._room(needed))
        self._length = cached.shape[4]
        for place, row in enumerate(rows if self._length else ()):
            self._buffer[:, :, place, :, : self._length] = cached[:, :, row]

    def _room(self, needed: int) -> int:
        ahead = min(self._capacity, needed + MAX_AHEAD)
        return ahead if ahead >= needed else needed + min(needed, MAX_AHEAD)

    def _allocated(self, batch: int, steps: int) -> Tensor:
        shape = (self._spec.layers, 2, batch, self._spec.key_heads, steps, self._spec.head_dim)
        return torch.empty(shape, dtype=self._dtype, device=self._device)


def attend_last(layers: Iterator[Tensor], mask: Tensor | None, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Write the new keys and values at the end of the next layer's, and attend to them all."""
    (all_keys, all_values), steps = next(layers), queries.shape[2]
    all_keys[:, :, -steps:], all_values[:, :, -steps:] = keys, values
    return attended(queries, all_keys, all_values, mask)


def attended(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """Heads that share a key head go in as more queries, so that the cache is read in place by any kernel."""
    batch, heads, steps, head_dim = queries.shape
    if (group := heads // keys.shape[1]) > 1 and mask is not None:
        mask = mask.repeat(1, 1, group, 1)
    grouped = queries.reshape(batch, -1, group * steps, head_dim)
    return F.scaled_dot_product_attention(grouped, keys, values, mask).reshape(queries.shape)

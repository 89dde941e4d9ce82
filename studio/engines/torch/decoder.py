"""This module holds the torch engine's ordinary KV cache, which runs without CUDA graphs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.engines.base import DecoderSpec

MAX_SPARE_STEPS = 2048  # a GPU commits all the memory that is allocated, used or not


class TorchKVCache:
    """Runs a decoder on PyTorch, and keeps its keys and values in one buffer that is allocated in advance."""

    def __init__(
        self, run: Callable[..., Tensor], spec: DecoderSpec, device: torch.device, dtype: torch.dtype, capacity: int
    ) -> None:
        self._run = run
        self._spec = spec
        self._device = device
        self._dtype = dtype
        self._capacity = capacity
        self._buffer = self._allocate(0, 0)
        self._length = 0

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *memory: Tensor) -> Tensor:
        end = self._length + x.shape[1]
        if end > self._buffer.shape[4]:
            self._reallocate(self._buffer[..., : self._length, :], range(len(x)), end)
        layers = iter(self._buffer[..., :end, :])
        attend = partial(attend_last, layers, mask.to(self._device, self._dtype))
        output = self._run(x, positions, *memory, attend=attend)
        self._length = end
        return output

    def copy_rows(self, rows: Sequence[int], start: int, end: int) -> Self:
        other = self._new_empty()
        other._reallocate(self._buffer[..., start:end, :], rows, end - start)
        return other

    def _new_empty(self) -> Self:
        return type(self)(self._run, self._spec, self._device, self._dtype, self._capacity)

    def _reallocate(self, cached: Tensor, rows: Sequence[int], needed: int) -> None:
        """Copy these rows of `cached` into a new buffer that has room for at least `needed` steps."""
        self._buffer = self._allocate(len(rows), self._size_for(needed))
        self._length = cached.shape[4]
        for index, row in enumerate(rows if self._length else ()):
            self._buffer[:, :, index, :, : self._length] = cached[:, :, row]

    def _size_for(self, needed: int) -> int:
        """Return how many steps to allocate when `needed` must fit."""
        ahead = min(self._capacity, needed + MAX_SPARE_STEPS)
        return ahead if ahead >= needed else needed + min(needed, MAX_SPARE_STEPS)

    def _allocate(self, batch: int, steps: int) -> Tensor:
        shape = (self._spec.layers, 2, batch, self._spec.key_heads, steps, self._spec.head_dim)
        return torch.empty(shape, dtype=self._dtype, device=self._device)


def attend_last(layers: Iterator[Tensor], mask: Tensor | None, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Write the new keys and values at the end of the next layer's, and attend to them all."""
    all_keys, all_values = next(layers)
    steps = queries.shape[2]
    all_keys[:, :, -steps:] = keys
    all_values[:, :, -steps:] = values
    return attend_grouped(queries, all_keys, all_values, mask)


def attend_grouped(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """Compute grouped-query attention without repeating the keys and values.

    The heads that share a key head are passed as extra queries, so any kernel can read the cache in place.
    """
    batch, heads, steps, head_dim = queries.shape
    group = heads // keys.shape[1]
    if group > 1 and mask is not None:
        mask = mask.repeat(1, 1, group, 1)
    grouped = queries.reshape(batch, -1, group * steps, head_dim)
    return F.scaled_dot_product_attention(grouped, keys, values, mask).reshape(queries.shape)

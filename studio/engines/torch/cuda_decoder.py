"""This module runs single decoder steps as CUDA graphs.

A graph needs fixed shapes and addresses. So it attends to a padded span of a shared KV buffer, and takes the position
to write as an input.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.engines.base import DecoderSpec, Stage, bucket_length
from studio.engines.context import MASKED_SCORE
from studio.engines.torch.cuda_graphs import CudaGraphs
from studio.engines.torch.decoder import TorchKVCache, attend_grouped, attend_last

MIN_SPAN = 256  # a span is the number of steps that a graph attends to, padding included
SPANS_PER_OCTAVE = 2
MAX_GRAPHS = 32  # eight batch sizes at four spans


class SharedKVBuffer:
    """The one KV buffer that all of a decoder's CUDA graphs read. Its owner is the cache that stepped last."""

    def __init__(self, run: Callable[..., Tensor], spec: DecoderSpec, dtype: torch.dtype, graphs: CudaGraphs) -> None:
        self.run = run
        self.spec = spec
        self.dtype = dtype
        self.graphs = graphs
        self.owner: Callable[[], StaticKVCache | None] = lambda: None
        self._allocate(0)

    def acquire(self, batch: int, span: int) -> Tensor:
        """Evict the owner, and return a zeroed view of the buffer. A mask cannot hide a leftover NaN."""
        if owner := self.owner():
            owner.move_out()
        size = math.prod(_buffer_shape(self.spec, batch, span))
        if size > len(self._storage):
            del self._storage, self.step  # freed first, so that the old and the new are never held together
            try:
                self._allocate(size)
            except torch.OutOfMemoryError:
                self._allocate(0)
                raise
        return _view_storage(self._storage, self.spec, batch, span).zero_()

    def _allocate(self, size: int) -> None:
        self._storage = torch.empty(size, dtype=self.dtype, device=self.graphs.device)
        self.step: Stage = self.graphs.capture(partial(_step, self.run, self.spec, self._storage), MAX_GRAPHS)


class StaticKVCache(TorchKVCache):
    """This KV cache runs single steps as CUDA graphs on the shared buffer, and longer inputs eagerly."""

    def __init__(self, shared: SharedKVBuffer, capacity: int) -> None:
        super().__init__(shared.run, shared.spec, shared.graphs.device, shared.dtype, capacity)
        self._shared = shared

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *memory: Tensor) -> Tensor:
        shared = self._shared
        end = self._length + 1
        if x.shape[1] > 1 or memory or shared.graphs.failed:
            if shared.owner() is self:
                self.move_out()
            return super().step(x, positions, mask, *memory)
        span = bucket_length(end, MIN_SPAN, SPANS_PER_OCTAVE)
        if shared.owner() is not self or span != self._buffer.shape[4]:
            self._move_in(len(x), span)
        padded_mask = F.pad(mask, (0, span - end), value=MASKED_SCORE)
        output = shared.step(x, positions, padded_mask, torch.tensor([self._length]))
        self._length = end
        return output

    def move_out(self) -> None:
        """Copy this cache's keys and values out of the shared buffer, and give the buffer up."""
        self._buffer = self._buffer[..., : self._length, :].clone()
        self._shared.owner = lambda: None

    def _move_in(self, batch: int, span: int) -> None:
        view = self._shared.acquire(batch, span)
        if self._length:
            view[..., : self._length, :] = self._buffer[..., : self._length, :]
        self._buffer = view
        self._shared.owner = weakref.ref(self)

    def _size_for(self, needed: int) -> int:
        """Allocate nothing ahead while graphs work, since single steps grow the cache inside the shared buffer."""
        return super()._size_for(needed) if self._shared.graphs.failed else needed

    def _new_empty(self) -> Self:
        return type(self)(self._shared, self._capacity)


def open_unrolled(shared: SharedKVBuffer, batch: int, steps: int) -> Stage:
    """Implement `Decoder.open_unrolled`. Inside a capture, its cache is part of the graph's working memory."""
    device = shared.graphs.device
    indices = count()
    buffer = torch.empty(_buffer_shape(shared.spec, batch, steps), dtype=shared.dtype, device=device)

    def step(x: Tensor) -> Tensor:
        index = next(indices)
        attend = partial(attend_last, iter(buffer[..., : index + 1, :]), None)
        return shared.run(x, torch.full((batch, 1), index, device=device), attend=attend)

    return step


def _step(
    run: Callable[..., Tensor],
    spec: DecoderSpec,
    storage: Tensor,
    x: Tensor,
    positions: Tensor,
    mask: Tensor,
    index: Tensor,
) -> Tensor:
    layers = iter(_view_storage(storage, spec, len(x), mask.shape[3]))
    return run(x, positions, attend=partial(_attend_at, layers, mask.to(storage.dtype), index))


def _attend_at(
    layers: Iterator[Tensor], mask: Tensor, index: Tensor, queries: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    all_keys, all_values = next(layers)
    all_keys.index_copy_(2, index, keys.to(all_keys.dtype))
    all_values.index_copy_(2, index, values.to(all_values.dtype))
    return attend_grouped(queries, all_keys, all_values, mask)


def _buffer_shape(spec: DecoderSpec, batch: int, span: int) -> tuple[int, ...]:
    return spec.layers, 2, batch, spec.key_heads, span, spec.head_dim


def _view_storage(storage: Tensor, spec: DecoderSpec, batch: int, span: int) -> Tensor:
    shape = _buffer_shape(spec, batch, span)
    return storage[: math.prod(shape)].view(shape)

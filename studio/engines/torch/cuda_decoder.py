"""Decoder steps that a graph can hold: every shape and address is fixed, and the position is an input."""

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
from studio.engines.torch.cuda_graphs import Graphs
from studio.engines.torch.decoder import TorchCache, attend_last, attended

MIN_SPAN, SPANS_AN_OCTAVE = 256, 2  # steps that a graph attends to, used or not
MAX_GRAPHS = 32  # eight sizes of batch at four spans


class SharedKVBuffer:
    """The one buffer that all of a decoder's graphs read. The cache that stepped last lives in it."""

    def __init__(self, run: Callable[..., Tensor], spec: DecoderSpec, dtype: torch.dtype, graphs: Graphs) -> None:
        self.run, self.spec, self.dtype, self.graphs = run, spec, dtype, graphs
        self.tenant: Callable[[], StaticCache | None] = lambda: None
        self._furnish(0)

    def cleared(self, batch: int, span: int) -> Tensor:
        """Zeroed, since a mask hides any key but a NaN."""
        if tenant := self.tenant():
            tenant.move_out()
        if (size := math.prod(_shape(self.spec, batch, span))) > len(self._storage):
            del self._storage, self.step  # first, so that the old and the new are never held together
            try:
                self._furnish(size)
            except torch.OutOfMemoryError:
                self._furnish(0)
                raise
        return _front(self._storage, self.spec, batch, span).zero_()

    def _furnish(self, size: int) -> None:
        self._storage = torch.empty(size, dtype=self.dtype, device=self.graphs.device)
        self.step: Stage = self.graphs.capture(partial(_step, self.run, self.spec, self._storage), MAX_GRAPHS)


class StaticCache(TorchCache):
    """Takes single steps on the bench, and longer ones as any cache does."""

    def __init__(self, bench: SharedKVBuffer, capacity: int) -> None:
        super().__init__(bench.run, bench.spec, bench.graphs.device, bench.dtype, capacity)
        self._bench = bench

    def step(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        bench, end = self._bench, self._length + 1
        if x.shape[1] > 1 or bench.graphs.failed:
            if bench.tenant() is self:
                self.move_out()
            return super().step(x, positions, mask)
        span = bucket_length(end, MIN_SPAN, SPANS_AN_OCTAVE)
        if bench.tenant() is not self or span != self._buffer.shape[4]:
            self._move_in(len(x), span)
        output = bench.step(
            x, positions, F.pad(mask, (0, span - end), value=MASKED_SCORE), torch.tensor([self._length])
        )
        self._length = end
        return output

    def move_out(self) -> None:
        self._buffer, self._bench.tenant = self._buffer[..., : self._length, :].clone(), lambda: None

    def _move_in(self, batch: int, span: int) -> None:
        place = self._bench.cleared(batch, span)
        if self._length:
            place[..., : self._length, :] = self._buffer[..., : self._length, :]
        self._buffer, self._bench.tenant = place, weakref.ref(self)

    def _room(self, needed: int) -> int:
        """It grows on the bench."""
        return super()._room(needed) if self._bench.graphs.failed else needed

    def _empty(self) -> Self:
        return type(self)(self._bench, self._capacity)


def unrolled(bench: SharedKVBuffer, batch: int, steps: int) -> Stage:
    """See `Decoder.open_unrolled`. Inside a capture its cache is part of the graph's working memory."""
    device, places = bench.graphs.device, count()
    buffer = torch.empty(_shape(bench.spec, batch, steps), dtype=bench.dtype, device=device)

    def step(x: Tensor) -> Tensor:
        place = next(places)
        attend = partial(attend_last, iter(buffer[..., : place + 1, :]), None)
        return bench.run(x, torch.full((batch, 1), place, device=device), attend=attend)

    return step


def _step(
    run: Callable[..., Tensor],
    spec: DecoderSpec,
    storage: Tensor,
    x: Tensor,
    positions: Tensor,
    mask: Tensor,
    place: Tensor,
) -> Tensor:
    layers = iter(_front(storage, spec, len(x), mask.shape[3]))
    return run(x, positions, attend=partial(_attend_at, layers, mask.to(storage.dtype), place))


def _attend_at(
    layers: Iterator[Tensor], mask: Tensor, place: Tensor, queries: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    all_keys, all_values = next(layers)
    all_keys.index_copy_(2, place, keys.to(all_keys.dtype))
    all_values.index_copy_(2, place, values.to(all_values.dtype))
    return attended(queries, all_keys, all_values, mask)


def _shape(spec: DecoderSpec, batch: int, span: int) -> tuple[int, ...]:
    return spec.layers, 2, batch, spec.key_heads, span, spec.head_dim


def _front(storage: Tensor, spec: DecoderSpec, batch: int, span: int) -> Tensor:
    shape = _shape(spec, batch, span)
    return storage[: math.prod(shape)].view(shape)

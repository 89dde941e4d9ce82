"""A twin decoder's keys and values, as floats or at 8 bits, in buffers that grow a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Self

import mlx.core as mx
from torch import Tensor

from studio.engines.mlx.convert import to_mlx, to_torch
from studio.nn import mlx_layers

BLOCK = 256  # steps
BITS, GROUP = 8, 32

Buffers = list[mx.array]  # one layer's, each [B, key heads, steps, any]


class MlxCache:
    def __init__(self, mlx_port: Callable[..., mx.array], layers: int, dtype: mx.Dtype, capacity: int) -> None:
        self._twin, self._dtype, self._ahead = mlx_port, dtype, min(capacity, BLOCK)
        self._layers: list[Buffers] = [[] for _ in range(layers)]
        self._length = 0

    def step(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        attend = partial(self._attend, iter(self._layers), to_mlx(mask).astype(self._dtype))
        (output,) = to_torch(self._twin(to_mlx(x), to_mlx(positions), attend))
        self._length += x.shape[1]
        return output

    def copied(self, rows: Sequence[int], start: int, end: int) -> Self:
        other, kept = copy(self), mx.array(list(rows), mx.int32)
        other._layers = [[buffer[:, :, start:end][kept] for buffer in layer] for layer in self._layers]
        other._length = end - start
        mx.eval(other._layers)  # or they would hold on to the buffers that they come from
        return other

    def _attend(
        self, layers: Iterator[Buffers], mask: mx.array, queries: mx.array, keys: mx.array, values: mx.array
    ) -> mx.array:
        keys, values = self._appended(next(layers), [keys.astype(self._dtype), values.astype(self._dtype)])
        return mlx_layers.attend(queries, keys, values, mask)

    def _appended(self, buffers: Buffers, parts: Buffers) -> Buffers:
        """Write each part at the end of its buffer, and give all that each then holds."""
        start, end = self._length, self._length + parts[0].shape[2]
        if not buffers or end > buffers[0].shape[2]:
            held = buffers or parts
            room = [(0, 0), (0, 0), (0, end - start + self._ahead), (0, 0)]
            buffers[:] = [mx.pad(buffer[:, :, :start], room) for buffer in held]
        for buffer, part in zip(buffers, parts, strict=True):
            buffer[:, :, start:end] = part
        return [buffer[:, :, :end] for buffer in buffers]


class QuantisedMlxCache(MlxCache):
    """Multiplies by the packed keys and values as they are, so they are never expanded."""

    def _attend(
        self, layers: Iterator[Buffers], mask: mx.array, queries: mx.array, keys: mx.array, values: mx.array
    ) -> mx.array:
        head_dim, key_heads = queries.shape[3], keys.shape[1]
        queries, keys, values = (self._in_whole_groups(x) for x in (queries * head_dim**-0.5, keys, values))
        new = [*mx.quantize(keys, GROUP, BITS), *mx.quantize(values, GROUP, BITS)]
        packed = [part[:, :, None] for part in self._appended(next(layers), new)]  # an axis for heads that share them
        scores = _product(mx.unflatten(queries, 1, (key_heads, -1)), packed[:3], transpose=True) + mask[:, None]
        return _product(mx.softmax(scores, -1, precise=True), packed[3:], transpose=False).flatten(1, 2)[..., :head_dim]

    def _in_whole_groups(self, x: mx.array) -> mx.array:
        x, missing = x.astype(self._dtype), -x.shape[3] % GROUP
        return mx.pad(x, [(0, 0), (0, 0), (0, 0), (0, missing)]) if missing else x


def _product(x: mx.array, packed: Buffers, transpose: bool) -> mx.array:
    integers, scales, offsets = packed
    return mx.quantized_matmul(x, integers, scales, offsets, transpose, GROUP, BITS)

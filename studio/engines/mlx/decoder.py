"""This module holds the MLX engine's KV caches, which store floats or 8-bit integers."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Self

import mlx.core as mx
from torch import Tensor

from studio.engines.mlx.convert import to_mlx, to_torch
from studio.nn import mlx_layers

BLOCK_STEPS = 256
BITS = 8
GROUP_SIZE = 32

Buffers = list[mx.array]  # one layer's buffers, each [B, key heads, steps, any]


class MlxKVCache:
    """Runs a decoder on MLX, and keeps its keys and values as floats, in buffers that grow a block at a time."""

    def __init__(self, network: Callable[..., mx.array], layers: int, dtype: mx.Dtype, capacity: int) -> None:
        self._network = network
        self._dtype = dtype
        self._spare_steps = min(capacity, BLOCK_STEPS)
        self._layers: list[Buffers] = [[] for _ in range(layers)]
        self._length = 0

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *memory: Tensor) -> Tensor:
        attend = partial(self._attend, iter(self._layers), to_mlx(mask).astype(self._dtype))
        (output,) = to_torch(self._network(to_mlx(x), to_mlx(positions), attend, *map(to_mlx, memory)))
        self._length += x.shape[1]
        return output

    def copy_rows(self, rows: Sequence[int], start: int, end: int) -> Self:
        other = copy(self)
        kept = mx.array(list(rows), mx.int32)
        other._layers = [[buffer[:, :, start:end][kept] for buffer in layer] for layer in self._layers]
        other._length = end - start
        mx.eval(other._layers)  # unevaluated slices would keep the original buffers alive
        return other

    def _attend(
        self, layers: Iterator[Buffers], mask: mx.array, queries: mx.array, keys: mx.array, values: mx.array
    ) -> mx.array:
        keys, values = self._append(next(layers), [keys.astype(self._dtype), values.astype(self._dtype)])
        return mlx_layers.attend(queries, keys, values, mask)

    def _append(self, buffers: Buffers, parts: Buffers) -> Buffers:
        """Write each part at the end of its buffer, and return the filled portion of each buffer."""
        start, end = self._length, self._length + parts[0].shape[2]
        if not buffers or end > buffers[0].shape[2]:
            held = buffers or parts
            padding = [(0, 0), (0, 0), (0, end - start + self._spare_steps), (0, 0)]
            buffers[:] = [mx.pad(buffer[:, :, :start], padding) for buffer in held]
        for buffer, part in zip(buffers, parts, strict=True):
            buffer[:, :, start:end] = part
        return [buffer[:, :, :end] for buffer in buffers]


class QuantisedMlxKVCache(MlxKVCache):
    """An 8-bit KV cache. Attention multiplies by the packed keys and values, so they are never expanded."""

    def _attend(
        self, layers: Iterator[Buffers], mask: mx.array, queries: mx.array, keys: mx.array, values: mx.array
    ) -> mx.array:
        head_dim = queries.shape[3]
        key_heads = keys.shape[1]
        queries, keys, values = (self._pad_to_groups(x) for x in (queries * head_dim**-0.5, keys, values))
        new = [*mx.quantize(keys, GROUP_SIZE, BITS), *mx.quantize(values, GROUP_SIZE, BITS)]
        # The new axis broadcasts over the query heads that share a key head.
        packed = [part[:, :, None] for part in self._append(next(layers), new)]
        scores = (
            _quantised_matmul(mx.unflatten(queries, 1, (key_heads, -1)), packed[:3], transpose=True) + mask[:, None]
        )
        output = _quantised_matmul(mx.softmax(scores, -1, precise=True), packed[3:], transpose=False)
        return output.flatten(1, 2)[..., :head_dim]

    def _pad_to_groups(self, x: mx.array) -> mx.array:
        x, missing = x.astype(self._dtype), -x.shape[3] % GROUP_SIZE
        return mx.pad(x, [(0, 0), (0, 0), (0, 0), (0, missing)]) if missing else x


def _quantised_matmul(x: mx.array, packed: Buffers, transpose: bool) -> mx.array:
    integers, scales, offsets = packed
    return mx.quantized_matmul(x, integers, scales, offsets, transpose, GROUP_SIZE, BITS)

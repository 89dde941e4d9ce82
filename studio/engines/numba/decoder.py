"""This module runs a decoder's Numba port, with its KV cache in float16 arrays."""

import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numba
import numpy as np
import torch
from torch import Tensor

from studio.engines.base import DecoderSpec
from studio.engines.context import Decoder
from studio.engines.numba.weights import map_weights
from studio.nn.numba_attention import STEP_BLOCK, append_and_attend


class NumbaKVCache:
    """Runs a decoder's Numba port, and keeps its keys and values as `numba_attention.py` lays them out."""

    def __init__(self, port: Callable[..., np.ndarray], spec: DecoderSpec) -> None:
        self._port = port
        self._spec = spec
        self._arrays = list[np.ndarray]()  # each layer's keys, and then its values
        self._length = 0

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *_memory: Tensor) -> Tensor:
        batch, steps = positions.shape
        # The kernels check no bounds.
        if mask.shape != (batch, 1, steps, self._length + steps) or x.shape != (batch, steps, self._spec.width):
            raise RuntimeError(f"a mask of {list(mask.shape)} met {self._length} cached steps and {list(x.shape)}")
        self._make_room(batch, self._length + steps)
        arrays = iter(self._arrays)
        scores = mask[:, 0].contiguous().numpy()
        heads = batch, steps, -1, self._spec.head_dim

        def attend(queries: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
            split = queries.reshape(heads), keys.reshape(heads), values.reshape(heads)
            return append_and_attend(*split, next(arrays), next(arrays), scores).reshape(queries.shape)

        # Numba's default counts hyperthreads, and its setting is per thread.
        numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
        output = self._port(x.float().flatten(0, 1).contiguous().numpy(), positions.numpy(), attend)
        self._length += steps
        return torch.from_numpy(output)

    def copy_rows(self, rows: Sequence[int], start: int, end: int) -> Self:
        other = type(self)(self._port, self._spec)
        other._length = end - start
        other._arrays = [_with_room(array[list(rows), :, :, start:end], end - start) for array in self._arrays]
        return other

    def _make_room(self, batch: int, length: int) -> None:
        """Grow the arrays by as little as will do, since a step is quickest when it reads them without gaps."""
        if not self._arrays:
            empty = np.empty((batch, self._spec.key_heads, self._spec.head_dim, 0), np.uint16)
            self._arrays = [empty] * 2 * self._spec.layers
        if self._arrays[0].shape[3] < length:
            for index, array in enumerate(self._arrays):
                self._arrays[index] = _with_room(array, length)


def load_decoder(spec: DecoderSpec, folder: Path) -> Decoder:
    """Build a decoder's Numba port on the weights that were written to a folder."""
    assert spec.numba_port
    port = pkgutil.resolve_name(spec.numba_port.network)(map_weights(folder), spec.numba_port.config)
    return Decoder(lambda capacity: NumbaKVCache(port, spec), spec.window)


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    grown = np.zeros((*array.shape[:3], -(-length // STEP_BLOCK) * STEP_BLOCK), np.uint16)
    grown[..., : array.shape[3]] = array
    return grown

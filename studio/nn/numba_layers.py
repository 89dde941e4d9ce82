"""These are the layers from which a decoder's Numba port is built. They take and return float32 NumPy arrays.

A port keeps its batch and its steps on one axis, as [B * T, width], and its heads side by side.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numba import float32

from studio.nn.numba_matmul import ROWS, VECTOR, multiply

FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}  # see `numba_matmul.py`
Layer = Callable[[np.ndarray], np.ndarray]
Attend = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # queries, keys and values, once for each layer


@dataclass(frozen=True)
class Weights:
    """A module's packed tensors, from which a port builds its layers. `weights / "name"` selects a child module."""

    tensors: Mapping[str, np.ndarray]
    prefix: str = ""

    def __truediv__(self, child: str | int) -> Self:
        return replace(self, prefix=f"{self.prefix}{child}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self.tensors[self.prefix + name]

    def linear(self, name: str) -> Layer:
        panels, scales = self[f"{name}.panels"], self[f"{name}.scales"]
        bias = self.tensors.get(f"{self.prefix}{name}.bias", np.zeros_like(scales))
        return lambda x: multiply(x, panels, scales, bias)

    def rms_norm(self, name: str, epsilon: float) -> Layer:
        """Return a norm of each run of channels that is as long as its weight, such as a head."""
        weight = self[f"{name}.weight"]
        bias = np.zeros_like(weight)
        return lambda x: _normalise(x, weight, bias, epsilon, False)

    def layer_norm(self, name: str, epsilon: float = 1e-5) -> Layer:
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        return lambda x: _normalise(x, weight, bias, epsilon, True)


def split_in_three(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    width = x.shape[1] // 3
    return x[:, :width], x[:, width:-width], x[:, -width:]


def silu(x: np.ndarray) -> np.ndarray:
    return F.silu(torch.from_numpy(x)).numpy()


def gelu(x: np.ndarray) -> np.ndarray:
    return F.gelu(torch.from_numpy(x)).numpy()


def rotary_embedding(positions: np.ndarray, head_dim: int, base: float, neighbours: bool = False) -> Layer:
    """Return the rotation for positions [B, T]. Channel i pairs with i + D / 2, or with its neighbour."""
    exponents = np.arange(0, head_dim, 2, dtype=np.float32) / head_dim
    angles = positions.reshape(-1, 1).astype(np.float32) * (1 / base**exponents)
    cos, sin = np.cos(angles), np.sin(angles)
    return lambda x: _rotate(x, cos, sin, neighbours)


@numba.njit((ROWS, VECTOR, VECTOR, float32, numba.boolean), cache=True, fastmath=FAST_MATH, error_model="numpy")
def _normalise(x: Any, weight: Any, bias: Any, epsilon: Any, subtracts_mean: bool) -> Any:
    width = len(weight)
    runs = x.reshape(-1, width)
    out = np.empty(runs.shape, np.float32)
    for run in range(len(runs)):
        total = squares = float32(0)
        for channel in range(width if subtracts_mean else 0):
            total += runs[run, channel]
        mean = total / float32(width)
        for channel in range(width):
            squares += (runs[run, channel] - mean) ** 2
        deviation = np.sqrt(squares / float32(width) + epsilon)
        for channel in range(width):
            out[run, channel] = (runs[run, channel] - mean) / deviation * weight[channel] + bias[channel]
    return out.reshape(x.shape)


@numba.njit((float32[:, :], ROWS, ROWS, numba.boolean), cache=True)
def _rotate(x: Any, cos: Any, sin: Any, neighbours: bool) -> Any:
    pairs = cos.shape[1]
    stride, gap = (2, 1) if neighbours else (1, pairs)
    out = np.empty(x.shape, np.float32)
    for row in range(len(x)):
        for head_start in range(0, x.shape[1], 2 * pairs):
            for pair in range(pairs):
                first = head_start + stride * pair
                real, imaginary = x[row, first], x[row, first + gap]
                out[row, first] = real * cos[row, pair] - imaginary * sin[row, pair]
                out[row, first + gap] = imaginary * cos[row, pair] + real * sin[row, pair]
    return out

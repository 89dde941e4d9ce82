"""This module holds the layers that MLX ports are made of.

A port reads its tensors under the names that its torch module gives them. As in torch, only matrices take a lower
precision: norms, embedding tables and the residual stream stay in float32.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import mlx.core as mx

Attend = Callable[[mx.array, mx.array, mx.array], mx.array]  # as in `attention.py`
Layer = Callable[[mx.array], mx.array]


class Linear:
    """A linear layer for MLX, whose weights are floats or group-quantised integers. It can carry a LoRA."""

    def __init__(self, weights: "Weights") -> None:
        self._weight = weights["weight"]
        self._bias = weights.get("bias")
        self._bits = weights.bits
        self._scales = weights.get("scales")
        self._offsets = weights.get("offsets")
        self.dtype = (self._weight if self._scales is None else self._scales).dtype
        self.low_rank: tuple[mx.array, mx.array] | None = None  # a LoRA's A and B, which are never merged

    def __call__(self, x: mx.array) -> mx.array:
        x = x.astype(self.dtype)
        if self._scales is None:
            y = x @ self._weight.T
        else:
            group = x.shape[-1] // self._scales.shape[-1]
            y = mx.quantized_matmul(x, self._weight, self._scales, self._offsets, group_size=group, bits=self._bits)
        if self._bias is not None:
            y = y + self._bias
        if self.low_rank is not None:
            down, up = self.low_rank
            y = y + x @ down.T @ up.T
        return y


@dataclass(frozen=True)
class Weights:
    """A module's tensors, from which a port builds its layers. `weights / "name"` selects a child module."""

    tensors: dict[str, mx.array]
    bits: int | None = None
    path: str = ""
    linears: dict[str, Linear] = field(default_factory=dict)  # every layer built so far, by path, for LoRAs

    def __truediv__(self, child: str | int) -> Self:
        return replace(self, path=self._full_name(child))

    def __getitem__(self, name: str) -> mx.array:
        return self.tensors[self._full_name(name)]

    def get(self, name: str) -> mx.array | None:
        return self.tensors.get(self._full_name(name))

    def linear(self, name: str) -> Linear:
        return self.linears.setdefault(self._full_name(name), Linear(self / name))

    def rms_norm(self, name: str, epsilon: float) -> Layer:
        weight = self[f"{name}.weight"]
        return lambda x: mx.fast.rms_norm(x.astype(mx.float32), weight, epsilon)

    def layer_norm(self, name: str, epsilon: float = 1e-5) -> Layer:
        weight = self[f"{name}.weight"]
        bias = self[f"{name}.bias"]
        return lambda x: mx.fast.layer_norm(x, weight, bias, epsilon)

    def _full_name(self, child: str | int) -> str:
        return f"{self.path}.{child}".removeprefix(".")


class Rotary:
    """The rotary embedding for MLX. Channel i pairs with channel i + D / 2, or with its neighbour."""

    def __init__(self, head_dim: int, base: float, neighbours: bool = False) -> None:
        self._periods = base ** (mx.arange(0, head_dim, 2) / head_dim)
        self._neighbours = neighbours

    def __call__(self, x: mx.array, positions: mx.array) -> mx.array:
        """Rotate x [B, heads, T, D]. The kernel takes one offset for each row, so each step is passed as a row."""
        batch, heads, steps, head_dim = x.shape
        rows = x.swapaxes(1, 2).reshape(-1, heads, 1, head_dim)
        offsets = positions.flatten().astype(mx.int32)
        rotated = mx.fast.rope(
            rows, head_dim, traditional=self._neighbours, base=None, scale=1.0, offset=offsets, freqs=self._periods
        )
        return rotated.reshape(batch, steps, heads, head_dim).swapaxes(1, 2)


def attend(queries: mx.array, keys: mx.array, values: mx.array, mask: mx.array | None = None) -> mx.array:
    """Compute attention without a KV cache, at the precision of the values.

    `mask` is either true where a key is visible, or is added to the scores.
    """
    queries, keys = queries.astype(values.dtype), keys.astype(values.dtype)
    return mx.fast.scaled_dot_product_attention(queries, keys, values, scale=queries.shape[3] ** -0.5, mask=mask)


def split_heads(x: mx.array, head_dim: int) -> mx.array:
    """Reshape [B, T, heads * D] to [B, heads, T, D]."""
    return mx.unflatten(x, 2, (-1, head_dim)).swapaxes(1, 2)


def join_heads(x: mx.array) -> mx.array:
    return x.swapaxes(1, 2).flatten(2)


# The activations in `mlx.nn` are compiled, which on a CPU needs a C++ compiler.
def relu(x: mx.array) -> mx.array:
    return mx.maximum(x, 0)


def silu(x: mx.array) -> mx.array:
    return x * mx.sigmoid(x)


def gelu(x: mx.array) -> mx.array:
    return x * (1 + mx.erf(x * 0.5**0.5)) / 2

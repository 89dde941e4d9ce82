"""Attention as something a network is handed, so that the same layers run with any engine's cache, or with none."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

# Queries [B, heads, T, D], then keys and values [B, key heads, T, D], to [B, heads, T, D]. One call a layer.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
Rotation = tuple[Tensor, Tensor]  # cosines and sines, [B, 1, T, D]


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    """With no cache. `mask` is added to the scores."""
    heads = int(queries.shape[1])
    return F.scaled_dot_product_attention(queries, _repeated(keys, heads), _repeated(values, heads), mask)


def split_heads(x: Tensor, head_dim: int) -> Tensor:
    """[B, T, heads * D] to [B, heads, T, D]."""
    return x.reshape(x.shape[0], x.shape[1], int(x.shape[2]) // head_dim, head_dim).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def rotary_tables(positions: Tensor, head_dim: int, base: float) -> Rotation:
    """The rotary embedding of positions [B, T].

    Both halves are spelt out: OpenVINO fuses half-width tables into a node that gives garbage once it has been cached.
    """
    exponents = torch.arange(0, head_dim, 2, device=positions.device).float() / head_dim
    angles = positions[:, None, :, None].float() * (1 / base**exponents)
    angles = torch.cat([angles, angles], -1)
    return angles.cos(), angles.sin()


def apply_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Channel i pairs with channel i + D / 2."""
    half = int(x.shape[3]) // 2
    return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin


def _repeated(x: Tensor, heads: int) -> Tensor:
    """Each key head once for every query head that shares it. OpenVINO fuses this spelling and no other."""
    batch, own, length, head_dim = x.shape[0], int(x.shape[1]), x.shape[2], int(x.shape[3])
    if own == heads:
        return x
    return x[:, :, None].expand(batch, own, heads // own, length, head_dim).reshape(batch, heads, length, head_dim)

"""This module holds attention and rotary embeddings for torch networks.

A network is passed its attention function, so the same layers run with any engine's KV cache, or with none.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

# This maps queries [B, heads, T, D] and keys and values [B, key heads, T, D] to [B, heads, T, D]. Each layer calls it
# once.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
Rotation = tuple[Tensor, Tensor]  # cosines and sines, [B, 1, T, D]


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Compute attention without a KV cache. `mask` is added to the scores."""
    heads = int(queries.shape[1])
    return F.scaled_dot_product_attention(queries, _repeat_heads(keys, heads), _repeat_heads(values, heads), mask)


def split_heads(x: Tensor, head_dim: int) -> Tensor:
    """Reshape [B, T, heads * D] to [B, heads, T, D]."""
    return x.reshape(x.shape[0], x.shape[1], int(x.shape[2]) // head_dim, head_dim).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def rotary_tables(positions: Tensor, head_dim: int, base: float) -> Rotation:
    """Return the cosines and sines of the rotary embedding for positions [B, T].

    The tables have the full width, because OpenVINO fuses half-width tables into a node that gives garbage once it has
    been cached.
    """
    exponents = torch.arange(0, head_dim, 2, device=positions.device).float() / head_dim
    angles = positions[:, None, :, None].float() * (1 / base**exponents)
    angles = torch.cat([angles, angles], -1)
    return angles.cos(), angles.sin()


def apply_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Apply the rotary embedding, in which channel i pairs with channel i + D / 2."""
    half = int(x.shape[3]) // 2
    return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin


def _repeat_heads(x: Tensor, heads: int) -> Tensor:
    """Repeat each key head for every query head that shares it. OpenVINO fuses only this exact formulation."""
    batch = x.shape[0]
    length = x.shape[2]
    key_heads = int(x.shape[1])
    head_dim = int(x.shape[3])
    if key_heads == heads:
        return x
    repeated = x[:, :, None].expand(batch, key_heads, heads // key_heads, length, head_dim)
    return repeated.reshape(batch, heads, length, head_dim)

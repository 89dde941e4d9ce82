"""This module implements Qwen3's transformer layers under their published tensor names, for any engine's KV cache."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.nn import attention
from studio.nn.attention import Attend, Rotation, apply_rotary, join_heads, split_heads


@dataclass(frozen=True)
class Qwen3Config:
    """The sizes and constants of a Qwen3 network."""

    layers: int
    width: int
    mlp_width: int
    heads: int
    key_heads: int
    head_dim: int
    epsilon: float
    rotary_base: float

    @classmethod
    def read(cls, config: Mapping[str, Any]) -> Self:
        """Read the sizes from a config as transformers 4 or 5 saves it."""
        return cls(
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            mlp_width=config["intermediate_size"],
            heads=config["num_attention_heads"],
            key_heads=config["num_key_value_heads"],
            head_dim=config["head_dim"],
            epsilon=config["rms_norm_eps"],
            rotary_base=float((config.get("rope_parameters") or {}).get("rope_theta") or config["rope_theta"]),
        )


class RmsNorm(nn.Module):
    """Root-mean-square normalisation with a learned scale, which PyTorch computes in float32 at any precision."""

    def __init__(self, width: int, epsilon: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.epsilon = epsilon

    def forward(self, x: Tensor) -> Tensor:
        x = x.float()
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.epsilon))


class Attention(nn.Module):
    """Qwen3's grouped-query attention, with normalised queries and keys and rotary positions."""

    def __init__(self, config: Qwen3Config) -> None:
        super().__init__()
        self.head_dim = config.head_dim
        self.q_proj = nn.Linear(config.width, config.heads * config.head_dim, bias=False)
        self.k_proj = nn.Linear(config.width, config.key_heads * config.head_dim, bias=False)
        self.v_proj = nn.Linear(config.width, config.key_heads * config.head_dim, bias=False)
        self.o_proj = nn.Linear(config.heads * config.head_dim, config.width, bias=False)
        self.q_norm = RmsNorm(config.head_dim, config.epsilon)
        self.k_norm = RmsNorm(config.head_dim, config.epsilon)

    def forward(self, x: Tensor, rotation: Rotation, attend: Attend, wanted: Tensor | None) -> Tensor:
        cos, sin = rotation
        queries = self.q_norm(split_heads(self.q_proj(_select_steps(x, wanted)), self.head_dim))
        keys = self.k_norm(split_heads(self.k_proj(x), self.head_dim))
        queries, keys = (
            apply_rotary(queries, _select_steps(cos, wanted), _select_steps(sin, wanted)),
            apply_rotary(keys, cos, sin),
        )
        return self.o_proj(join_heads(attend(queries, keys, split_heads(self.v_proj(x), self.head_dim))))


class Mlp(nn.Module):
    """Qwen3's gated feed-forward block (SwiGLU)."""

    def __init__(self, config: Qwen3Config) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(config.width, config.mlp_width, bias=False)
        self.up_proj = nn.Linear(config.width, config.mlp_width, bias=False)
        self.down_proj = nn.Linear(config.mlp_width, config.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Layer(nn.Module):
    """One Qwen3 transformer layer: attention and an MLP, each with a norm and a residual."""

    def __init__(self, config: Qwen3Config) -> None:
        super().__init__()
        self.input_layernorm = RmsNorm(config.width, config.epsilon)
        self.self_attn = Attention(config)
        self.post_attention_layernorm = RmsNorm(config.width, config.epsilon)
        self.mlp = Mlp(config)

    def forward(self, x: Tensor, rotation: Rotation, attend: Attend, wanted: Tensor | None = None) -> Tensor:
        x = _select_steps(x, wanted) + self.self_attn(self.input_layernorm(x), rotation, attend, wanted)
        return x + self.mlp(self.post_attention_layernorm(x))


class Qwen3(nn.Module):
    """Qwen3's stack of layers, from embeddings [B, T, width] and positions [B, T] to normalised hidden states."""

    def __init__(self, config: Qwen3Config) -> None:
        super().__init__()
        self.rotation = partial(attention.rotary_tables, head_dim=config.head_dim, base=config.rotary_base)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.norm = RmsNorm(config.width, config.epsilon)

    def forward(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        """Run as a decoder, with the KV cache and the mask held by `attend`."""
        rotation = self.rotation(positions)
        for layer in self.layers:
            x = layer(x, rotation, attend)
        return self.norm(x)

    def run_bidirectional(self, x: Tensor, positions: Tensor, wanted: Tensor, mask: Tensor | None = None) -> Tensor:
        """Run without a cache or a causal mask, and return only the `wanted` indices along T.

        The last layer computes only those. `mask` [B, 1, T, T] is added to the scores, to separate sequences that are
        packed into one row.
        """
        rotation = self.rotation(positions)
        *earlier, last = self.layers
        for layer in earlier:
            x = layer(x, rotation, partial(attention.attend, mask=mask))
        last_mask = None if mask is None else _select_steps(mask, wanted)
        return self.norm(last(x, rotation, partial(attention.attend, mask=last_mask), wanted))


def _select_steps(x: Tensor, wanted: Tensor | None) -> Tensor:
    return x if wanted is None else x.index_select(x.ndim - 2, wanted)

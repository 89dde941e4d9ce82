"""This module is the MLX port of `qwen3.py`."""

from functools import partial

import mlx.core as mx

from studio.nn import mlx_layers
from studio.nn.mlx_layers import Attend, Rotary, Weights, join_heads, silu, split_heads
from studio.nn.qwen3 import Qwen3Config


class Attention:
    """Qwen3's grouped-query attention for MLX, with normalised queries and keys."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (weights.linear(f"{name}_proj") for name in "qkvo")
        self.q_norm, self.k_norm = (weights.rms_norm(f"{name}_norm", config.epsilon) for name in "qk")
        self.head_dim = config.head_dim
        self.rotary = Rotary(config.head_dim, config.rotary_base)

    def __call__(self, x: mx.array, positions: mx.array, attend: Attend, wanted: mx.array | None) -> mx.array:
        queries = self.q_norm(split_heads(self.q_proj(_select_steps(x, wanted)), self.head_dim))
        keys = self.k_norm(split_heads(self.k_proj(x), self.head_dim))
        queries, keys = self.rotary(queries, _select_steps(positions, wanted)), self.rotary(keys, positions)
        return self.o_proj(join_heads(attend(queries, keys, split_heads(self.v_proj(x), self.head_dim))))


class Layer:
    """One Qwen3 transformer layer for MLX: attention and a gated MLP, each with a norm and a residual."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.attention = Attention(weights / "self_attn", config)
        self.attention_norm = weights.rms_norm("input_layernorm", config.epsilon)
        self.mlp_norm = weights.rms_norm("post_attention_layernorm", config.epsilon)
        self.gate, self.up, self.down = (weights.linear(f"mlp.{name}_proj") for name in ("gate", "up", "down"))

    def __call__(self, x: mx.array, positions: mx.array, attend: Attend, wanted: mx.array | None = None) -> mx.array:
        x = _select_steps(x, wanted) + self.attention(self.attention_norm(x), positions, attend, wanted)
        normed = self.mlp_norm(x)
        return x + self.down(silu(self.gate(normed)) * self.up(normed))


class Qwen3:
    """Qwen3's stack of layers for MLX, from embeddings [B, T, width] to normalised hidden states."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.layers = [Layer(weights / "layers" / index, config) for index in range(config.layers)]
        self.norm = weights.rms_norm("norm", config.epsilon)

    def __call__(self, x: mx.array, positions: mx.array, attend: Attend) -> mx.array:
        for layer in self.layers:
            x = layer(x, positions, attend)
        return self.norm(x)

    def run_bidirectional(self, x: mx.array, positions: mx.array, wanted: mx.array, sees: mx.array) -> mx.array:
        """Run without a cache, and return the `wanted` steps. `sees` [T, T] is true where one step sees another."""
        *earlier, last = self.layers
        for layer in earlier:
            x = layer(x, positions, partial(mlx_layers.attend, mask=sees))
        return self.norm(last(x, positions, partial(mlx_layers.attend, mask=sees[wanted]), wanted))


def _select_steps(x: mx.array, wanted: mx.array | None) -> mx.array:
    return x if wanted is None else x[:, wanted]

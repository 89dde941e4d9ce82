"""This module is the Numba port of `qwen3.py`, as a decoder."""

import numpy as np

from studio.nn.numba_layers import Attend, Layer, Weights, rotary_embedding, silu
from studio.nn.qwen3 import Qwen3Config


class Qwen3Layer:
    """One Qwen3 transformer layer for Numba: attention and a gated MLP, each with a norm and a residual."""

    def __init__(self, weights: Weights, epsilon: float) -> None:
        attention = weights / "self_attn"
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (attention.linear(f"{name}_proj") for name in "qkvo")
        self.q_norm, self.k_norm = (attention.rms_norm(f"{name}_norm", epsilon) for name in "qk")
        self.attention_norm = weights.rms_norm("input_layernorm", epsilon)
        self.mlp_norm = weights.rms_norm("post_attention_layernorm", epsilon)
        self.gate, self.up, self.down = (weights.linear(f"mlp.{name}_proj") for name in ("gate", "up", "down"))

    def __call__(self, x: np.ndarray, rotate: Layer, attend: Attend) -> np.ndarray:
        normed = self.attention_norm(x)
        queries, keys = rotate(self.q_norm(self.q_proj(normed))), rotate(self.k_norm(self.k_proj(normed)))
        x = x + self.o_proj(attend(queries, keys, self.v_proj(normed)))
        normed = self.mlp_norm(x)
        return x + self.down(silu(self.gate(normed)) * self.up(normed))


class Qwen3:
    """Qwen3's stack of layers for Numba, from embeddings [B * T, width] to normalised hidden states [B, T, width]."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.config = config
        self.layers = [Qwen3Layer(weights / "layers" / index, config.epsilon) for index in range(config.layers)]
        self.norm = weights.rms_norm("norm", config.epsilon)

    def __call__(self, x: np.ndarray, positions: np.ndarray, attend: Attend) -> np.ndarray:
        rotate = rotary_embedding(positions, self.config.head_dim, self.config.rotary_base)
        for layer in self.layers:
            x = layer(x, rotate, attend)
        return self.norm(x).reshape(*positions.shape, -1)

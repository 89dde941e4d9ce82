"""This module holds the MLX ports of `Dit` and `Memory` in `dit.py`."""

from typing import Any

import mlx.core as mx

from studio.families.ace_step_15.config import ALIGNMENT_HEADS, StackConfig
from studio.nn.mlx_layers import Attend, Weights, attend, join_heads, silu, split_heads
from studio.nn.mlx_qwen3 import Attention
from studio.nn.qwen3 import Qwen3Config


class SlidingWindow:
    """Attention within a sliding window. Each tile of queries is one row of a batch, with three tiles of keys."""

    def __init__(self, length: int, window: int) -> None:
        starts = mx.arange(0, length, window)[:, None]
        key_steps = starts + mx.arange(-window, 2 * window)
        self._query_rows = mx.minimum(starts + mx.arange(window), length - 1)
        self._key_rows = mx.clip(key_steps, 0, length - 1)
        is_near = mx.abs(self._query_rows[:, :, None] - key_steps[:, None]) <= window
        self._mask = mx.logical_and(is_near, mx.equal(self._key_rows, key_steps)[:, None])[:, None]

    def __call__(self, queries: mx.array, keys: mx.array, values: mx.array) -> mx.array:
        def gather(x: mx.array, rows: mx.array) -> mx.array:
            return mx.take(x[0], rows, axis=1).swapaxes(0, 1)

        tiles = attend(
            gather(queries, self._query_rows), gather(keys, self._key_rows), gather(values, self._key_rows), self._mask
        )
        return tiles.swapaxes(0, 1).flatten(1, 2)[None, :, : queries.shape[2]]


class CrossAttention:
    """The half of one block's cross-attention that runs at every step."""

    def __init__(self, weights: Weights, sizes: Qwen3Config) -> None:
        self.head_dim = sizes.head_dim
        self.q_proj = weights.linear("q_proj")
        self.o_proj = weights.linear("o_proj")
        self.q_norm = weights.rms_norm("q_norm", sizes.epsilon)

    def __call__(self, x: mx.array, keys: mx.array, values: mx.array) -> tuple[mx.array, mx.array]:
        queries = self.q_norm(split_heads(self.q_proj(x), self.head_dim))
        return self.o_proj(join_heads(attend(queries, keys, values.astype(self.o_proj.dtype)))), queries


class Block:
    """One DiT block: self-attention and an MLP, which the time modulates, with cross-attention between them."""

    def __init__(self, weights: Weights, sizes: Qwen3Config) -> None:
        self.table = weights["scale_shift_table"]
        self.self_attn_norm = weights.rms_norm("self_attn_norm", sizes.epsilon)
        self.self_attn = Attention(weights / "self_attn", sizes)
        self.cross_attn_norm = weights.rms_norm("cross_attn_norm", sizes.epsilon)
        self.cross_attn = CrossAttention(weights / "cross_attn", sizes)
        self.mlp_norm = weights.rms_norm("mlp_norm", sizes.epsilon)
        self.gate, self.up, self.down = (weights.linear(f"mlp.{name}_proj") for name in ("gate", "up", "down"))

    def __call__(
        self, x: mx.array, modulation: mx.array, positions: mx.array, attend: Attend, *memory: mx.array
    ) -> tuple[mx.array, mx.array]:
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = mx.split(self.table + modulation, 6, 1)
        x = x + gate * self.self_attn(self.self_attn_norm(x) * (1 + scale) + shift, positions, attend, None)
        attended, queries = self.cross_attn(self.cross_attn_norm(x), *memory)
        x = x + attended
        normed = self.mlp_norm(x) * (1 + mlp_scale) + mlp_shift
        return x + mlp_gate * self.down(silu(self.gate(normed)) * self.up(normed)), queries


class Dit:
    """The DiT predicts the velocity of noisy latents. It takes the same inputs as its torch module."""

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        self.stack = StackConfig.read(config)
        sizes = self.stack.sizes
        self.patch = config["patch_size"]
        self.proj_in = weights.linear("proj_in.1")
        self.blocks = [Block(weights / "layers" / index, sizes) for index in range(sizes.layers)]
        self.norm_out = weights.rms_norm("norm_out", sizes.epsilon)
        self.table = weights["scale_shift_table"]
        self.out_weight = weights["proj_out.1.weight"]
        self.out_bias = weights["proj_out.1.bias"]

    def __call__(
        self, frames: mx.array, time: mx.array, modulation: mx.array, *memory: mx.array
    ) -> tuple[mx.array, mx.array]:
        patches = mx.unflatten(frames, 1, (-1, self.patch)).swapaxes(2, 3).flatten(2)
        x = self.proj_in(patches).astype(mx.float32)
        positions = mx.arange(x.shape[1])[None]
        window = SlidingWindow(x.shape[1], self.stack.window)
        alignment = []
        for index, (block, is_sliding) in enumerate(zip(self.blocks, self.stack.sliding, strict=True)):
            attention = window if is_sliding else attend
            x, queries = block(x, modulation, positions, attention, *memory[2 * index : 2 * index + 2])
            alignment += [queries[:, head] for head in ALIGNMENT_HEADS.get(index, ())]
        shift, scale = mx.split(self.table + time, 2, 1)
        patches = (self.norm_out(x) * (1 + scale) + shift) @ self.out_weight
        velocity = mx.unflatten(patches, 2, (-1, self.patch)).swapaxes(2, 3).flatten(1, 2) + self.out_bias
        return velocity, mx.concatenate(alignment)


class Memory:
    """This network maps a context to every block's cross-attention keys and values, in turn."""

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        sizes = StackConfig.read(config).sizes
        self.head_dim = sizes.head_dim
        self.condition_embedder = weights.linear("condition_embedder")
        blocks = (weights / "layers" / index / "cross_attn" for index in range(sizes.layers))
        self.blocks = [
            (block.linear("k_proj"), block.rms_norm("k_norm", sizes.epsilon), block.linear("v_proj"))
            for block in blocks
        ]

    def __call__(self, context: mx.array) -> tuple[mx.array, ...]:
        context = self.condition_embedder(context)
        memory = []
        for k_proj, k_norm, v_proj in self.blocks:
            memory += [k_norm(split_heads(k_proj(context), self.head_dim)), split_heads(v_proj(context), self.head_dim)]
        return tuple(memory)

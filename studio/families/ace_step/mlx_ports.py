"""The MLX ports of `Dit` and `Memory` in `dit.py`."""

from typing import Any

import mlx.core as mx

from studio.families.ace_step.dit import DAMPED_BLOCKS, EPS, PATCH_GROUPS
from studio.nn.mlx_layers import Weights, attend, join_heads, relu, silu, split_heads


class Rotation:
    """The angles are laid out in halves but partners are neighbours, which `mx.fast.rope` cannot do."""

    def __init__(self, config: dict[str, Any], length: int) -> None:
        self.head_dim = head_dim = config["attention_head_dim"]
        rates = 1 / config["rope_theta"] ** (mx.arange(0, head_dim, 2) / head_dim)
        angles = mx.arange(length)[:, None] * mx.concatenate([rates, rates])
        self.cos, self.sin = mx.cos(angles), mx.sin(angles) * mx.array([-1.0, 1.0] * (head_dim // 2))

    def turned(self, x: mx.array) -> mx.array:
        """[B, T, width] to [B, heads, T, head width], in float32."""
        x = split_heads(x, self.head_dim)
        return x * self.cos + mx.unflatten(x, 3, (-1, 2))[..., ::-1].flatten(3) * self.sin


def modulated(x: mx.array, shift: mx.array, scale: mx.array) -> mx.array:
    return mx.fast.rms_norm(x, None, EPS) * (1 + scale) + shift


class LinearAttention:
    def __init__(self, weights: Weights) -> None:
        self.to_q, self.to_k, self.to_v, self.to_out = map(weights.linear, ("to_q", "to_k", "to_v", "to_out.0"))

    def __call__(self, x: mx.array, rotation: Rotation) -> mx.array:
        q, k = (relu(rotation.turned(project(x))) for project in (self.to_q, self.to_k))
        v = split_heads(self.to_v(x), rotation.head_dim).astype(mx.float32)  # sums over every frame overflow float16
        totals = q @ k.sum(2)[..., None] + 1e-15
        return self.to_out(join_heads(q @ (k.swapaxes(2, 3) @ v) / totals))


class CrossAttention:
    def __init__(self, weights: Weights) -> None:
        self.to_q, self.to_out = weights.linear("to_q"), weights.linear("to_out.0")

    def __call__(
        self, x: mx.array, rotation: Rotation, damping: mx.array, keys: mx.array, values: mx.array
    ) -> mx.array:
        queries = rotation.turned(self.to_q(x)) * damping
        return self.to_out(join_heads(attend(queries, keys, values.astype(self.to_out.dtype))))


class GatedFeedForward:
    def __init__(self, weights: Weights) -> None:
        self.widen, self.narrow = weights.linear("inverted_conv.conv"), weights.linear("point_conv.conv")
        self.taps = weights["depth_conv.conv.weight"].T.astype(self.widen.dtype)
        self.bias = weights["depth_conv.conv.bias"].astype(self.widen.dtype)

    def __call__(self, x: mx.array) -> mx.array:
        padded, (before, here, after) = mx.pad(silu(self.widen(x)), [(0, 0), (1, 1), (0, 0)]), self.taps
        mixed = padded[:, :-2] * before + padded[:, 1:-1] * here + padded[:, 2:] * after + self.bias
        value, gate = mx.split(mixed, 2, -1)
        return self.narrow(value * silu(gate))


class Block:
    def __init__(self, weights: Weights) -> None:
        self.table, self.ff = weights["scale_shift_table"], GatedFeedForward(weights / "ff")
        self.attn, self.cross_attn = LinearAttention(weights / "attn"), CrossAttention(weights / "cross_attn")

    def __call__(
        self, x: mx.array, modulation: mx.array, rotation: Rotation, damping: mx.array, *memory: mx.array
    ) -> mx.array:
        shift, scale, gate, ff_shift, ff_scale, ff_gate = mx.split(self.table + modulation, 6, 1)
        x = x + gate * self.attn(modulated(x, shift, scale), rotation)
        x = x + self.cross_attn(x, rotation, damping, *memory)
        return x + ff_gate * self.ff(modulated(x, ff_shift, ff_scale))


class Patches:
    def __init__(self, weights: Weights) -> None:
        self.embed, self.project = weights.linear("0"), weights.linear("2")
        self.gain, self.bias = weights["1.weight"], weights["1.bias"]

    def __call__(self, latents: mx.array) -> mx.array:
        columns = self.embed(latents.flatten(1, 2).swapaxes(1, 2)).astype(mx.float32)
        groups = mx.unflatten(columns, 2, (PATCH_GROUPS, -1))  # each is normed over its channels and every frame
        mean, variance = groups.mean((1, 3), keepdims=True), groups.var((1, 3), keepdims=True)
        normed = ((groups - mean) * mx.rsqrt(variance + EPS)).flatten(2)
        return self.project(normed * self.gain + self.bias).astype(mx.float32)


class Dit:
    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        self.config, self.patches = config, Patches(weights / "proj_in.early_conv_layers")
        self.blocks = [Block(weights / "transformer_blocks" / index) for index in range(config["num_layers"])]
        self.table, self.final = weights["final_layer.scale_shift_table"], weights.linear("final_layer.linear")

    def __call__(
        self, latents: mx.array, time: mx.array, modulation: mx.array, damping: mx.array, *memory: mx.array
    ) -> mx.array:
        x, rotation = self.patches(latents), Rotation(self.config, latents.shape[3])
        for index, block in enumerate(self.blocks):
            factor = damping[:, None, None, None] if index in DAMPED_BLOCKS else mx.array(1.0)
            x = block(x, modulation, rotation, factor, *memory[2 * index : 2 * index + 2])
        columns = self.final(modulated(x, *mx.split(self.table + time[:, None], 2, 1)))
        return mx.unflatten(columns, 2, (-1, self.config["out_channels"])).transpose(0, 3, 2, 1)


class Memory:
    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        blocks = (weights / "transformer_blocks" / index / "cross_attn" for index in range(config["num_layers"]))
        self.config, self.blocks = config, [(block.linear("to_k"), block.linear("to_v")) for block in blocks]

    def __call__(self, context: mx.array) -> tuple[mx.array, ...]:
        rotation, memory = Rotation(self.config, context.shape[1]), []
        for to_k, to_v in self.blocks:
            memory += [rotation.turned(to_k(context)), split_heads(to_v(context), rotation.head_dim)]
        return tuple(memory)

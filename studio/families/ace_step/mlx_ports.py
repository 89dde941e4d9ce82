"""The MLX ports of `Dit` and `CrossAttentionMemory` in `dit.py`."""

from typing import Any

import mlx.core as mx

from studio.families.ace_step.dit import DAMPED_BLOCKS, EPS, PATCH_GROUPS
from studio.nn.mlx_layers import Weights, attend, join_heads, relu, silu, split_heads


class RotaryEmbedding:
    """The DiT's rotary position embedding for one sequence length.

    Its angles are laid out in halves but it rotates neighbouring channels, which `mx.fast.rope` cannot do.
    """

    def __init__(self, config: dict[str, Any], length: int) -> None:
        self.head_dim = head_dim = config["attention_head_dim"]
        rates = 1 / config["rope_theta"] ** (mx.arange(0, head_dim, 2) / head_dim)
        angles = mx.arange(length)[:, None] * mx.concatenate([rates, rates])
        self.cos = mx.cos(angles)
        self.sin = mx.sin(angles) * mx.array([-1.0, 1.0] * (head_dim // 2))

    def rotate(self, x: mx.array) -> mx.array:
        """Split [B, T, width] into [B, heads, T, head width] and rotate it, in float32."""
        x = split_heads(x, self.head_dim)
        return x * self.cos + mx.unflatten(x, 3, (-1, 2))[..., ::-1].flatten(3) * self.sin


def modulate(x: mx.array, shift: mx.array, scale: mx.array) -> mx.array:
    return mx.fast.rms_norm(x, None, EPS) * (1 + scale) + shift


class LinearAttention:
    """The MLX port of the DiT's linear self-attention."""

    def __init__(self, weights: Weights) -> None:
        self.to_q, self.to_k, self.to_v, self.to_out = map(weights.linear, ("to_q", "to_k", "to_v", "to_out.0"))

    def __call__(self, x: mx.array, rotation: RotaryEmbedding) -> mx.array:
        q, k = (relu(rotation.rotate(project(x))) for project in (self.to_q, self.to_k))
        v = split_heads(self.to_v(x), rotation.head_dim).astype(mx.float32)  # sums over every frame overflow float16
        totals = q @ k.sum(2)[..., None] + 1e-15
        return self.to_out(join_heads(q @ (k.swapaxes(2, 3) @ v) / totals))


class CrossAttention:
    """The MLX port of the DiT's attention to the tags and lyrics."""

    def __init__(self, weights: Weights) -> None:
        self.to_q = weights.linear("to_q")
        self.to_out = weights.linear("to_out.0")

    def __call__(
        self, x: mx.array, rotation: RotaryEmbedding, damping: mx.array, keys: mx.array, values: mx.array
    ) -> mx.array:
        queries = rotation.rotate(self.to_q(x)) * damping
        return self.to_out(join_heads(attend(queries, keys, values.astype(self.to_out.dtype))))


class GatedFeedForward:
    """The MLX port of the DiT's gated, convolutional feed-forward layer."""

    def __init__(self, weights: Weights) -> None:
        self.widen = weights.linear("inverted_conv.conv")
        self.narrow = weights.linear("point_conv.conv")
        self.taps = weights["depth_conv.conv.weight"].T.astype(self.widen.dtype)
        self.bias = weights["depth_conv.conv.bias"].astype(self.widen.dtype)

    def __call__(self, x: mx.array) -> mx.array:
        padded = mx.pad(silu(self.widen(x)), [(0, 0), (1, 1), (0, 0)])
        (before, here, after) = self.taps
        mixed = padded[:, :-2] * before + padded[:, 1:-1] * here + padded[:, 2:] * after + self.bias
        value, gate = mx.split(mixed, 2, -1)
        return self.narrow(value * silu(gate))


class DitBlock:
    """The MLX port of one layer of the DiT."""

    def __init__(self, weights: Weights) -> None:
        self.table = weights["scale_shift_table"]
        self.ff = GatedFeedForward(weights / "ff")
        self.attn = LinearAttention(weights / "attn")
        self.cross_attn = CrossAttention(weights / "cross_attn")

    def __call__(
        self, x: mx.array, modulation: mx.array, rotation: RotaryEmbedding, damping: mx.array, *memory: mx.array
    ) -> mx.array:
        shift, scale, gate, ff_shift, ff_scale, ff_gate = mx.split(self.table + modulation, 6, 1)
        x = x + gate * self.attn(modulate(x, shift, scale), rotation)
        x = x + self.cross_attn(x, rotation, damping, *memory)
        return x + ff_gate * self.ff(modulate(x, ff_shift, ff_scale))


class PatchEmbedding:
    """The MLX port of the layer that embeds each latent frame as a token."""

    def __init__(self, weights: Weights) -> None:
        self.embed = weights.linear("0")
        self.project = weights.linear("2")
        self.gain = weights["1.weight"]
        self.bias = weights["1.bias"]

    def __call__(self, latents: mx.array) -> mx.array:
        columns = self.embed(latents.flatten(1, 2).swapaxes(1, 2)).astype(mx.float32)
        groups = mx.unflatten(columns, 2, (PATCH_GROUPS, -1))  # each is normed over its channels and every frame
        mean = groups.mean((1, 3), keepdims=True)
        variance = groups.var((1, 3), keepdims=True)
        normed = ((groups - mean) * mx.rsqrt(variance + EPS)).flatten(2)
        return self.project(normed * self.gain + self.bias).astype(mx.float32)


class Dit:
    """The MLX port of the diffusion transformer, which predicts a velocity at each sampling step."""

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        self.config = config
        self.patches = PatchEmbedding(weights / "proj_in.early_conv_layers")
        self.blocks = [DitBlock(weights / "transformer_blocks" / index) for index in range(config["num_layers"])]
        self.table = weights["final_layer.scale_shift_table"]
        self.final = weights.linear("final_layer.linear")

    def __call__(
        self, latents: mx.array, time: mx.array, modulation: mx.array, damping: mx.array, *memory: mx.array
    ) -> mx.array:
        x = self.patches(latents)
        rotation = RotaryEmbedding(self.config, latents.shape[3])
        for index, block in enumerate(self.blocks):
            factor = damping[:, None, None, None] if index in DAMPED_BLOCKS else mx.array(1.0)
            x = block(x, modulation, rotation, factor, *memory[2 * index : 2 * index + 2])
        columns = self.final(modulate(x, *mx.split(self.table + time[:, None], 2, 1)))
        return mx.unflatten(columns, 2, (-1, self.config["out_channels"])).transpose(0, 3, 2, 1)


class CrossAttentionMemory:
    """The MLX port of the network that computes every block's cross-attention keys and values."""

    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        blocks = (weights / "transformer_blocks" / index / "cross_attn" for index in range(config["num_layers"]))
        self.config = config
        self.blocks = [(block.linear("to_k"), block.linear("to_v")) for block in blocks]

    def __call__(self, context: mx.array) -> tuple[mx.array, ...]:
        rotation = RotaryEmbedding(self.config, context.shape[1])
        memory = []
        for to_k, to_v in self.blocks:
            memory += [rotation.rotate(to_k(context)), split_heads(to_v(context), rotation.head_dim)]
        return tuple(memory)

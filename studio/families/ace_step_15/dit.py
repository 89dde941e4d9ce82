"""This module holds the diffusion transformer (DiT), split by how often each part has to run.

`Timesteps` runs once for a schedule, `Memory` once for a prompt, and `Dit` at every step.
"""

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.engines.context import MASKED_SCORE
from studio.families.ace_step_15.config import ALIGNMENT_HEADS, StackConfig
from studio.nn.attention import Attend, Rotation, join_heads, rotary_tables, split_heads
from studio.nn.qwen3 import Attention, Mlp, Qwen3Config, RmsNorm

TIME_FREQUENCIES = 128
TIME_SCALE = 1000
MAX_TIME_PERIOD = 10_000
# A GPU with no fused attention kernel holds all the scores of a call at once, which is gigabytes for a long song.
MAX_GPU_QUERIES = 2048


class TimeEmbedding(nn.Module):
    """This network maps noise levels [N] to vectors [N, width] and to the blocks' modulation [N, 6 * width]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear_1 = nn.Linear(2 * TIME_FREQUENCIES, width)
        self.linear_2 = nn.Linear(width, width)
        self.time_proj = nn.Linear(width, 6 * width)

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        indices = torch.arange(TIME_FREQUENCIES, device=levels.device).float()
        angles = TIME_SCALE * levels[:, None] * torch.exp(-math.log(MAX_TIME_PERIOD) * indices / TIME_FREQUENCIES)
        time = self.linear_2(F.silu(self.linear_1(torch.cat([angles.cos(), angles.sin()], 1))))
        return time, self.time_proj(F.silu(time))


class Timesteps(nn.Module):
    """This network gives the DiT's two time inputs, [N, 1, width] and [N, 6, width], for noise levels [N]."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.width = config["hidden_size"]
        self.time_embed = TimeEmbedding(self.width)
        self.time_embed_r = TimeEmbedding(self.width)  # it embeds an interval, which is always 0 when sampling

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        time, modulation = self.time_embed(levels)
        interval_time, interval_modulation = self.time_embed_r(0 * levels)
        return (time + interval_time)[:, None], (modulation + interval_modulation).reshape(-1, 6, self.width)


class KeysAndValues(nn.Module):
    """The half of one block's cross-attention that reads the context."""

    def __init__(self, sizes: Qwen3Config) -> None:
        super().__init__()
        self.head_dim = sizes.head_dim
        self.k_proj = nn.Linear(sizes.width, sizes.key_heads * sizes.head_dim, bias=False)
        self.v_proj = nn.Linear(sizes.width, sizes.key_heads * sizes.head_dim, bias=False)
        self.k_norm = RmsNorm(sizes.head_dim, sizes.epsilon)

    def forward(self, context: Tensor) -> tuple[Tensor, Tensor]:
        values = split_heads(self.v_proj(context), self.head_dim)
        keys = self.k_norm(split_heads(self.k_proj(context), self.head_dim))
        return keys.to(values.dtype), values


class Memory(nn.Module):
    """This network maps a context [1, S, width] to every block's cross-attention keys and values, in turn."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        sizes = StackConfig.read(config).sizes
        self.condition_embedder = nn.Linear(sizes.width, sizes.width)
        self.layers = nn.ModuleList(nn.ModuleDict({"cross_attn": KeysAndValues(sizes)}) for _ in range(sizes.layers))

    def forward(self, context: Tensor) -> tuple[Tensor, ...]:
        context = self.condition_embedder(context)
        return tuple(tensor for layer in self.layers for tensor in layer.get_submodule("cross_attn")(context))


def attend_to_all(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Attend with no mask. The query heads that share a key head are laid end to end, so no key is repeated."""
    heads = int(queries.shape[1])
    head_dim = int(queries.shape[3])
    grouped = queries.reshape(1, int(keys.shape[1]), -1, head_dim)
    if grouped.is_cuda and grouped.shape[2] > MAX_GPU_QUERIES:
        chunks = grouped.split(MAX_GPU_QUERIES, 2)
        attended = torch.cat([F.scaled_dot_product_attention(chunk, keys, values) for chunk in chunks], 2)
    else:
        attended = F.scaled_dot_product_attention(grouped, keys, values)
    return attended.reshape(1, heads, -1, head_dim)


class SlidingWindow:
    """Attention in which a step sees `window` steps on each side, at a cost in proportion to the length.

    The queries are cut into tiles of `window` steps, and each tile is scored only against its own keys and those of
    its two neighbours. The indices and the mask are worked out once, for all the layers.
    """

    def __init__(self, length: int, window: int, heads_per_key: int, device: torch.device) -> None:
        count = partial(torch.arange, device=device)
        starts = count(0, length, window)[:, None]
        heads = count(heads_per_key)
        query_steps = (starts + count(window).repeat(heads_per_key)).clamp(max=length - 1)  # [tiles, heads * window]
        key_steps = starts + count(-window, 2 * window)  # [tiles, 3 * window]
        key_rows = key_steps.clamp(min=0).clamp(max=length - 1)
        is_near = (query_steps[:, :, None] - key_steps[:, None]).abs() <= window
        self._mask = torch.where(is_near & (key_rows == key_steps)[:, None], 0.0, MASKED_SCORE)[None]
        self._key_rows = key_rows.flatten()
        self._query_rows = (query_steps + length * heads[:, None].expand(-1, window).flatten()).flatten()
        steps = count(length)
        self._output_rows = (steps + (steps // window * (heads_per_key - 1) + heads[:, None]) * window).flatten()
        self._tile_queries = heads_per_key * window
        self._tile_keys = 3 * window

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        heads = int(queries.shape[1])
        key_heads = int(keys.shape[1])
        head_dim = int(queries.shape[3])

        def gather(x: Tensor, rows: Tensor, tile: int) -> Tensor:
            return x.reshape(key_heads, -1, head_dim).index_select(1, rows).reshape(key_heads, -1, tile, head_dim)

        tiles = F.scaled_dot_product_attention(
            gather(queries, self._query_rows, self._tile_queries),
            gather(keys, self._key_rows, self._tile_keys),
            gather(values, self._key_rows, self._tile_keys),
            self._mask,
        )
        return tiles.reshape(key_heads, -1, head_dim).index_select(1, self._output_rows).reshape(1, heads, -1, head_dim)


class CrossAttention(nn.Module):
    """The half of one block's cross-attention that runs at every step. It has no rotary positions."""

    def __init__(self, sizes: Qwen3Config) -> None:
        super().__init__()
        self.head_dim = sizes.head_dim
        self.q_proj = nn.Linear(sizes.width, sizes.heads * sizes.head_dim, bias=False)
        self.o_proj = nn.Linear(sizes.heads * sizes.head_dim, sizes.width, bias=False)
        self.q_norm = RmsNorm(sizes.head_dim, sizes.epsilon)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output, and the queries."""
        queries = self.q_norm(split_heads(self.q_proj(x), self.head_dim))
        return self.o_proj(join_heads(attend_to_all(queries, keys, values))), queries


class Block(nn.Module):
    """One DiT block: self-attention and an MLP, which the time modulates, with cross-attention between them."""

    def __init__(self, sizes: Qwen3Config) -> None:
        super().__init__()
        self.scale_shift_table = nn.Parameter(torch.empty(1, 6, sizes.width))
        self.self_attn_norm = RmsNorm(sizes.width, sizes.epsilon)
        self.self_attn = Attention(sizes)
        self.cross_attn_norm = RmsNorm(sizes.width, sizes.epsilon)
        self.cross_attn = CrossAttention(sizes)
        self.mlp_norm = RmsNorm(sizes.width, sizes.epsilon)
        self.mlp = Mlp(sizes)

    def forward(
        self, x: Tensor, modulation: Tensor, rotation: Rotation, attend: Attend, keys: Tensor, values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the output, and the queries of the cross-attention."""
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = (self.scale_shift_table + modulation).split([1] * 6, 1)
        x = x + gate * self.self_attn(self.self_attn_norm(x) * (1 + scale) + shift, rotation, attend, None)
        attended, queries = self.cross_attn(self.cross_attn_norm(x), keys, values)
        x = x + attended
        return x + mlp_gate * self.mlp(self.mlp_norm(x) * (1 + mlp_scale) + mlp_shift), queries


class PatchesToFrames(nn.Module):
    """A transposed convolution whose stride is its kernel, run as the matrix multiplication that it is."""

    def __init__(self, width: int, channels: int, patch: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(width, channels * patch))
        self.bias = nn.Parameter(torch.empty(channels))
        self.patch_shape = (channels, patch)

    def forward(self, x: Tensor) -> Tensor:
        channels, patch = self.patch_shape
        patches = (x @ self.weight).reshape(-1, channels, patch)
        return patches.transpose(1, 2).reshape(1, -1, channels) + self.bias


class Dit(nn.Module):
    """The DiT predicts the velocity [1, T, channels] of noisy latents, where T is a whole number of patches.

    Each input frame holds the source's channels, a mask and the noisy latents. The other inputs are one noise level's
    outputs of `Timesteps`, and those of `Memory`. A second output holds the queries [heads, patches, D] of the
    `ALIGNMENT_HEADS`, from which the lyrics' times follow at no further cost.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.stack = StackConfig.read(config)
        sizes = self.stack.sizes
        self.patch_shape = (config["patch_size"], config["in_channels"])
        # The published modules have these two at index 1 of a sequence.
        self.proj_in = nn.Sequential(nn.Identity(), nn.Linear(math.prod(self.patch_shape), sizes.width))
        self.proj_out = nn.Sequential(
            nn.Identity(), PatchesToFrames(sizes.width, config["audio_acoustic_hidden_dim"], config["patch_size"])
        )
        self.layers = nn.ModuleList(Block(sizes) for _ in range(sizes.layers))
        self.norm_out = RmsNorm(sizes.width, sizes.epsilon)
        self.scale_shift_table = nn.Parameter(torch.empty(1, 2, sizes.width))

    def forward(self, frames: Tensor, time: Tensor, modulation: Tensor, *memory: Tensor) -> tuple[Tensor, Tensor]:
        sizes = self.stack.sizes
        patches = frames.reshape(1, -1, *self.patch_shape).transpose(2, 3).flatten(2)
        x = self.proj_in(patches).float()  # the residual stream would overflow float16
        length = patches.shape[1]
        rotation = rotary_tables(torch.arange(length, device=x.device)[None], sizes.head_dim, sizes.rotary_base)
        window = SlidingWindow(length, self.stack.window, sizes.heads // sizes.key_heads, x.device)
        alignment = []
        for index, (block, is_sliding) in enumerate(zip(self.layers, self.stack.sliding, strict=True)):
            attention = window if is_sliding else attend_to_all
            x, queries = block(x, modulation, rotation, attention, *memory[2 * index : 2 * index + 2])
            alignment += [queries[:, head] for head in ALIGNMENT_HEADS.get(index, ())]
        shift, scale = (self.scale_shift_table + time).split([1, 1], 1)
        return self.proj_out(self.norm_out(x) * (1 + scale) + shift), torch.cat(alignment)

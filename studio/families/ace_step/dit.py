"""The diffusion transformer (DiT), split into what depends on the timesteps, on the context and on the latents.

Hidden states are [B, frames, width], so the published pointwise convolutions run as matrices, which engines can
quantise. Module names follow the checkpoint's.
"""

from collections import OrderedDict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DAMPED_BLOCKS = range(15, 20)
TIME_FREQUENCIES = 128
PATCH_CHANNELS = 2048
PATCH_GROUPS = 32
EPS = 1e-6

Rotation = tuple[Tensor, Tensor]


class RotaryEmbedding:
    """The DiT's rotary position embedding (RoPE).

    Its angles are laid out in halves but it rotates neighbouring channels, so no standard kernel computes it.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        self.heads = config["num_attention_heads"]
        self.head_width = config["attention_head_dim"]
        self.theta = config["rope_theta"]
        self._constants: dict[torch.device, tuple[Tensor, Tensor]] = {}

    def constants(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return each channel's sign and partner. They are cached, since a CUDA graph cannot copy from the host."""
        if device not in self._constants:
            signs = torch.tensor([-1.0, 1.0] * (self.head_width // 2), device=device)
            partners = torch.tensor([channel ^ 1 for channel in range(self.head_width)], device=device)
            self._constants[device] = signs, partners
        return self._constants[device]

    def table(self, x: Tensor) -> Rotation:
        rates = 1 / self.theta ** (torch.arange(0, self.head_width, 2, device=x.device) / self.head_width)
        angles = torch.arange(x.shape[1], device=x.device).float()[:, None] * torch.cat([rates, rates])
        signs, _ = self.constants(x.device)
        return angles.cos(), angles.sin() * signs

    def split(self, x: Tensor) -> Tensor:
        """Split [B, T, width] into [B, heads, T, head width]."""
        return x.unflatten(-1, (self.heads, self.head_width)).transpose(1, 2)

    def rotate(self, x: Tensor, rotation: Rotation) -> Tensor:
        # Keep this spelling: OpenVINO fuses the usual negate-and-stack into a RoPE node, which corrupts the heap.
        x = self.split(x)
        _, partners = self.constants(x.device)
        return x * rotation[0] + x.index_select(3, partners) * rotation[1]


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    """Apply an RMS norm, then the timestep's scale and shift (adaLN)."""
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS) * (1 + scale) + shift


def merge_heads(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2)


def nest_module(name: str, module: nn.Module) -> nn.Sequential:
    """Wrap a module under `name`, so that its keys match the checkpoint's."""
    return nn.Sequential(OrderedDict({name: module}))


class LinearAttention(nn.Module):
    """Self-attention with a ReLU kernel, whose cost is linear in the song's length."""

    def __init__(self, width: int, rotary: RotaryEmbedding) -> None:
        super().__init__()
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width) for _ in range(3))
        self.to_out = nn.Sequential(nn.Linear(width, width))
        self.rotary = rotary

    def forward(self, x: Tensor, rotation: Rotation) -> Tensor:
        q, k = (self.rotary.rotate(project(x), rotation).relu() for project in (self.to_q, self.to_k))
        v = self.rotary.split(self.to_v(x))
        with torch.autocast(x.device.type, enabled=False):  # sums over every frame overflow float16
            totals = q @ k.sum(2)[..., None] + 1e-15
            mixed = q @ (k.transpose(2, 3) @ v.float()) / totals
        return self.to_out(merge_heads(mixed))


class CrossAttention(nn.Module):
    """Attention from the latent frames to the context's precomputed keys and values."""

    def __init__(self, width: int, rotary: RotaryEmbedding) -> None:
        super().__init__()
        self.to_q = nn.Linear(width, width)
        self.to_out = nn.Sequential(nn.Linear(width, width))
        self.rotary = rotary

    def forward(self, x: Tensor, rotation: Rotation, keys: Tensor, values: Tensor) -> Tensor:
        q = self.rotary.rotate(self.to_q(x), rotation)
        return self.to_out(merge_heads(F.scaled_dot_product_attention(q, keys, values)))


class DepthwiseConv(nn.Module):
    """A depthwise convolution over three frames, computed as shifted products so that it needs no transposes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(width, 3))
        self.bias = nn.Parameter(torch.empty(width))

    def forward(self, x: Tensor) -> Tensor:
        before, here, after = self.weight.T.to(x.dtype).contiguous()
        padded = F.pad(x, (0, 0, 1, 1))
        return padded[:, :-2] * before + x * here + padded[:, 2:] * after + self.bias.to(x.dtype)


class GatedFeedForward(nn.Module):
    """A gated feed-forward layer with a depthwise convolution over time (GLUMBConv)."""

    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.inverted_conv = nest_module("conv", nn.Linear(width, 2 * inner))
        self.depth_conv = nest_module("conv", DepthwiseConv(2 * inner))
        self.point_conv = nest_module("conv", nn.Linear(inner, width, bias=False))
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.depth_conv(F.silu(self.inverted_conv(x))).split([self.inner, self.inner], -1)
        return self.point_conv(value * F.silu(gate))


class DitBlock(nn.Module):
    """One layer of the DiT: linear self-attention, cross-attention and a feed-forward layer."""

    def __init__(self, width: int, inner: int, rotary: RotaryEmbedding) -> None:
        super().__init__()
        self.scale_shift_table = nn.Parameter(torch.empty(6, width))
        self.attn = LinearAttention(width, rotary)
        self.cross_attn = CrossAttention(width, rotary)
        self.ff = GatedFeedForward(width, inner)

    def forward(
        self, x: Tensor, modulation: Tensor, rotation: Rotation, query_rotation: Rotation, keys: Tensor, values: Tensor
    ) -> Tensor:
        shift, scale, gate, ff_shift, ff_scale, ff_gate = (self.scale_shift_table + modulation).split([1] * 6, 1)
        x = x + gate * self.attn(modulate(x, shift, scale), rotation)
        x = x + self.cross_attn(x, query_rotation, keys, values)
        return x + ff_gate * self.ff(modulate(x, ff_shift, ff_scale))


class PatchEmbedding(nn.Module):
    """Embeds each latent frame as one token of the DiT."""

    def __init__(self, column: int, width: int) -> None:
        super().__init__()
        self.early_conv_layers = nn.ModuleList(
            [
                nn.Linear(column, PATCH_CHANNELS),
                nn.GroupNorm(PATCH_GROUPS, PATCH_CHANNELS, EPS),
                nn.Linear(PATCH_CHANNELS, width),
            ]
        )

    def forward(self, latents: Tensor) -> Tensor:
        embed, norm, project = self.early_conv_layers
        columns = embed(latents.flatten(1, 2).transpose(1, 2))
        return project(norm(columns.transpose(1, 2).float()).transpose(1, 2)).float()


class FinalLayer(nn.Module):
    """Projects the DiT's hidden states back to the shape of the latents."""

    def __init__(self, width: int, channels: int, height: int) -> None:
        super().__init__()
        self.scale_shift_table = nn.Parameter(torch.empty(2, width))
        self.linear = nn.Linear(width, height * channels)
        self.column = (height, channels)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        shift, scale = (self.scale_shift_table + time[:, None]).split([1, 1], 1)
        return self.linear(modulate(x, shift, scale)).unflatten(-1, self.column).permute(0, 3, 2, 1)


class Dit(nn.Module):
    """The diffusion transformer's main network, which predicts a velocity at each sampling step."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["inner_dim"]
        height = config["patch_size"][0]
        self.rotary = RotaryEmbedding(config)
        self.proj_in = PatchEmbedding(config["in_channels"] * height, width)
        self.transformer_blocks = nn.ModuleList(
            DitBlock(width, int(width * config["mlp_ratio"]), self.rotary) for _ in range(config["num_layers"])
        )
        self.final_layer = FinalLayer(width, config["out_channels"], height)

    def forward(self, latents: Tensor, time: Tensor, modulation: Tensor, damping: Tensor, *memory: Tensor) -> Tensor:
        """Return the velocity at `latents` [B, 8, 16, frames], given the timestep's and the context's tensors.

        `damping` [B] scales each row's cross-attention queries in the damped blocks. Linear attention would cancel it.
        """
        x = self.proj_in(latents)
        cos, sin = rotation = self.rotary.table(x)
        damped = (cos * damping[:, None, None, None], sin * damping[:, None, None, None])
        for index, block in enumerate(self.transformer_blocks):
            keys, values = memory[2 * index : 2 * index + 2]
            x = block(x, modulation, rotation, damped if index in DAMPED_BLOCKS else rotation, keys, values)
        return self.final_layer(x, time)


class CrossAttentionMemory(nn.Module):
    """Computes every DiT block's cross-attention keys and values, which stay the same for a whole job."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.rotary = RotaryEmbedding(config)
        self.transformer_blocks = nn.ModuleList(
            nest_module("cross_attn", KeyValueProjection(config["inner_dim"])) for _ in range(config["num_layers"])
        )

    def forward(self, context: Tensor) -> tuple[Tensor, ...]:
        """Map the context [B, rows, width] to keys, values, keys, values…, each [B, heads, rows, head width]."""
        rotation = self.rotary.table(context)
        memory = []
        for block in self.transformer_blocks:
            keys, values = block(context)
            memory += [
                self.rotary.rotate(keys, rotation).to(values.dtype).contiguous(),
                self.rotary.split(values).contiguous(),
            ]
        return tuple(memory)


class KeyValueProjection(nn.Module):
    """One block's projections from the context to cross-attention keys and values."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_k = nn.Linear(width, width)
        self.to_v = nn.Linear(width, width)

    def forward(self, context: Tensor) -> tuple[Tensor, Tensor]:
        return self.to_k(context), self.to_v(context)


class TimestepEmbedding(nn.Module):
    """Embeds all of a job's timesteps at once."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.width = width = config["inner_dim"]
        first = nn.Linear(2 * TIME_FREQUENCIES, width)
        second = nn.Linear(width, width)
        self.timestep_embedder = nn.Sequential(OrderedDict(linear_1=first, act=nn.SiLU(), linear_2=second))
        self.t_block = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))

    def forward(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """Map [N] timesteps, from 0 to 1000, to the final layer's [N, width] and the blocks' [N, 6, width]."""
        rates = 10_000 ** (torch.arange(TIME_FREQUENCIES, device=timesteps.device) / -TIME_FREQUENCIES)
        angles = timesteps[:, None] * rates
        time = self.timestep_embedder(torch.cat([angles.cos(), angles.sin()], 1))
        return time, self.t_block(time).unflatten(1, (6, self.width))

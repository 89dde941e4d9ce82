"""The vocoder turns one channel's log-mel spectrogram into audio, with a ConvNeXt backbone and a HiFi-GAN head."""

from itertools import accumulate, pairwise
from operator import mul
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EPS = 1e-6


def same_conv(inputs: int, outputs: int, kernel: int, dilation: int = 1, **kwargs: Any) -> nn.Conv1d:
    """Return a convolution that is padded to keep its input's length."""
    return nn.Conv1d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, **kwargs)


class ChannelNorm(nn.LayerNorm):
    """A layer norm over the channels of a [B, channels, T] tensor."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.transpose(1, 2)).transpose(1, 2)


class ConvNextBlock(nn.Module):
    """A 1-D ConvNeXt block: a depthwise convolution and an MLP, with a residual connection."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.dwconv = same_conv(width, width, kernel, groups=width)
        self.norm = nn.LayerNorm(width, EPS)
        self.pwconv1 = nn.Linear(width, 4 * width)
        self.pwconv2 = nn.Linear(4 * width, width)
        self.gamma = nn.Parameter(torch.empty(width))

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.norm(self.dwconv(x).transpose(1, 2))
        return x + (self.gamma * self.pwconv2(F.gelu(self.pwconv1(mixed)))).transpose(1, 2)


class VocoderBackbone(nn.Module):
    """The vocoder's ConvNeXt encoder, which turns a mel spectrogram into features at the same frame rate."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        widths = config["dims"]
        (kernel,) = config["kernel_sizes"]
        stem = same_conv(config["input_channels"], widths[0], 7, padding_mode="replicate")
        self.channel_layers = nn.ModuleList(
            [
                nn.Sequential(stem, ChannelNorm(widths[0], EPS)),
                *(nn.Sequential(ChannelNorm(a, EPS), nn.Conv1d(a, b, 1)) for a, b in pairwise(widths)),
            ]
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(ConvNextBlock(width, kernel) for _ in range(depth)))
            for width, depth in zip(widths, config["depths"], strict=True)
        )
        self.norm = ChannelNorm(widths[-1], EPS)

    def forward(self, x: Tensor) -> Tensor:
        """Map a mel spectrogram [B, 128, T] to features [B, channels, T]."""
        for widen, stage in zip(self.channel_layers, self.stages, strict=True):
            x = stage(widen(x))
        return self.norm(x)


class ResidualBlock(nn.Module):
    """HiFi-GAN's residual block of dilated convolutions."""

    def __init__(self, width: int, kernel: int, dilations: list[int]) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(same_conv(width, width, kernel, dilation) for dilation in dilations)
        self.convs2 = nn.ModuleList(same_conv(width, width, kernel) for _ in dilations)

    def forward(self, x: Tensor) -> Tensor:
        for dilated, plain in zip(self.convs1, self.convs2, strict=True):
            x = x + plain(F.silu(dilated(F.silu(x))))
        return x


class VocoderHead(nn.Module):
    """The vocoder's HiFi-GAN generator, which upsamples the backbone's features to a waveform."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["upsample_initial_channel"]
        self.conv_pre = same_conv(config["num_mels"], width, config["pre_conv_kernel_size"])
        self.ups = nn.ModuleList()
        self.resblocks = nn.ModuleList()
        for rate, kernel in zip(config["upsample_rates"], config["upsample_kernel_sizes"], strict=True):
            self.ups.append(nn.ConvTranspose1d(width, width // 2, kernel, rate, (kernel - rate) // 2))
            width //= 2
            self.resblocks.extend(ResidualBlock(width, *shape) for shape in _block_shapes(config))
        self.conv_post = same_conv(width, 1, config["post_conv_kernel_size"])
        self.parallel = len(_block_shapes(config))

    def forward(self, features: Tensor) -> Tensor:
        """Map features [B, channels, T] to samples [B, 1, 512 * T]."""
        x = self.conv_pre(features)
        for level, upsample in enumerate(self.ups):
            x = upsample(F.silu(x))
            first, *others = (self.resblocks[level * self.parallel + index](x) for index in range(self.parallel))
            x = sum(others, first) / self.parallel
        return self.conv_post(F.silu(x)).float().tanh()


def head_reach(config: dict[str, Any]) -> float:
    """Return the head's receptive field to each side of a sample, in mel frames."""
    block = max(sum(kernel // 2 * (d + 1) for d in dilations) for kernel, dilations in _block_shapes(config))
    rates = list(accumulate(config["upsample_rates"], mul))
    levels = sum((kernel + block) / rate for kernel, rate in zip(config["upsample_kernel_sizes"], rates, strict=True))
    return config["pre_conv_kernel_size"] // 2 + levels + config["post_conv_kernel_size"] / rates[-1]


def _block_shapes(config: dict[str, Any]) -> list[tuple[int, list[int]]]:
    return list(zip(config["resblock_kernel_sizes"], config["resblock_dilation_sizes"], strict=True))

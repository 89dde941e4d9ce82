"""This module holds the Oobleck VAE, which converts between stereo sound and latents.

It computes what diffusers' `AutoencoderOobleck` does, but its weight norm is folded when it loads, its Snake has a form
that OpenVINO fuses, and its decoder is cut in two, so that each half can take chunks of the size that suits it.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

KERNEL = 7
DILATIONS = (1, 3, 9)
UNITS_REACH = KERNEL // 2 * sum(DILATIONS)  # of one block's residual units, in its own samples
COARSE_BLOCKS = 2  # the decoder's first blocks have nearly all of its reach, and the rest have most of its work


class Snake(nn.Module):
    """The periodic activation x + sin(alpha * x)² / beta, whose two parameters are stored as logarithms."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.empty(1, channels, 1))
        self.beta = nn.Parameter(torch.empty(1, channels, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.sin(self.alpha.exp() * x).pow(2) * (self.beta.exp() + 1e-9).reciprocal()


class ResidualUnit(nn.Module):
    """A dilated convolution and a pointwise one, each after a Snake, added to their input."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.snake1 = Snake(channels)
        self.conv1 = nn.Conv1d(channels, channels, KERNEL, dilation=dilation, padding=KERNEL // 2 * dilation)
        self.snake2 = Snake(channels)
        self.conv2 = nn.Conv1d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(self.snake2(self.conv1(self.snake1(x))))


class DownBlock(nn.Sequential):
    """Three residual units, then a strided convolution."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        for number, dilation in enumerate(DILATIONS, 1):
            self.add_module(f"res_unit{number}", ResidualUnit(inputs, dilation))
        self.snake1 = Snake(inputs)
        self.conv1 = nn.Conv1d(inputs, outputs, 2 * stride, stride, math.ceil(stride / 2))


class UpBlock(nn.Sequential):
    """A transposed convolution, then three residual units."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.snake1 = Snake(inputs)
        self.conv_t1 = nn.ConvTranspose1d(inputs, outputs, 2 * stride, stride, math.ceil(stride / 2))
        for number, dilation in enumerate(DILATIONS, 1):
            self.add_module(f"res_unit{number}", ResidualUnit(outputs, dilation))


class Encoder(nn.Sequential):
    """The encoder maps sound [1, 2, samples] to each frame's posterior: its means, and then its raw scales."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        widths = _widths(config, config["encoder_hidden_size"])
        strides = config["downsampling_ratios"]
        self.conv1 = nn.Conv1d(config["audio_channels"], widths[0], KERNEL, padding=KERNEL // 2)
        self.block = nn.Sequential(
            *(DownBlock(*pair, stride) for pair, stride in zip(pairwise(widths), strides, strict=True))
        )
        self.snake1 = Snake(widths[-1])
        self.conv2 = nn.Conv1d(widths[-1], widths[0], 3, padding=1)


class CoarseDecoder(nn.Sequential):
    """The decoder's first half maps latents [1, channels, frames] to features at a higher rate."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = _widths(config, config["decoder_channels"])[-1]
        self.conv1 = nn.Conv1d(config["decoder_input_channels"], width, KERNEL, padding=KERNEL // 2)
        self.block = _up_blocks(config, slice(COARSE_BLOCKS))


class FineDecoder(nn.Sequential):
    """The decoder's second half maps the first half's features to sound [1, 2, samples]."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["decoder_channels"]
        self.block = _up_blocks(config, slice(COARSE_BLOCKS, None))
        self.snake1 = Snake(width)
        self.conv2 = nn.Conv1d(width, config["audio_channels"], KERNEL, padding=KERNEL // 2, bias=False)


def feature_width(config: dict[str, Any]) -> int:
    """Return the number of channels between the decoder's two halves."""
    return _widths(config, config["decoder_channels"])[-1 - COARSE_BLOCKS]


def features_per_frame(config: dict[str, Any]) -> int:
    return math.prod(config["downsampling_ratios"][-COARSE_BLOCKS:])


def encoder_reach(config: dict[str, Any]) -> float:
    """Return how many frames of sound on either side of a frame affect its posterior."""
    reach = float(KERNEL // 2)
    for stride in config["downsampling_ratios"]:
        reach = (reach + UNITS_REACH + math.ceil(stride / 2)) / stride
    return reach + 1


def coarse_reach(config: dict[str, Any]) -> float:
    """Return how many frames on either side affect a frame's features."""
    return KERNEL // 2 + _upsampling_reach(config["downsampling_ratios"][::-1][:COARSE_BLOCKS], 0)


def fine_reach(config: dict[str, Any]) -> float:
    """Return how many steps of features on either side affect one step's sound."""
    return _upsampling_reach(config["downsampling_ratios"][::-1][COARSE_BLOCKS:], KERNEL // 2)


def _upsampling_reach(strides: list[int], later_reach: int) -> float:
    """Return the blocks' reach in their input's steps, given that of what follows them in its own."""
    reach = later_reach
    for stride in reversed(strides):
        reach = math.ceil((reach + UNITS_REACH + math.ceil(stride / 2)) / stride)
    return reach


def _widths(config: dict[str, Any], narrowest: int) -> list[int]:
    return [narrowest * multiple for multiple in (1, *config["channel_multiples"])]


def _up_blocks(config: dict[str, Any], kept: slice) -> nn.Sequential:
    """Return some of the decoder's blocks, under their published numbers."""
    widths = pairwise(_widths(config, config["decoder_channels"])[::-1])
    blocks = nn.Sequential()
    for index, (pair, stride) in list(enumerate(zip(widths, config["downsampling_ratios"][::-1], strict=True)))[kept]:
        blocks.add_module(str(index), UpBlock(*pair, stride))
    return blocks

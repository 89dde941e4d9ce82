"""The deep compression autoencoder (DCAE), between a mel image and latents. Each direction has two halves.

Only the coarsest level has attention, which must see the whole song. The other levels are local, and hold nearly all of
the memory, so they run in chunks with the same result.
"""

from typing import Any

from torch import Tensor, nn


def _build_autoencoder(config: dict[str, Any]) -> Any:
    from diffusers import AutoencoderDC  # slow, and not needed once the stages are cached

    return AutoencoderDC.from_config(config)


class DecoderGlobal(nn.Module):
    """The first half of the DCAE's decoder: its coarsest level, whose attention sees the whole song."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        decoder = _build_autoencoder(config).decoder
        self.conv_in = decoder.conv_in
        self.repeats = decoder.in_shortcut_repeats
        self.up_blocks = nn.ModuleDict({str(len(decoder.up_blocks) - 1): decoder.up_blocks[-1]})

    def forward(self, latents: Tensor) -> Tensor:
        """Map latents [B, 8, 16, frames] to features [B, channels, 16, frames]."""
        (level,) = self.up_blocks.values()
        return level(self.conv_in(latents) + latents[:, :, None].expand(-1, -1, self.repeats, -1, -1).flatten(1, 2))


class DecoderLocal(nn.Module):
    """The second half of the DCAE's decoder: its convolutional levels, which can run in chunks."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        decoder = _build_autoencoder(config).decoder
        self.up_blocks = decoder.up_blocks[:-1]
        self.norm_out = decoder.norm_out
        self.conv_act = decoder.conv_act
        self.conv_out = decoder.conv_out

    def forward(self, x: Tensor) -> Tensor:
        """Map features to a stereo mel image [B, 2, 128, 8 * frames]."""
        for level in reversed(self.up_blocks):
            x = level(x)
        return self.conv_out(self.conv_act(self.norm_out(x.movedim(1, -1)).movedim(-1, 1)))


class EncoderLocal(nn.Module):
    """The first half of the DCAE's encoder: its convolutional levels, which can run in chunks."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        encoder = _build_autoencoder(config).encoder
        self.conv_in = encoder.conv_in
        self.down_blocks = nn.Sequential(*encoder.down_blocks[:-1])

    def forward(self, image: Tensor) -> Tensor:
        """Map a stereo mel image [B, 2, 128, 8 * frames] to features [B, channels, 16, frames]."""
        return self.down_blocks(self.conv_in(image))


class EncoderGlobal(nn.Module):
    """The second half of the DCAE's encoder: its coarsest level, whose attention sees the whole song."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        encoder = _build_autoencoder(config).encoder
        self.down_blocks = nn.ModuleDict({str(len(encoder.down_blocks) - 1): encoder.down_blocks[-1]})
        self.conv_out = encoder.conv_out
        self.groups = (config["latent_channels"], encoder.out_shortcut_average_group_size)

    def forward(self, features: Tensor) -> Tensor:
        """Map features to latents [B, 8, 16, frames]."""
        (level,) = self.down_blocks.values()
        x = level(features)
        return self.conv_out(x) + x.unflatten(1, self.groups).mean(2)


def local_reach(layers_per_block: list[int]) -> float:
    """Return the local levels' receptive field to each side, in latent frames.

    Each 3x3 convolution sees one column further at its own resolution.
    """
    layers = layers_per_block[-2::-1]
    return sum((1 + 2 * count) / 2**level for level, count in enumerate(layers, 1)) + 1 / 2 ** len(layers)

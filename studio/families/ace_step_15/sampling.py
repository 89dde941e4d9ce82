"""This module holds the turbo model's sampler: a few Euler steps with a wavelet correction, and no guidance."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

LOW_BAND_GAIN = 0.05
HIGH_BAND_GAIN = 0.02
BLEND_FRAMES = 12  # beside a new part, over which its latents give way to the source's

Velocity = Callable[[Tensor, int], Tensor]  # takes latents [1, frames, channels] and the step's index


@dataclass(frozen=True)
class Inpainting:
    """A source's latents [1, frames, channels], and the spans of frames that are made anew in them."""

    source: Tensor
    spans: Sequence[range]

    def weights(self, blend_frames: int = 0) -> Tensor:
        """Return the new latents' share [1, frames, 1], which is 1 in the spans and falls to 0 beside them."""
        frames = self.source.shape[1]
        weights = torch.zeros(frames)
        for span in self.spans:
            before = min(blend_frames, span.start)
            after = min(blend_frames, frames - span.stop)
            own = torch.cat([_ramp(before), torch.ones(len(span)), _ramp(after).flip(0)])
            weights = torch.maximum(weights, F.pad(own, (span.start - before, frames - span.stop - after)))
        return weights[None, :, None]


def noise_levels(steps: int, shift: float) -> list[float]:
    """Return each step's noise level, and then 0. A higher shift spends more of the steps at high noise."""
    even = [1 - step / steps for step in range(steps + 1)]
    return [shift * level / (1 + (shift - 1) * level) for level in even]


def draw_noise(shape: Sequence[int], seed: int, variations: Iterable[tuple[int, float]] = ()) -> Tensor:
    """Draw the starting latents. Each variation, a seed and a variance from 0 to 1, turns them towards other noise."""

    def draw(seed: int) -> Tensor:
        return torch.randn(shape, generator=torch.Generator().manual_seed(seed))

    noise = draw(seed)
    for other_seed, variance in variations:
        angle = variance * math.pi / 2
        noise = math.cos(angle) * noise + math.sin(angle) * draw(other_seed)
    return noise


def correct_wavelets(x: Tensor, clean: Tensor, level: float) -> Tensor:
    """Push latents away from the predicted clean ones, in the low Haar band at first and in the high band later."""
    frames = x.shape[1]
    difference = x - clean
    pairs = F.pad(difference, (0, 0, 0, frames % 2)).unflatten(1, (-1, 2))
    low = pairs.mean(2).repeat_interleave(2, 1)[:, :frames]
    return x + LOW_BAND_GAIN * level * low + HIGH_BAND_GAIN * (1 - level) * (difference - low)


def sample(
    velocity: Velocity, noise: Tensor, levels: Sequence[float], inpainting: Inpainting | None = None
) -> Iterator[Tensor]:
    """Yield the latents after each step.

    When inpainting, the frames outside the spans are put back on the source's path for the first half of the steps,
    and the last step's result is blended into the source.
    """
    steps = len(levels) - 1
    x = noise
    for step, (level, next_level) in enumerate(pairwise(levels)):
        v = velocity(x, step)
        x = correct_wavelets(x - (level - next_level) * v, x - level * v, level)
        if inpainting and step < round(steps / 2):
            x = torch.lerp(torch.lerp(inpainting.source, noise, next_level), x, inpainting.weights())
        if inpainting and step == steps - 1:
            x = torch.lerp(inpainting.source, x, inpainting.weights(BLEND_FRAMES))
        yield x


def _ramp(frames: int) -> Tensor:
    return torch.arange(1, frames + 1) / (frames + 1)

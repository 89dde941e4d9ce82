"""The samplers, which follow a velocity from noise to latents. Each yields the latents after every network call."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor

Velocity = Callable[[Tensor, float], Tensor]  # (latents [1, 8, 16, frames], noise level) to the same shape


def rescale_step(step: Tensor, omega: float) -> Tensor:
    """Scale the step around its mean by a factor from 0.9 to 1.1."""
    mean = step.mean()
    return (step - mean) * (0.9 + 0.2 / (1 + math.exp(-0.1 * omega))) + mean


def euler(velocity: Velocity, x: Tensor, sigmas: Sequence[float], omega: float) -> Iterator[Tensor]:
    for sigma, lower in pairwise(sigmas):
        x = x + rescale_step((lower - sigma) * velocity(x, sigma), omega)
        yield x


def blend_noise(noise: Tensor, other: Tensor, variance: float) -> Tensor:
    """Blend from all `noise` (variance 0) to all `other` (variance 1), at constant power."""
    return math.cos(variance * math.pi / 2) * noise + math.sin(variance * math.pi / 2) * other


def add_noise(clean: Tensor, noise: Tensor, sigma: float) -> Tensor:
    return (1 - sigma) * clean + sigma * noise


def heun(velocity: Velocity, x: Tensor, sigmas: Sequence[float], omega: float) -> Iterator[Tensor]:
    for sigma, lower in pairwise(sigmas):
        slope = velocity(x, sigma)
        guess = x + rescale_step((lower - sigma) * slope, omega)
        yield guess
        if lower > 0:
            x = x + rescale_step((lower - sigma) * (slope + velocity(guess, lower)) / 2, omega)
            yield x


def pingpong(velocity: Velocity, x: Tensor, sigmas: Sequence[float], generator: torch.Generator) -> Iterator[Tensor]:
    for sigma, lower in pairwise(sigmas):
        x = add_noise(x - sigma * velocity(x, sigma), torch.randn(x.shape, generator=generator), lower)
        yield x


def inpaint(
    velocity: Velocity, source: Tensor, noise: Tensor, mask: Tensor, sigmas: Sequence[float]
) -> Iterator[Tensor]:
    """Take Euler steps where `mask` is true, and elsewhere follow the straight line from the noise to the source."""
    x = add_noise(source, noise, sigmas[0])
    for sigma, lower in pairwise(sigmas):
        x = torch.where(mask, x + (lower - sigma) * velocity(x, sigma), add_noise(source, noise, lower))
        yield x


def flow_edit(
    before: Velocity, after: Velocity, source: Tensor, sigmas: Sequence[float], draws: int, generator: torch.Generator
) -> Generator[Tensor, None, Tensor]:
    """Move the source along the difference between two prompts' velocities, averaged over `draws` of noise."""
    edited = source
    for sigma, lower in pairwise(sigmas):
        drift = torch.zeros_like(source)
        for _ in range(draws):
            noisy = add_noise(source, torch.randn(source.shape, generator=generator), sigma)
            drift -= before(noisy, sigma)
            yield edited
            drift += after(edited + noisy - source, sigma)
            yield edited + (lower - sigma) * drift / draws
        edited = edited + (lower - sigma) * drift / draws
    return edited

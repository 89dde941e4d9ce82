"""This module converts among sound, latents and codes, in chunks small enough to bound memory and to stop between."""

import math
import random
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.families.ace_step_15 import encoders, vae
from studio.families.ace_step_15.stages import Stages
from studio.nn.chunks import run_in_chunks

ENCODER_CHUNK_FRAMES = 128
COARSE_CHUNK_FRAMES = 256  # long, since its margins are
FINE_CHUNK_FRAMES = 16  # short, so that its activations stay in the processor's cache
CHUNK_CODES = 256
MIN_DEVIATION = 1e-4
REFERENCE_PIECES = 3
REFERENCE_PIECE_S = 10


def encode(stages: Stages, samples: Tensor, wanted: range | None = None) -> Iterator[tuple[Tensor, float]]:
    """Yield the posterior of sound [1 or 2, N] in chunks [1, 2 * channels, frames], each with the fraction done.

    With `wanted`, only those frames are computed.
    """
    reach = vae.encoder_reach(stages.vae.config)
    stereo = samples.expand(2, -1)[None]
    return run_in_chunks(stages.vae_encoder, stereo, ENCODER_CHUNK_FRAMES, reach, stages.hop, wanted)


def split_posterior(posterior: Tensor) -> tuple[Tensor, Tensor]:
    """Return the posterior's means and standard deviations."""
    mean, scale = posterior.chunk(2, 1)
    return mean, F.softplus(scale) + MIN_DEVIATION


def sample_posterior(posterior: Tensor, seed: int) -> Tensor:
    """Draw latents [1, frames, channels] from a posterior."""
    mean, deviation = split_posterior(posterior)
    noise = torch.randn(mean.shape, generator=torch.Generator().manual_seed(seed))
    return (mean + deviation * noise).transpose(1, 2)


def decode(stages: Stages, latents: Tensor, wanted: range | None = None) -> Iterator[Tensor]:
    """Yield the sound [2, samples] of latents [1, frames, channels] in pieces, or only that of the `wanted` frames."""
    config = stages.vae.config
    frames = latents.shape[1]
    wanted = wanted or range(frames)
    steps = vae.features_per_frame(config)
    fine_reach = vae.fine_reach(config)
    margin = math.ceil(vae.coarse_reach(config) + fine_reach / steps)
    for start in wanted[::COARSE_CHUNK_FRAMES]:
        end = min(start + COARSE_CHUNK_FRAMES, wanted.stop)
        first = max(start - margin, 0)
        features = stages.coarse_decoder(latents[:, first : end + margin].transpose(1, 2))
        kept = range((start - first) * steps, (end - first) * steps)
        for samples, _ in run_in_chunks(stages.fine_decoder, features, FINE_CHUNK_FRAMES * steps, fine_reach, 1, kept):
            yield samples[0]


def tokenize(stages: Stages, latents: Tensor) -> Tensor:
    """Return a code for each group of frames. Silence fills the last group."""
    padded = torch.cat([latents, stages.silence(-latents.shape[1] % stages.group)], 1)
    groups = padded.reshape(-1, stages.group, stages.channels)
    values = torch.cat([stages.tokenizer(chunk).float().cpu() for chunk in groups.split(CHUNK_CODES)])
    return encoders.quantise(values, stages.transformer.config["fsq_input_levels"])


def detokenize(stages: Stages, codes: Tensor) -> Tensor:
    """Return the rough latents [1, frames, channels] that codes [N] stand for."""
    values = encoders.dequantise(codes, stages.transformer.config["fsq_input_levels"])
    groups = torch.cat([stages.detokenizer(chunk).float().cpu() for chunk in values.split(CHUNK_CODES)])
    return groups.reshape(1, -1, stages.channels)


def reference_excerpts(samples: Tensor, rate: int, seed: int) -> Tensor:
    """Join a random piece from each third of a reference, which is repeated first if it is too short."""
    piece = REFERENCE_PIECE_S * rate
    samples = samples.repeat(1, math.ceil(REFERENCE_PIECES * piece / samples.shape[1]))
    third = samples.shape[1] // REFERENCE_PIECES
    ends = [third, 2 * third, samples.shape[1]]
    generator = random.Random(seed)
    starts = [index * third + generator.randint(0, end - index * third - piece) for index, end in enumerate(ends)]
    return torch.cat([samples[:, start : start + piece] for start in starts], 1)

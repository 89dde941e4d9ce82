"""Turns one sentence's semantic tokens into audio. Sentences are never joined, so batching cannot change it."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from studio.engines.base import Engine
from studio.families.gpt_sovits import stages
from studio.families.gpt_sovits.checkpoint_info import SovitsInfo
from studio.families.gpt_sovits.sovits import vocoder_reach
from studio.nn.chunks import run_in_chunks

FRAMES_PER_TOKEN = 2
VOCODER_FRAMES = 300  # six seconds at a time, which bounds its memory


class Synthesiser:
    """Runs the SoVITS prior, flow and vocoder, which turn semantic tokens into a waveform."""

    def __init__(self, sovits: SovitsInfo, engine: Engine) -> None:
        self.rate = sovits.data.sampling_rate
        self.latent_channels = sovits.model.inter_channels
        self.reach = vocoder_reach(sovits.model)
        self._vocoder = engine.stage(stages.vocoder(sovits))
        self._prior = engine.stage(stages.prior(sovits))
        self._flow = engine.stage(stages.flow(sovits))

    def prior(self, tokens: Tensor, phonemes: Tensor, timbre: Tensor, speed: float) -> tuple[Tensor, Tensor]:
        """Return the latent's means and log deviations, each [1, channels, frames]."""
        both = self._prior(tokens.repeat_interleave(FRAMES_PER_TOKEN)[None], phonemes[None], timbre).cpu()
        if speed != 1:  # the original stretches before its last projection, which is linear and so gives the same
            both = F.interpolate(both, int(both.shape[2] / speed) + 1, mode="linear")
        mean, log_deviation = both.chunk(2, 1)
        return mean, log_deviation

    def latent(
        self, prior: tuple[Tensor, Tensor], timbre: Tensor, noise_scale: float, generator: torch.Generator
    ) -> Tensor:
        """Sample the prior, and pass the sample through the flow."""
        return self.flow(prior, timbre, torch.randn(prior[0].shape, generator=generator) * noise_scale)

    def flow(self, prior: tuple[Tensor, Tensor], timbre: Tensor, noise: Tensor) -> Tensor:
        """Pass the sample of the prior that this noise gives through the flow."""
        mean, log_deviation = prior
        return self._flow(mean + noise * log_deviation.exp(), timbre).cpu()

    def vocode_window(self, latent: Tensor, timbre: Tensor) -> Tensor:
        """Return the waveform of some frames. It is wrong within `reach` of an end that is not the sentence's."""
        return self._vocoder(latent, timbre).float().cpu()

    def vocode(self, latent: Tensor, timbre: Tensor) -> Iterator[tuple[Tensor, float]]:
        """Yield the waveform in pieces of [1, 1, samples], each with the share that is done."""
        return run_in_chunks(lambda piece: self._vocoder(piece, timbre), latent, VOCODER_FRAMES, self.reach)

"""Encodes a prompt for the DiT, and turns the DiT's outputs into a guided velocity for the samplers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from studio.engines.base import Stage
from studio.families.ace_step import guidance
from studio.families.ace_step.sampling import Velocity
from studio.families.ace_step.song_options import GuidedOptions
from studio.families.ace_step.stages import AceStepStages
from studio.nn.checkpoint import read_tensor

ERG_DAMPING = 0.01  # ERG's factor on attention queries
MAX_GRAPH_FRAMES = 1300  # in all branches, so a guided minute; more have enough arithmetic to hide their launches


@dataclass(frozen=True)
class Prompt:
    """The token ids of a song's tags and lyrics."""

    tag_ids: list[int]
    lyric_ids: list[int]  # without any, the original has one masked row, which is the same as none


class Denoiser:
    """Calls the DiT for one job, with its cross-attention keys and values and its timestep embeddings computed once.

    Each row of the context is one guidance branch of the batch.
    """

    def __init__(
        self, stages: AceStepStages, context: Tensor, sigmas: Sequence[float], damping: Sequence[float]
    ) -> None:
        memory = stages.memory(context)
        self._step = partial(_call_dit, stages.dit, torch.tensor(damping).to(memory[0].device), memory)
        self._captured = stages.capture(self._step)  # its graphs read the memory in place, and end with the job
        times = zip(*stages.timesteps(1000 * torch.tensor(sigmas)), strict=True)
        self._times = {
            sigma: (time[None], modulation[None]) for sigma, (time, modulation) in zip(sigmas, times, strict=True)
        }

    def __call__(self, x: Tensor, sigma: float, branches: int = 1) -> Sequence[Tensor]:
        step = self._captured if branches * x.shape[-1] <= MAX_GRAPH_FRAMES else self._step
        return step(x.expand(branches, -1, -1, -1), *self._times[sigma]).float().cpu().split(1)


class GuidedDenoiser:
    """Runs the DiT with classifier-free guidance or APG, with all the guidance branches in one batch.

    Branch 0 has the prompt. Branch 1 is what guidance steers away from: no prompt, or a weakened one with ERG (entropy
    rectifying guidance). Branch 2, for separate scales, has branch 0's tags and branch 1's lyrics. Only the branches
    that will run are made.
    """

    def __init__(self, stages: AceStepStages, prompt: Prompt, options: GuidedOptions) -> None:
        self._options = options
        branches = max(1, *options.passes())
        blur_tags = branches > 1 and options.erg_tag and options.erg_lyric
        tag_rows = _encode_tags(stages, prompt.tag_ids, blur_tags)
        parts = [tag_rows[[0, 1, 0][:branches]]]
        if ids := prompt.lyric_ids:
            weak = (ids, ERG_DAMPING) if options.erg_lyric else ([0] * len(ids), 1.0)
            lyric_rows = _encode_lyrics(stages, [(ids, 1.0), weak][:branches])
            parts.append(lyric_rows[[0, -1, -1][:branches]])
        damping = [1.0, ERG_DAMPING if options.erg_diffusion else 1.0, 1.0]
        self._denoise = Denoiser(stages, torch.cat(parts, 1), options.noise_levels(), damping)

    def velocity(self) -> Velocity:
        """Return a velocity function for one run of a sampler. It counts its calls, since guidance varies by step."""
        options = self._options
        calls = zip(self._options.passes(), self._options.scales(), strict=True)
        modes: dict[str, Callable[[Tensor, Tensor, float], Tensor]]
        modes = {"apg": guidance.AdaptiveProjectedGuidance(), "cfg": guidance.cfg, "cfg_star": guidance.cfg_star}

        def velocity(x: Tensor, sigma: float) -> Tensor:
            branches, scale = next(calls)
            if not branches:
                return torch.zeros_like(x)
            prompted, *others = self._denoise(x, sigma, branches)
            if scale is None:
                return prompted
            if len(others) == 1:
                return modes[options.guidance](prompted, others[0], scale)
            text_scale = options.guidance_scale_text
            lyric_scale = options.guidance_scale_lyric
            return guidance.cfg_separate(prompted, others[0], others[1], text_scale, lyric_scale)

        return velocity


class EditDenoiser:
    """Runs the DiT for the edit task, with APG on every call.

    The unprompted branch has no lyric rows, so the two branches differ in length and cannot share a batch.
    """

    def __init__(self, stages: AceStepStages, prompt: Prompt, sigmas: Sequence[float], scale: float) -> None:
        tags, no_tags = _encode_tags(stages, prompt.tag_ids, blurred=False).split(1)
        lyrics = [_encode_lyrics(stages, [(prompt.lyric_ids, 1.0)])] if prompt.lyric_ids else []
        contexts = [torch.cat([tags, *lyrics], 1)]
        if scale not in (0, 1):
            contexts.append(no_tags)
        self._branches = [Denoiser(stages, context, sigmas, [1.0]) for context in contexts]
        self._scale = scale

    def velocity(self, momentum: float = guidance.APG_MOMENTUM) -> Velocity:
        apg = guidance.AdaptiveProjectedGuidance(momentum)

        def velocity(x: Tensor, sigma: float) -> Tensor:
            prompted, *others = (denoise(x, sigma)[0] for denoise in self._branches)
            return apg(prompted, others[0], self._scale) if others else prompted

        return velocity


def _call_dit(dit: Stage, damping: Tensor, memory: Sequence[Tensor], x: Tensor, *time: Tensor) -> Tensor:
    return dit(x, *time, *(tensor[: len(x)] for tensor in (damping, *memory)))


def _encode_tags(stages: AceStepStages, ids: list[int], blurred: bool) -> Tensor:
    """Return the context rows of two branches: the tags, then either the weakened tags or zeros."""

    def encode() -> Tensor:
        damping = [1.0, ERG_DAMPING] if blurred else [1.0]
        embeddings = read_tensor(stages.umt5.weights, "shared.weight", rows=ids).expand(len(damping), -1, -1)
        hidden = stages.tag_encoder(embeddings, torch.tensor(damping))
        return stages.tag_rows(hidden if blurred else torch.cat([hidden, torch.zeros_like(hidden)]))

    return stages.latest_tags.get((tuple(ids), blurred), encode)


def _encode_lyrics(stages: AceStepStages, branches: Sequence[tuple[list[int], float]]) -> Tensor:
    """Return the lyrics' context rows for each branch, which is given as its ids and their damping."""
    ids = tuple(tuple(branch_ids) for branch_ids, _ in branches)
    damping = tuple(factor for _, factor in branches)
    return stages.latest_lyrics.get((ids, damping), lambda: stages.lyric_rows(torch.tensor(ids), torch.tensor(damping)))

"""From a prompt's ids to guided velocities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from studio.engines.base import Stage
from studio.families.ace_step import guidance
from studio.families.ace_step.sampling import Velocity
from studio.families.ace_step.song_options import GuidedOptions
from studio.families.ace_step.stages import Stages
from studio.nn.checkpoint import read_tensor

DAMPED = 0.01  # ERG's factor on attention queries
GRAPH_FRAMES = 1300  # in all branches, so a guided minute; more have enough arithmetic to hide their launches


@dataclass(frozen=True)
class Prompt:
    tag_ids: list[int]
    lyric_ids: list[int]  # without any, the original has one masked row, which is the same as none


class Denoiser:
    """The DiT with all that holds for a job worked out once. Each row of the context is a branch of one batch."""

    def __init__(self, stages: Stages, context: Tensor, sigmas: Sequence[float], damping: Sequence[float]) -> None:
        memory = stages.memory(context)
        self._step = partial(_velocities, stages.dit, torch.tensor(damping).to(memory[0].device), memory)
        self._captured = stages.capture(self._step)  # its graphs read the memory in place, and end with the job
        times = zip(*stages.timesteps(1000 * torch.tensor(sigmas)), strict=True)
        self._times = {
            sigma: (time[None], modulation[None]) for sigma, (time, modulation) in zip(sigmas, times, strict=True)
        }

    def __call__(self, x: Tensor, sigma: float, branches: int = 1) -> Sequence[Tensor]:
        step = self._captured if branches * x.shape[-1] <= GRAPH_FRAMES else self._step
        return step(x.expand(branches, -1, -1, -1), *self._times[sigma]).float().cpu().split(1)


class Guided:
    """Branch 0 has the prompt. Branch 1 is what guidance steers away from: no prompt, or with ERG a blurred one.

    Branch 2, for separate scales, has the first's tags and the second's lyrics. Only those that will run are made.
    """

    def __init__(self, stages: Stages, prompt: Prompt, options: GuidedOptions) -> None:
        self._options, branches = options, max(1, *options.passes())
        blur_tags = branches > 1 and options.erg_tag and options.erg_lyric
        parts = [_tag_rows(stages, prompt.tag_ids, blur_tags)[[0, 1, 0][:branches]]]
        if ids := prompt.lyric_ids:
            weak = (ids, DAMPED) if options.erg_lyric else ([0] * len(ids), 1.0)
            parts.append(_lyric_rows(stages, [(ids, 1.0), weak][:branches])[[0, -1, -1][:branches]])
        damping = [1.0, DAMPED if options.erg_diffusion else 1.0, 1.0]
        self._denoise = Denoiser(stages, torch.cat(parts, 1), options.noise_levels(), damping)

    def velocity(self) -> Velocity:
        """For one run of a sampler: guidance depends on how far the run has come."""
        options, calls = self._options, zip(self._options.passes(), self._options.scales(), strict=True)
        modes: dict[str, Callable[[Tensor, Tensor, float], Tensor]]
        modes = {"apg": guidance.Apg(), "cfg": guidance.cfg, "cfg_star": guidance.cfg_star}

        def velocity(x: Tensor, sigma: float) -> Tensor:
            branches, scale = next(calls)
            if not branches:
                return torch.zeros_like(x)
            prompted, *others = self._denoise(x, sigma, branches)
            if scale is None:
                return prompted
            if len(others) == 1:
                return modes[options.guidance](prompted, others[0], scale)
            text_scale, lyric_scale = options.guidance_scale_text, options.guidance_scale_lyric
            return guidance.separate(prompted, others[0], others[1], text_scale, lyric_scale)

        return velocity


class AlwaysGuided:
    """Edit's guidance: APG on every call, away from no tags and no lyric rows, so the branches share no batch."""

    def __init__(self, stages: Stages, prompt: Prompt, sigmas: Sequence[float], scale: float) -> None:
        tags, no_tags = _tag_rows(stages, prompt.tag_ids, blurred=False).split(1)
        lyrics = [_lyric_rows(stages, [(prompt.lyric_ids, 1.0)])] if prompt.lyric_ids else []
        contexts = [torch.cat([tags, *lyrics], 1), *([] if scale in (0, 1) else [no_tags])]
        self._branches, self._scale = [Denoiser(stages, context, sigmas, [1.0]) for context in contexts], scale

    def velocity(self, momentum: float = guidance.APG_MOMENTUM) -> Velocity:
        apg = guidance.Apg(momentum)

        def velocity(x: Tensor, sigma: float) -> Tensor:
            prompted, *others = (denoise(x, sigma)[0] for denoise in self._branches)
            return apg(prompted, others[0], self._scale) if others else prompted

        return velocity


def _velocities(dit: Stage, damping: Tensor, memory: Sequence[Tensor], x: Tensor, *time: Tensor) -> Tensor:
    return dit(x, *time, *(tensor[: len(x)] for tensor in (damping, *memory)))


def _tag_rows(stages: Stages, ids: list[int], blurred: bool) -> Tensor:
    """Two branches: the tags, then the blurred tags or none."""

    def encode() -> Tensor:
        damping = [1.0, DAMPED] if blurred else [1.0]
        embeddings = read_tensor(stages.umt5.weights, "shared.weight", rows=ids).expand(len(damping), -1, -1)
        hidden = stages.tag_encoder(embeddings, torch.tensor(damping))
        return stages.tag_rows(hidden if blurred else torch.cat([hidden, torch.zeros_like(hidden)]))

    return stages.latest_tags.get((tuple(ids), blurred), encode)


def _lyric_rows(stages: Stages, branches: Sequence[tuple[list[int], float]]) -> Tensor:
    """Each branch is its ids and their damping."""
    ids, damping = zip(*((tuple(own), factor) for own, factor in branches), strict=True)
    return stages.latest_lyrics.get((ids, damping), lambda: stages.lyric_rows(torch.tensor(ids), torch.tensor(damping)))

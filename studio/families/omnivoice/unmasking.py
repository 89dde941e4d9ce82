"""Fills masked grids of codes in a fixed number of steps, the most confident cells first."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from studio.core.errors import StudioError
from studio.families.omnivoice.options import SpeakOptions
from studio.families.omnivoice.predictor import CodePredictor, InputSequence

SAMPLED_SHARE = 0.1  # of the vocabulary, when codes are drawn at random
INVALID_NUMBERS = "OmniVoice gave invalid numbers (NaN); try --precision fp32, or download the model again."


def schedule(cells: int, steps: int, shift: float) -> list[int]:
    """Return how many cells each step fills."""
    evenly = torch.linspace(0, 1, steps + 1)  # in float32, whose rounding decides a few counts
    times = (shift * evenly / (1 + (shift - 1) * evenly)).tolist()
    counts = []
    left = cells
    for start, end in pairwise(times[:-1]):
        counts.append(min(math.ceil(cells * (end - start)), left))
        left -= counts[-1]
    return [*counts, left]


def guided_log_probs(prompted: Tensor, unprompted: Tensor | None, scale: float, mask: int) -> Tensor:
    """Return the codes' log-probabilities under guidance. The mask token takes its share, and is then ruled out."""
    logits = prompted if unprompted is None else prompted + scale * (prompted - unprompted)
    scores = logits.log_softmax(-1)
    scores[..., mask] = -math.inf
    return scores


class CodeGrid:
    """One line's codes [codebooks, frames], which start masked and are filled step by step."""

    def __init__(self, predictor: CodePredictor, prefix: Tensor, frames: int, options: SpeakOptions) -> None:
        self._predictor = predictor
        self._prefix = prefix
        self._options = options
        self.codes = torch.full((predictor.codebooks, frames), predictor.mask, device=predictor.device)
        self.counts = [n for n in schedule(self.codes.numel(), options.steps, options.t_shift) if n > 0]
        self.valid = torch.ones((), dtype=torch.bool, device=predictor.device)

    def rows(self, step: int) -> list[InputSequence]:
        """Return the step's inputs: the prompt and frames, and for guidance the frames alone unless still blank."""
        frames = self._predictor.embed_codes(self.codes)
        prompted = InputSequence(torch.cat([self._prefix, frames]), len(frames))
        return [prompted, InputSequence(frames, len(frames))] if self._options.guidance_scale and step else [prompted]

    def noise(self, generator: torch.Generator) -> tuple[Tensor | None, Tensor | None]:
        """Draw one step's uniform noise: for choosing codes, then for choosing cells."""
        options = self._options
        cells = self.codes.shape
        vocabulary = self._predictor.blank_logits.shape[-1]
        on_codes = torch.rand(*cells, vocabulary, generator=generator) if options.class_temperature else None
        return on_codes, torch.rand(cells, generator=generator) if options.position_temperature else None

    def fill(self, step: int, generator: torch.Generator, prompted: Tensor, unprompted: Tensor | None = None) -> None:
        """Fill this step's share of the masked cells from the logits."""
        options = self._options
        mask = self._predictor.mask
        (on_codes, on_cells) = self.noise(generator)
        if options.guidance_scale and unprompted is None:
            unprompted = self._predictor.blank_logits
        scores = guided_log_probs(prompted, unprompted, options.guidance_scale, mask)
        confidence, codes = scores.max(-1)
        self.valid &= confidence.isfinite().all()
        if on_codes is not None:
            best = scores.topk(math.ceil(SAMPLED_SHARE * scores.shape[-1]))
            likely = torch.full_like(scores, -math.inf).scatter(-1, best.indices, best.values)
            codes = _add_gumbel_noise(likely, options.class_temperature, on_codes).argmax(-1)
        rank = confidence - options.layer_penalty_factor * torch.arange(len(codes), device=codes.device)[:, None]
        if on_cells is not None:
            rank = _add_gumbel_noise(rank, options.position_temperature, on_cells)
        cells = rank.masked_fill(self.codes != mask, -math.inf).flatten().topk(self.counts[step]).indices
        self.codes.view(-1)[cells] = codes.flatten()[cells]


def unmask(predictor: CodePredictor, grids: Sequence[CodeGrid], generator: torch.Generator) -> Iterator[float]:
    """Fill the grids together, yielding the share done.

    Each grid gets the same noise as if they were filled one after another.
    """
    return unmask_each(predictor, grids, [*(_fork_generator(generator, grid) for grid in grids[:-1]), generator])


def unmask_each(
    predictor: CodePredictor, grids: Sequence[CodeGrid], generators: Sequence[torch.Generator]
) -> Iterator[float]:
    """Fill the grids side by side, each with its own generator, yielding the share done."""
    steps = max(len(grid.counts) for grid in grids)
    for step in range(steps):
        yield step / steps
        rows = [grid.rows(step) if step < len(grid.counts) else [] for grid in grids]
        logits = predictor.logits([row for own in rows for row in own])
        for grid, own, source in zip(grids, rows, generators, strict=True):
            if own:
                grid.fill(step, source, *(next(logits) for _ in own))
    if not all(grid.valid for grid in grids):  # asked once, since asking makes a GPU wait
        raise StudioError(INVALID_NUMBERS)


def _fork_generator(generator: torch.Generator, grid: CodeGrid) -> torch.Generator:
    """Return a generator that will give the grid's noise, and advance `generator` past it."""
    own = generator.clone_state()
    for _ in grid.counts:
        grid.noise(generator)
    return own


def _add_gumbel_noise(scores: Tensor, temperature: float, uniform: Tensor) -> Tensor:
    """Add Gumbel noise, so that the largest score is a sample from the softmax."""
    return scores / temperature - torch.log(1e-10 - torch.log(uniform.to(scores.device, non_blocking=True) + 1e-10))

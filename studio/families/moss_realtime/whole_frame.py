"""Samples a frame's 16 codes in one step of fixed shape, which an engine can capture as a CUDA graph.

It chooses what `sampling.py` does. The options are tensors, so one graph serves every request.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from studio.engines.base import Stage
from studio.families.moss_realtime.options import SpeakOptions
from studio.families.moss_realtime.prompt import CODEBOOKS, END
from studio.families.moss_realtime.sampling import mask_special_ids

IDS = END + 1

Draws = tuple[Tensor, Tensor, Tensor]  # settings [4], then which ids are recent and their noise, each [16, ids]


def draw_noise(frames: Tensor, options: SpeakOptions, generator: torch.Generator) -> Draws:
    """Return the settings and noise for the next frame, taking from the generator what 16 `multinomial` calls would."""
    recent = torch.zeros(CODEBOOKS, IDS, dtype=torch.bool).scatter_(1, frames[-options.repetition_window :].T, True)
    noise = torch.ones(CODEBOOKS, IDS)
    top_p = options.top_p if options.temperature else 1
    if options.temperature:
        for row in noise:
            row.exponential_(generator=generator)
    settings = options.repetition_penalty, max(options.temperature, 1e-30), min(options.top_k, IDS), 1 - top_p
    return torch.tensor(settings), recent, noise


def sample_frame(
    unrolled: Callable[[int, int], Stage],
    tables_on: Callable[[torch.device], Sequence[Tensor]],
    hidden: Tensor,
    settings: Tensor,
    recent: Tensor,
    noise: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the codes [B, 16] that follow hidden states [B, width], and whether every logit was finite."""
    step = unrolled(len(hidden), CODEBOOKS)
    codes = list[Tensor]()
    seen = []
    for codebook in range(CODEBOOKS):
        x = tables_on(hidden.device)[codebook - 1].index_select(0, codes[-1]).float() if codes else hidden
        logits = step(x[:, None])[:, 0].float()
        seen.append(logits)
        codes.append(sample_code(mask_special_ids(logits, codebook), settings, recent[:, codebook], noise[:, codebook]))
    return torch.stack(codes, 1), torch.stack(seen).isfinite().all()


def sample_code(logits: Tensor, settings: Tensor, recent: Tensor, noise: Tensor) -> Tensor:
    penalty, temperature, top_k, tail = settings.split(1, 1)
    logits = torch.where(recent, torch.where(logits < 0, logits * penalty, logits / penalty), logits)
    logits = (logits - logits.amax(1, keepdim=True)) / temperature
    kth = logits.sort().values.gather(1, IDS - top_k.long())
    logits = logits.masked_fill(logits < kth, -torch.inf)
    rising, order = logits.sort()
    unlikely = rising.softmax(1).cumsum(1) <= tail
    unlikely[:, -1].fill_(False)
    return (logits.masked_fill(unlikely.scatter(1, order, unlikely), -torch.inf).softmax(1) / noise).argmax(1)

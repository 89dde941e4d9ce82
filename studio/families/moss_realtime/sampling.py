"""Samples one audio code from logits [..., ids]."""

import torch
from torch import Tensor

from studio.families.moss_realtime.options import SpeakOptions
from studio.families.moss_realtime.prompt import END, PAD


def sample_code(logits: Tensor, history: Tensor, options: SpeakOptions, generator: torch.Generator) -> Tensor:
    """Return the next code. `history` holds this codebook's earlier codes, oldest first."""
    logits = penalise_repeats(logits, history, options)
    if options.temperature == 0:
        return logits.argmax(-1)
    return torch.multinomial(probabilities(logits, options), 1, generator=generator)[..., 0]


def mask_special_ids(logits: Tensor, codebook: int) -> Tensor:
    """Rule out the ids that the codec cannot decode, except for the end of speech in the first codebook."""
    ids = torch.arange(logits.shape[-1], device=logits.device)
    return logits.masked_fill((ids >= PAD) & ((ids != END) | (codebook > 0)), -torch.inf)


def penalise_repeats(logits: Tensor, history: Tensor, options: SpeakOptions) -> Tensor:
    recent = history[..., -options.repetition_window :]
    penalty = options.repetition_penalty
    repeated = logits.gather(-1, recent)
    return logits.scatter(-1, recent, torch.where(repeated < 0, repeated * penalty, repeated / penalty))


def probabilities(logits: Tensor, options: SpeakOptions) -> Tensor:
    logits = (logits - logits.amax(-1, keepdim=True)) / max(options.temperature, 1e-30)  # so that none overflows
    kth = logits.topk(min(options.top_k, logits.shape[-1])).values[..., -1:]
    logits = logits.masked_fill(logits < kth, -torch.inf)
    if options.top_p < 1:
        rising, order = logits.sort()
        unlikely = rising.softmax(-1).cumsum(-1) <= 1 - options.top_p
        unlikely[..., -1] = False
        logits = logits.masked_fill(unlikely.scatter(-1, order, unlikely), -torch.inf)
    return logits.softmax(-1)

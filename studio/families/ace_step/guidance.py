"""The guidance formulas, which push the prompted velocity away from the unprompted one."""

import torch.nn.functional as F
from torch import Tensor

APG_MOMENTUM = -0.75
MAX_APG_NORM = 2.5
PER_CHANNEL = (-2, -1)


def cfg(prompted: Tensor, unprompted: Tensor, scale: float) -> Tensor:
    """Apply classifier-free guidance."""
    return unprompted + scale * (prompted - unprompted)


def cfg_star(prompted: Tensor, unprompted: Tensor, scale: float) -> Tensor:
    """Apply CFG-Zero*, which first scales the unprompted velocity to fit the prompted one."""
    fit = (prompted * unprompted).sum() / (unprompted.square().sum() + 1e-8)
    return cfg(prompted, fit * unprompted, scale)


def cfg_separate(
    prompted: Tensor, unprompted: Tensor, tags_only: Tensor, text_scale: float, lyric_scale: float
) -> Tensor:
    """Apply classifier-free guidance with one scale for the tags and another for the lyrics."""
    return (1 - text_scale) * unprompted + (text_scale - lyric_scale) * tags_only + lyric_scale * prompted


class AdaptiveProjectedGuidance:
    """Adaptive projected guidance (APG), which keeps only the push that is orthogonal to the prompted velocity.

    It has momentum, so each run of a sampler needs its own.
    """

    def __init__(self, momentum: float = APG_MOMENTUM) -> None:
        self._momentum = momentum
        self._push: Tensor | float = 0.0

    def __call__(self, prompted: Tensor, unprompted: Tensor, scale: float) -> Tensor:
        self._push = push = prompted - unprompted + self._momentum * self._push
        push = push * (MAX_APG_NORM / push.norm(dim=PER_CHANNEL, keepdim=True)).clamp(max=1)
        direction = F.normalize(prompted.flatten(2), dim=2).view_as(prompted)
        across = push - (push * direction).sum(PER_CHANNEL, keepdim=True) * direction
        return prompted + (scale - 1) * across

"""The noise levels and guidance scales of each step. It needs no torch, so the web UI can estimate a job's time."""

from collections.abc import Sequence

SAMPLE_RATE = 44_100
MEL_HOP = 512
MELS_PER_FRAME = 8
FRAME_SAMPLES = MEL_HOP * MELS_PER_FRAME  # samples
FRAME_S = FRAME_SAMPLES / SAMPLE_RATE
WINDOW_FRAMES = 2583  # frames: the 240 s that the model was trained on


def frame_count(seconds: float) -> int:
    return int(seconds * SAMPLE_RATE / MEL_HOP / MELS_PER_FRAME)


def shift_sigma(sigma: float) -> float:
    """Shift a noise level upwards, so that more of the steps are spent at high noise."""
    return 3 * sigma / (1 + 2 * sigma)


def noise_levels(steps: int, top: float = 1.0) -> list[float]:
    """Return shifted noise levels from `top` down to 0. The lowest is shifted twice, as in the original."""
    stride = (shift_sigma(0.001) - top) / max(steps - 1, 1)
    return [*(shift_sigma(top + stride * step) for step in range(steps)), 0.0]


def picked_noise_levels(oss_steps: Sequence[int]) -> list[float]:
    """Return the levels of chosen steps (from 1) of a longer schedule, shifted again as in the original."""
    levels = noise_levels(max(oss_steps))
    return [*(shift_sigma(levels[step - 1]) for step in oss_steps), 0.0]


def guidance_scales(steps: int, scale: float, interval: float, decay: float, floor: float) -> dict[int, float]:
    """Return the scale of each guided call. With Heun, calls outnumber steps, so these fall in the first half."""
    if scale in (0, 1):
        return {}
    first = int(steps * ((1 - interval) / 2))
    end = int(steps * (interval / 2 + 0.5))
    span = max(end - first - 1, 1)
    return {call: scale - (scale - floor) * decay * (call - first) / span for call in range(first, end)}

"""Sound of any length, made a block at a time so that memory stays flat."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from studio.audio.blocks import BLOCK_S
from studio.audio.pauses import Span
from studio.core.events import Audio

DUCKED_DB, DUCKING_S, MIN_RISE_S = -12.0, 0.4, 1.5  # music stays down through a shorter pause
LOOP_FADE_S, BED_FADE_S = 1.0, 2.0


def mix(sounds: Iterable[tuple[float, Audio]], seconds: float, rate: int, channels: int) -> Iterator[Audio]:
    """Each sound from its start, in seconds. They come in that order, and may overlap."""
    waiting = ((round(start_s * rate), audio.samples) for start_s, audio in sounds)
    upcoming, sounding, length = next(waiting, None), [], round(seconds * rate)
    for first in range(0, length, BLOCK_S * rate):
        last = min(first + BLOCK_S * rate, length)
        while upcoming and upcoming[0] < last:
            sounding.append(upcoming)
            upcoming = next(waiting, None)
        block = np.zeros((channels, last - first), np.float32)
        for start, samples in sounding:
            part, at = samples[:, max(first - start, 0) : last - start], max(start - first, 0)
            block[:, at : at + part.shape[1]] += part
        sounding = [(start, samples) for start, samples in sounding if start + samples.shape[1] > last]
        yield Audio(block, rate)


def add_background_music(
    blocks: Iterable[Audio], music: Audio, during: Span, speech: Sequence[Span]
) -> Iterator[Audio]:
    """With the music looped underneath, and turned down from just before any speech until just after it."""
    loop, (times, gains), first = _looped(music), _ducking(speech), 0
    for block in blocks:
        positions = first + np.arange(block.samples.shape[1])
        now_s, first = positions / block.rate, first + len(positions)
        edges = (np.minimum(now_s - during.start_s, during.end_s - now_s) / BED_FADE_S).clip(0, 1)
        bed = loop[:, (positions - round(during.start_s * block.rate)) % loop.shape[1]]
        yield Audio(block.samples + bed * (edges * np.interp(now_s, times, gains)).astype(np.float32), block.rate)


def _looped(music: Audio) -> np.ndarray:
    """With its end faded over its start."""
    fade = min(round(LOOP_FADE_S * music.rate), music.samples.shape[1] // 4)
    angles = (np.arange(fade, dtype=np.float32) + 0.5) / fade * np.pi / 2
    loop = music.samples[:, :-fade].copy()
    loop[:, :fade] = loop[:, :fade] * np.sin(angles) + music.samples[:, -fade:] * np.cos(angles)
    return loop


def _ducking(speech: Sequence[Span]) -> tuple[np.ndarray, np.ndarray]:
    stretches: list[list[float]] = []
    for span in speech:
        if stretches and span.start_s - stretches[-1][1] < MIN_RISE_S:
            stretches[-1][1] = max(stretches[-1][1], span.end_s)
        else:
            stretches.append([span.start_s, span.end_s])
    times, low = [[start - DUCKING_S, start, end, end + DUCKING_S] for start, end in stretches], 10 ** (DUCKED_DB / 20)
    return np.ravel(times), np.tile([1, low, low, 1], len(stretches))

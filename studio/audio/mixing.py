"""Mixing timed clips and background music into one track, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from studio.audio.blocks import BLOCK_S
from studio.audio.levels import db_to_amplitude
from studio.audio.pauses import Span
from studio.core.events import Audio

DUCKED_DB = -12.0  # the music's gain under speech
DUCKING_S = 0.4  # how long the music takes to go down or come up
MIN_UNDUCKED_PAUSE_S = 1.5  # the music stays down through a shorter pause
LOOP_FADE_S = 1.0
MUSIC_FADE_S = 2.0


def mix(sounds: Iterable[tuple[float, Audio]], seconds: float, rate: int, channels: int) -> Iterator[Audio]:
    """Yield a track in which each sound begins at its start time. Sounds come in that order, and may overlap."""
    waiting = ((round(start_s * rate), audio.samples) for start_s, audio in sounds)
    upcoming = next(waiting, None)
    sounding = []
    length = round(seconds * rate)
    for first in range(0, length, BLOCK_S * rate):
        last = min(first + BLOCK_S * rate, length)
        while upcoming and upcoming[0] < last:
            sounding.append(upcoming)
            upcoming = next(waiting, None)
        block = np.zeros((channels, last - first), np.float32)
        for start, samples in sounding:
            part = samples[:, max(first - start, 0) : last - start]
            offset = max(start - first, 0)
            block[:, offset : offset + part.shape[1]] += part
        sounding = [(start, samples) for start, samples in sounding if start + samples.shape[1] > last]
        yield Audio(block, rate)


def add_background_music(
    blocks: Iterable[Audio], music: Audio, during: Span, speech: Sequence[Span]
) -> Iterator[Audio]:
    """Yield the blocks with the music looped underneath, and ducked wherever there is speech."""
    loop = _make_seamless_loop(music)
    curve_times, curve_gains = _ducking_curve(speech)
    first = 0
    for block in blocks:
        positions = first + np.arange(block.samples.shape[1])
        first += len(positions)
        times = positions / block.rate
        fades = (np.minimum(times - during.start_s, during.end_s - times) / MUSIC_FADE_S).clip(0, 1)
        gains = (fades * np.interp(times, curve_times, curve_gains)).astype(np.float32)
        background = loop[:, (positions - round(during.start_s * block.rate)) % loop.shape[1]]
        yield Audio(block.samples + background * gains, block.rate)


def _make_seamless_loop(music: Audio) -> np.ndarray:
    """Return the music's samples with the end crossfaded into the start."""
    fade = min(round(LOOP_FADE_S * music.rate), music.samples.shape[1] // 4)
    angles = (np.arange(fade, dtype=np.float32) + 0.5) / fade * np.pi / 2
    loop = music.samples[:, :-fade].copy()
    loop[:, :fade] = loop[:, :fade] * np.sin(angles) + music.samples[:, -fade:] * np.cos(angles)
    return loop


def _ducking_curve(speech: Sequence[Span]) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and the gains of the corners of the music's volume curve."""
    stretches: list[list[float]] = []
    for span in speech:
        if stretches and span.start_s - stretches[-1][1] < MIN_UNDUCKED_PAUSE_S:
            stretches[-1][1] = max(stretches[-1][1], span.end_s)
        else:
            stretches.append([span.start_s, span.end_s])
    times = [[start - DUCKING_S, start, end, end + DUCKING_S] for start, end in stretches]
    low = db_to_amplitude(DUCKED_DB)
    return np.ravel(times), np.tile([1, low, low, 1], len(stretches))

"""Changing the sample rate."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from studio.core.events import Audio


def resample(audio: Audio, rate: int) -> Audio:
    return audio if rate == audio.rate else Audio(soxr.resample(audio.samples.T, audio.rate, rate).T, rate)


def resample_stream(pieces: Iterable[Audio], input_rate: int, rate: int) -> Iterator[Audio]:
    """Resample mono sound that comes in pieces, with no click between them."""
    if input_rate == rate:
        yield from pieces
        return
    resampler = soxr.ResampleStream(input_rate, rate, 1)
    for piece in pieces:
        yield Audio(resampler.resample_chunk(piece.samples[0])[None], rate)
    yield Audio(resampler.resample_chunk(np.zeros(0, np.float32), last=True)[None], rate)

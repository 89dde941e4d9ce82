"""This module fits a model's output to its source, so that audio which was not asked to change stays as it was."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from studio.audio.levels import ceiling_for_source, fade_edges, loudness, match_level, round_to_24_bits
from studio.audio.resampling import resample
from studio.audio.splicing import Ramps, equal_power_ramps, splice
from studio.core.events import Audio
from studio.music.options import CROSSFADE_S, AdditionOptions, AudioSourceOptions, SpanOptions

MARGIN_FRAMES = 2  # frames decoded on each side of a change, to cover the crossfade and the resampler's edges


@dataclass(frozen=True)
class NewPart:
    """The decoded audio of one changed part of a song, with its margins."""

    audio: Audio
    start_s: float  # on the source's clock, so it is negative for music added before it


def add_margins(span: range, frames: int) -> range:
    """Return the frames to decode for a change to these, in a song of `frames`."""
    return range(max(span.start - MARGIN_FRAMES, 0), min(span.stop + MARGIN_FRAMES, frames))


def splice_into_source(
    source: Audio, parts: Sequence[NewPart], options: AudioSourceOptions, ramps: Ramps = equal_power_ramps
) -> Audio:
    """Return the finished song, given the source and the new parts in order."""
    rate = source.rate
    length = source.samples.shape[1]

    def new_samples(part: NewPart, first: int, last: int) -> np.ndarray:
        """Return the new audio between two of the source's sample positions, with the source's channels."""
        samples = _slice_samples(resample(part.audio, rate), first - round(part.start_s * rate), last - first)
        return samples if len(source.samples) == 2 else samples.mean(0, keepdims=True)

    fade = round(CROSSFADE_S * rate)
    if isinstance(options, SpanOptions):
        start_s, end_s = options.span_s()
        first = round(start_s * rate)
        last = min(round(end_s * rate), length)
        return splice(source, new_samples(parts[0], first, last), first, fade, ramps)
    if isinstance(options, AdditionOptions):
        song = source
        before = round(options.before * rate)
        after = round(options.after * rate)
        if after:
            song = splice(song, new_samples(parts[-1], length - fade, length + after), length - fade, fade, ramps)
        return splice(song, new_samples(parts[0], -before, fade), -before, fade, ramps) if before else song
    # Nothing of a dull source is left to hold the rate down.
    whole = resample(parts[0].audio, max(rate, parts[0].audio.rate))
    trimmed = fade_edges(Audio(_slice_samples(whole, 0, round(source.seconds * whole.rate)), whole.rate))
    return round_to_24_bits(match_level(trimmed, loudness(source), loudness, ceiling_for_source(source)))


def _slice_samples(audio: Audio, first: int, count: int) -> np.ndarray:
    """Return `count` samples from `first`, repeating an end sample where rounding reaches past it."""
    return audio.samples.take(np.arange(first, first + count), axis=1, mode="clip")

"""Splices the model's output into its source, so that audio which was not asked to change stays as it was."""

from collections.abc import Sequence

import numpy as np

from studio.audio.levels import ceiling_for_source, fade_edges, loudness, match_level, round_to_24_bits
from studio.audio.resampling import resample
from studio.audio.splicing import splice
from studio.core.events import Audio
from studio.families.ace_step.frame_layout import CROSSFADE_S, FrameLayout
from studio.families.ace_step.options import ExtendOptions, RepaintOptions, SourceOptions
from studio.families.ace_step.schedule import FRAME_S, SAMPLE_RATE

MARGIN_FRAMES = 2  # frames decoded on each side of a change, to cover the crossfade and the resampler's edges


def frames_to_decode(layout: FrameLayout) -> list[range]:
    return [
        range(max(span.start - MARGIN_FRAMES, 0), min(span.stop + MARGIN_FRAMES, layout.frames))
        for span in layout.changes()
    ]


def splice_into_source(source: Audio, pieces: Sequence[Audio], options: SourceOptions) -> Audio:
    """Return the finished song, given the source and the decoded audio of each span of `frames_to_decode`."""
    layout = options.frame_layout()
    rate = source.rate
    length = source.samples.shape[1]
    starts_s = [(span.start - layout.before) * FRAME_S for span in frames_to_decode(layout)]  # on the source's clock

    def new_samples(index: int, first: int, last: int) -> np.ndarray:
        """Return the new audio between two of the source's sample positions, with the source's channels."""
        samples = _slice_samples(resample(pieces[index], rate), first - round(starts_s[index] * rate), last - first)
        return samples if len(source.samples) == 2 else samples.mean(0, keepdims=True)

    fade = round(CROSSFADE_S * rate)
    if isinstance(options, RepaintOptions):
        start_s, end_s = options.span_s()
        first = round(start_s * rate)
        last = min(round(end_s * rate), length)
        return splice(source, new_samples(0, first, last), first, fade)
    if isinstance(options, ExtendOptions):
        song = source
        before = round(options.before * rate)
        after = round(options.after * rate)
        if after:
            song = splice(song, new_samples(-1, length - fade, length + after), length - fade, fade)
        return splice(song, new_samples(0, -before, fade), -before, fade) if before else song
    whole = resample(pieces[0], max(rate, SAMPLE_RATE))  # nothing of a dull source is left to hold the rate down
    trimmed = fade_edges(Audio(_slice_samples(whole, 0, round(source.seconds * whole.rate)), whole.rate))
    return round_to_24_bits(match_level(trimmed, loudness(source), loudness, ceiling_for_source(source)))


def _slice_samples(audio: Audio, first: int, count: int) -> np.ndarray:
    """Return `count` samples from `first`, repeating an end sample where rounding reaches past it."""
    return audio.samples.take(np.arange(first, first + count), axis=1, mode="clip")

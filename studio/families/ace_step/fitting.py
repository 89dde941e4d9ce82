"""Fitting the model's output to its source, so that everything that was not asked to change stays as it was."""

from collections.abc import Sequence

import numpy as np

from studio.audio.levels import ceiling_for_source, fade_edges, loudness, match_level, round_to_24_bits
from studio.audio.resampling import resample
from studio.audio.splicing import splice
from studio.core.events import Audio
from studio.families.ace_step.canvas import CROSSFADE_S, Canvas
from studio.families.ace_step.options import ExtendOptions, RepaintOptions, SourceOptions
from studio.families.ace_step.schedule import FRAME_S, SAMPLE_RATE

MARGIN = 2  # frames decoded on each side of a change, to cover the crossfade and the resampler's edges


def frames_to_decode(canvas: Canvas) -> list[range]:
    return [range(max(span.start - MARGIN, 0), min(span.stop + MARGIN, canvas.frames)) for span in canvas.changes()]


def fitted(source: Audio, pieces: Sequence[Audio], options: SourceOptions) -> Audio:
    """`pieces` are the sound of `frames_to_decode`."""
    canvas, rate, length = options.canvas(), source.rate, source.samples.shape[1]
    starts_s = [(span.start - canvas.before) * FRAME_S for span in frames_to_decode(canvas)]  # on the source's clock

    def new(index: int, first: int, last: int) -> np.ndarray:
        """The new sound from one of the source's sample positions to another, with the source's channels."""
        samples = _cut(resample(pieces[index], rate), first - round(starts_s[index] * rate), last - first)
        return samples if len(source.samples) == 2 else samples.mean(0, keepdims=True)

    fade = round(CROSSFADE_S * rate)
    if isinstance(options, RepaintOptions):
        start_s, end_s = options.span_s()
        first, last = round(start_s * rate), min(round(end_s * rate), length)
        return splice(source, new(0, first, last), first, fade)
    if isinstance(options, ExtendOptions):
        song, before, after = source, round(options.before * rate), round(options.after * rate)
        if after:
            song = splice(song, new(-1, length - fade, length + after), length - fade, fade)
        return splice(song, new(0, -before, fade), -before, fade) if before else song
    whole = resample(pieces[0], max(rate, SAMPLE_RATE))  # nothing of a dull source is left to hold the rate down
    trimmed = fade_edges(Audio(_cut(whole, 0, round(source.seconds * whole.rate)), whole.rate))
    return round_to_24_bits(match_level(trimmed, loudness(source), loudness, ceiling_for_source(source)))


def _cut(audio: Audio, first: int, count: int) -> np.ndarray:
    """Rounding may ask for a sample or so beyond either end."""
    return audio.samples.take(np.arange(first, first + count), axis=1, mode="clip")

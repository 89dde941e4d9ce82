"""Splicing generated audio into a song, without changing the rest of the song."""

from itertools import pairwise, takewhile

import numpy as np

from studio.audio.levels import ceiling_for_source, fade_edges, limit_peaks, match_level, power_db, round_to_24_bits
from studio.core.events import Audio

CONTEXT_S = 10.0  # on each side, whose level the new part takes
MAX_FADE_S, FADE_DB_PER_S = 30, 0.5
PAUSE_BELOW_DB = 30.0  # surroundings this far below the song are a pause, not a level to match


def splice(song: Audio, new: np.ndarray, first: int, fade: int) -> Audio:
    """Return the song with `new` in place from sample `first` on. The song grows if `new` reaches past either end.

    The crossfades use the first and last `fade` samples of `new`, so no sample outside it changes.
    """
    length = song.samples.shape[1]
    last = first + new.shape[1]
    ceiling = ceiling_for_source(song)
    part = fade_edges(match_level(Audio(new, song.rate), _level_around(song, first, last), power_db, ceiling)).samples
    # The crossfade keeps the power constant, since the two sounds are unrelated in phase.
    fade = min(fade, new.shape[1] // 2)
    angles = (np.arange(fade, dtype=np.float32) + 0.5) / fade * np.pi / 2
    rising, falling = np.sin(angles), np.cos(angles)
    if first > 0:
        part[:, :fade] = part[:, :fade] * rising + song.samples[:, first : first + fade] * falling
    if last < length:
        part[:, -fade:] = part[:, -fade:] * falling + song.samples[:, last - fade : last] * rising
    part = round_to_24_bits(limit_peaks(Audio(part, song.rate), ceiling)).samples
    return Audio(np.concatenate([song.samples[:, : max(first, 0)], part, song.samples[:, last:]], axis=1), song.rate)


def _level_around(song: Audio, first: int, last: int) -> float:
    """Return the power, in decibels, of the song on either side of the samples from `first` to `last`."""
    before = song.samples[:, : max(first, 0)][:, ::-1]  # reversed, so that both sides start at the join
    after = song.samples[:, last:]
    if first < 0 or last > song.samples.shape[1]:  # an extension should match the song, not its fade
        before, after = _skip_fade(before, song.rate), _skip_fade(after, song.rate)
    context = round(CONTEXT_S * song.rate)
    around_db = power_db(Audio(np.concatenate([before[:, :context], after[:, :context]], axis=1), song.rate))
    song_db = power_db(song)
    return around_db if around_db > song_db - PAUSE_BELOW_DB else song_db


def _skip_fade(samples: np.ndarray, rate: int) -> np.ndarray:
    """Drop whole seconds from the start for as long as each is clearly quieter than the next."""
    seconds = min(samples.shape[1] // rate, MAX_FADE_S)
    levels = [power_db(Audio(samples[:, second * rate : (second + 1) * rate], rate)) for second in range(seconds)]
    rising = list(takewhile(lambda pair: pair[0] <= pair[1] - FADE_DB_PER_S, pairwise(levels)))
    return samples[:, len(rising) * rate :]

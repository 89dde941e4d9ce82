"""Splicing generated audio into a song, without changing the rest of the song."""

from collections.abc import Callable
from itertools import pairwise, takewhile

import numpy as np

from studio.audio.levels import ceiling_for_source, fade_edges, limit_peaks, match_level, power_db, round_to_24_bits
from studio.core.events import Audio

CONTEXT_S = 10.0  # on each side, whose level the new part takes
MAX_FADE_S, FADE_DB_PER_S = 30, 0.5
PAUSE_BELOW_DB = 30.0  # surroundings this far below the song are a pause, not a level to match

Ramps = Callable[[int], tuple[np.ndarray, np.ndarray]]  # gives a crossfade's rising and falling gains


def equal_power_ramps(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return gains that keep the power constant, for two sounds that are unrelated in phase."""
    angles = (np.arange(length, dtype=np.float32) + 0.5) / length * np.pi / 2
    return np.sin(angles), np.cos(angles)


def linear_ramps(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return gains that add up to 1, for two sounds that are much the same where they meet."""
    rising = np.arange(1, length + 1, dtype=np.float32) / (length + 1)
    return rising, 1 - rising


def splice(song: Audio, new: np.ndarray, first: int, fade: int, ramps: Ramps = equal_power_ramps) -> Audio:
    """Return the song with `new` in place from sample `first` on. The song grows if `new` reaches past either end.

    The crossfades use the first and last `fade` samples of `new`, so no sample outside it changes.
    """
    last = first + new.shape[1]
    ceiling = ceiling_for_source(song)
    part = fade_edges(match_level(Audio(new, song.rate), _level_around(song, first, last), power_db, ceiling)).samples
    part = crossfade_edges(song.samples, part, first, fade, ramps)
    part = round_to_24_bits(limit_peaks(Audio(part, song.rate), ceiling)).samples
    return Audio(np.concatenate([song.samples[:, : max(first, 0)], part, song.samples[:, last:]], axis=1), song.rate)


def crossfade_edges(song: np.ndarray, new: np.ndarray, first: int, fade: int, ramps: Ramps) -> np.ndarray:
    """Return `new`, which goes at sample `first` of the song, crossfaded with the song at each end that lies in it."""
    part = new.copy()
    last = first + part.shape[1]
    fade = min(fade, part.shape[1] // 2)
    rising, falling = ramps(fade)
    if first > 0:
        part[:, :fade] = part[:, :fade] * rising + song[:, first : first + fade] * falling
    if last < song.shape[1]:
        part[:, -fade:] = part[:, -fade:] * falling + song[:, last - fade : last] * rising
    return part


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

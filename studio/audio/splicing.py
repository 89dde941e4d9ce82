"""Putting new sound into a song without touching the rest of it."""

from itertools import pairwise, takewhile

import numpy as np

from studio.audio.levels import ceiling_for_source, fade_edges, limit_peaks, match_level, power_db, round_to_24_bits
from studio.core.events import Audio

CONTEXT_S = 10.0  # on each side, whose level the new part takes
MAX_FADE_S, FADE_DB_PER_S = 30, 0.5
HUSH_DB = 30.0  # surroundings this far below the song are a pause, not a level to match


def splice(song: Audio, new: np.ndarray, first: int, fade: int) -> Audio:
    """`new` replaces the song from sample `first` on, and lengthens it if it reaches past either end.

    Where it meets the song, its own first or last `fade` samples cross over, so no sample outside it changes.
    """
    length, last = song.samples.shape[1], first + new.shape[1]
    ceiling = ceiling_for_source(song)
    part = fade_edges(match_level(Audio(new, song.rate), _level_around(song, first, last), power_db, ceiling)).samples
    # Equal power, since the two sounds are unrelated in phase.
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
    before, after = song.samples[:, : max(first, 0)][:, ::-1], song.samples[:, last:]  # each running away from the join
    if first < 0 or last > song.samples.shape[1]:  # an extension carries on the song, not its fade
        before, after = (_past_the_fade(side, song.rate) for side in (before, after))
    reach = round(CONTEXT_S * song.rate)
    around, whole = (
        power_db(Audio(np.concatenate([before[:, :reach], after[:, :reach]], axis=1), song.rate)),
        power_db(song),
    )
    return around if around > whole - HUSH_DB else whole


def _past_the_fade(samples: np.ndarray, rate: int) -> np.ndarray:
    """Without its first seconds, for as long as each is clearly quieter than the next."""
    levels = [
        power_db(Audio(samples[:, n * rate : (n + 1) * rate], rate))
        for n in range(samples.shape[1] // rate)[:MAX_FADE_S]
    ]
    seconds = sum(1 for _ in takewhile(lambda pair: pair[0] <= pair[1] - FADE_DB_PER_S, pairwise(levels)))
    return samples[:, seconds * rate :]

"""Loudness, fades and outlines. SciPy is imported where it is used, so that the page need not wait for it."""

import math
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from studio.core.events import Audio

CEILING_DB = -1.0  # of a take's true peak
PEAK_CEILING = 10 ** (CEILING_DB / 20)
PEAK_MARGIN = 0.985  # meters interpolate in different ways, so the limiter stays this far inside its ceiling
GATE_S = 0.4  # loudness is measured in blocks of this length (ITU-R BS.1770)
MAX_BOOST_DB = 20.0  # beyond this, a quiet take would be mostly noise
MAX_LIMITING_DB = 12.0  # beyond this, a take is left quieter than its target
EDGE_FADE_S = 0.005
LIMITER_S = 0.003  # the gain eases over twice this time, before a peak and after it
MATCHING_ROUNDS, MATCHED_WITHIN_DB = 6, 0.1

Measure = Callable[[Audio], float]  # in decibels; minus infinity for silence


def peak(audio: Audio) -> float:
    return float(max(audio.samples.max(initial=0), -audio.samples.min(initial=0)))


def power_db(audio: Audio) -> float:
    """Unweighted, so that it suits spans of any length."""
    mean_square = float(np.mean(np.square(audio.samples), dtype=np.float64)) if audio.samples.size else 0
    return 10 * math.log10(mean_square) if mean_square else -math.inf


def loudness(audio: Audio) -> float:
    """Return the LUFS that a BS.1770 meter reads from a file of this sound, in which mono counts once."""
    import pyloudnorm

    if audio.seconds <= GATE_S:
        return power_db(audio) + 10 * math.log10(len(audio.samples))
    return pyloudnorm.Meter(audio.rate).integrated_loudness(audio.samples.T)


def amplitude_to_db(level: float) -> float:
    return 20 * math.log10(level) if level else -math.inf


def db_to_amplitude(level_db: float) -> float:
    return 10 ** (level_db / 20)


def ceiling_for_source(source: Audio) -> float:
    """New sound may peak as high as its source does, short of full scale."""
    return min(max(peak(source), PEAK_CEILING), 0.99)


def apply_gain(audio: Audio, gain: float) -> Audio:
    return Audio(audio.samples * np.float32(gain), audio.rate)


def normalize_loudness(audio: Audio, target_lufs: float) -> Audio:
    """One gain for the whole take: to the target loudness, or less if a peak would pass the ceiling."""
    if not math.isfinite(lufs := loudness(audio)):
        return limit_peaks(audio)
    return apply_gain(audio, min(10 ** (min(target_lufs - lufs, MAX_BOOST_DB) / 20), PEAK_CEILING / peak(audio)))


def master(audio: Audio, target_lufs: float, ceiling: float = PEAK_CEILING) -> Audio:
    """Bring sound to the target loudness with its true peak under the ceiling, unless it is only noise or clicks."""
    most_gain_db = min(MAX_BOOST_DB, amplitude_to_db(ceiling) - amplitude_to_db(peak(audio)) + MAX_LIMITING_DB)
    return match_level(audio, target_lufs, loudness, ceiling, most_gain_db)


def match_level(
    audio: Audio, target_db: float, measure: Measure, ceiling: float, most_gain_db: float = math.inf
) -> Audio:
    """Brought to a level, with peaks limited rather than clipped. Limiting loses level, so it takes a few rounds."""
    if not math.isfinite(gain_db := target_db - measure(audio)):
        return limit_peaks(audio, ceiling)
    for _ in range(MATCHING_ROUNDS):
        result = limit_peaks(apply_gain(audio, db_to_amplitude(min(gain_db, most_gain_db))), ceiling)
        shortfall = target_db - measure(result)
        if gain_db >= most_gain_db or not MATCHED_WITHIN_DB < abs(shortfall) < math.inf:
            break
        gain_db += shortfall
    return result


def limit_peaks(audio: Audio, ceiling: float = PEAK_CEILING) -> Audio:
    """Turn the sound down smoothly around every true peak that would pass the ceiling."""
    from scipy.ndimage import minimum_filter1d, uniform_filter1d

    ceiling *= PEAK_MARGIN
    if (levels := true_peak_levels(audio, ceiling)).max(initial=0) <= ceiling:
        return audio
    width = 2 * round(LIMITER_S * audio.rate) + 1
    # Each gain averages minima whose windows all hold its own sample, so none is too high.
    gains = uniform_filter1d(minimum_filter1d(ceiling / np.maximum(levels, ceiling), width), width)
    return Audio(audio.samples * gains, audio.rate)


def fade_edges(audio: Audio) -> Audio:
    """Ease both ends to zero, so that neither clicks."""
    samples = audio.samples.copy()
    ramp = np.linspace(0, 1, min(round(EDGE_FADE_S * audio.rate), samples.shape[1] // 2), dtype=np.float32)
    samples[:, : len(ramp)] *= ramp
    samples[:, samples.shape[1] - len(ramp) :] *= ramp[::-1]
    return Audio(samples, audio.rate)


def round_to_24_bits(audio: Audio) -> Audio:
    """Rounded to what a 24-bit file holds. Samples that came from one are unchanged."""
    full = np.float32(2**23)
    return Audio(np.rint(audio.samples * full).clip(-full, full - 1) / full, audio.rate)


def waveform_bars(audio: Audio, bars: int) -> list[int]:
    """The level of each of `bars` equal spans, from 0 to 100, for drawing a waveform."""
    levels = np.array([np.sqrt(np.mean(span**2)) for span in np.array_split(audio.samples, bars, axis=1) if span.size])
    return np.rint(100 * levels / max(levels.max(), 1e-9)).astype(int).tolist()


TRUE_PEAK_RADIUS = 16  # samples on each side of a point that its height is interpolated from
POINTS_PER_SAMPLE = 8
MAX_OVERSHOOT = 2  # how many times higher than both its neighbouring samples a peak may be
BATCH = 2**14  # samples that are interpolated at once

_DISTANCES = np.arange(-TRUE_PEAK_RADIUS, TRUE_PEAK_RADIUS + 1)[:, None] - np.linspace(-1, 1, 2 * POINTS_PER_SAMPLE + 1)
_TAPS = (np.sinc(_DISTANCES) * np.cos(np.pi / 2 * _DISTANCES / (TRUE_PEAK_RADIUS + 1)) ** 2).astype(np.float32)


def true_peak_levels(audio: Audio, of_interest: float) -> np.ndarray:
    """Return the highest level of any channel around each sample. Levels below `of_interest` may read low."""
    result = np.abs(audio.samples).max(0, initial=0)
    for channel in audio.samples:
        if (loud := np.flatnonzero(np.abs(channel) > of_interest / MAX_OVERSHOOT)).size:
            windows = sliding_window_view(np.pad(channel, TRUE_PEAK_RADIUS), 2 * TRUE_PEAK_RADIUS + 1)
            for batch in np.split(loud, range(BATCH, len(loud), BATCH)):
                # BLAS would round differently with each number of threads, so the same mix would not repeat.
                between = np.einsum("wt,pt->pw", windows[batch], _TAPS.T.copy())
                result[batch] = np.maximum(result[batch], np.abs(between).max(0))
    return result

"""Measuring and changing levels: loudness, true peaks, limiting and fades.

SciPy and pyloudnorm are imported where they are used, so that the web UI starts without waiting for them.
"""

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
MAX_MATCHING_ROUNDS = 6
MATCHING_TOLERANCE_DB = 0.1

TRUE_PEAK_RADIUS = 16  # samples on each side of a point that its level is interpolated from
OVERSAMPLING = 8
MAX_TRUE_PEAK_RATIO = 2  # how many times higher than both its neighbouring samples a peak may be
TRUE_PEAK_BATCH = 2**14  # samples that are interpolated at once
# Windowed sinc filters [points, taps], which interpolate the points from the sample before to the sample after.
_DISTANCES = np.arange(-TRUE_PEAK_RADIUS, TRUE_PEAK_RADIUS + 1) - np.linspace(-1, 1, 2 * OVERSAMPLING + 1)[:, None]
_TAPS = (np.sinc(_DISTANCES) * np.cos(np.pi / 2 * _DISTANCES / (TRUE_PEAK_RADIUS + 1)) ** 2).astype(np.float32)

LevelMeter = Callable[[Audio], float]  # in decibels; minus infinity for silence


def peak(audio: Audio) -> float:
    """Return the largest absolute sample value."""
    return float(max(audio.samples.max(initial=0), -audio.samples.min(initial=0)))


def true_peak_levels(audio: Audio, threshold: float) -> np.ndarray:
    """Return the highest level of any channel around each sample, between samples too (ITU-R BS.1770).

    Levels below `threshold` may read low, because quiet samples are not interpolated.
    """
    levels = np.abs(audio.samples).max(0, initial=0)
    for channel in audio.samples:
        loud = np.flatnonzero(np.abs(channel) > threshold / MAX_TRUE_PEAK_RATIO)
        if not loud.size:
            continue
        windows = sliding_window_view(np.pad(channel, TRUE_PEAK_RADIUS), 2 * TRUE_PEAK_RADIUS + 1)
        for batch in np.split(loud, range(TRUE_PEAK_BATCH, len(loud), TRUE_PEAK_BATCH)):
            # A matrix multiplication in BLAS rounds differently for each thread count, so a mix would not repeat.
            interpolated = np.einsum("wt,pt->pw", windows[batch], _TAPS)
            levels[batch] = np.maximum(levels[batch], np.abs(interpolated).max(0))
    return levels


def power_db(audio: Audio) -> float:
    """Return the mean power in decibels. Unlike loudness it is unweighted, and suits spans of any length."""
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
    """Return the highest peak allowed in audio made from `source`: the source's own, short of full scale."""
    return min(max(peak(source), PEAK_CEILING), 0.99)


def apply_gain(audio: Audio, gain: float) -> Audio:
    return Audio(audio.samples * np.float32(gain), audio.rate)


def normalize_loudness(audio: Audio, target_lufs: float) -> Audio:
    """Apply one gain that reaches the target loudness, or a lower gain if a peak would pass the ceiling."""
    if not math.isfinite(lufs := loudness(audio)):
        return limit_peaks(audio)
    gain = db_to_amplitude(min(target_lufs - lufs, MAX_BOOST_DB))
    return apply_gain(audio, min(gain, PEAK_CEILING / peak(audio)))


def master(audio: Audio, target_lufs: float, ceiling: float = PEAK_CEILING) -> Audio:
    """Bring sound to the target loudness with its true peak under the ceiling, unless it is only noise or clicks."""
    max_gain_db = min(MAX_BOOST_DB, amplitude_to_db(ceiling) - amplitude_to_db(peak(audio)) + MAX_LIMITING_DB)
    return match_level(audio, target_lufs, loudness, ceiling, max_gain_db)


def match_level(
    audio: Audio, target_db: float, measure: LevelMeter, ceiling: float, max_gain_db: float = math.inf
) -> Audio:
    """Bring audio to a level, limiting its peaks. Limiting lowers the level, so this takes a few rounds."""
    if not math.isfinite(gain_db := target_db - measure(audio)):
        return limit_peaks(audio, ceiling)
    for _ in range(MAX_MATCHING_ROUNDS):
        result = limit_peaks(apply_gain(audio, db_to_amplitude(min(gain_db, max_gain_db))), ceiling)
        shortfall = target_db - measure(result)
        if gain_db >= max_gain_db or not MATCHING_TOLERANCE_DB < abs(shortfall) < math.inf:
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


def fade_out(audio: Audio, seconds: float) -> Audio:
    """Ease the last seconds to silence along half a cosine. Every earlier sample stays as it is."""
    samples = audio.samples.copy()
    count = min(round(max(seconds, EDGE_FADE_S) * audio.rate), samples.shape[1])  # a shorter fade would click
    samples[:, samples.shape[1] - count :] *= (1 + np.cos(np.linspace(0, np.pi, count, dtype=np.float32))) / 2
    return Audio(samples, audio.rate)


def round_to_24_bits(audio: Audio) -> Audio:
    """Round to the values that a 24-bit file holds. Samples that came from such a file are unchanged."""
    full = np.float32(2**23)
    return Audio(np.rint(audio.samples * full).clip(-full, full - 1) / full, audio.rate)


def waveform_bars(audio: Audio, bars: int) -> list[int]:
    """Return the level of each of `bars` equal spans, from 0 to 100, for drawing a waveform."""
    levels = np.array([np.sqrt(np.mean(span**2)) for span in np.array_split(audio.samples, bars, axis=1) if span.size])
    return np.rint(100 * levels / max(levels.max(), 1e-9)).astype(int).tolist()

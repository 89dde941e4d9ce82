"""Finds and shortens silences as the original does, in whole milliseconds of 16-bit samples."""

import numpy as np

from studio.families.omnivoice.length import SAMPLE_RATE

SAMPLES_PER_MS = SAMPLE_RATE // 1000  # samples
FULL_SCALE = 2**15
SILENT_RMS, PAUSE_RMS = 104, 328  # -50 and -40 dBFS
STEP_MS = 10
BREAK_MS = 100
MIN_HEAD_MS = 3000
MAX_HEAD_MS = 15_000


def trim(samples: np.ndarray, pause_ms: int, lead_ms: int, trail_ms: int) -> np.ndarray:
    """Keep `pause_ms` of a pause on each side, and the given silence at the ends. Silence alone gives nothing."""
    rows = _to_millisecond_rows(samples)
    sound = ~_find_pauses(rows, pause_ms, SILENT_RMS)
    if sound.any():
        rows = rows[np.convolve(sound, np.ones(2 * pause_ms + 1))[pause_ms:-pause_ms] > 0]
    if not sound.any() or (quiet_ms := _quiet_start_ms(rows)) == len(rows):
        return samples[:0]
    rows = rows[max(quiet_ms - lead_ms, 0) :]
    rows = rows[: len(rows) - max(_quiet_start_ms(rows[::-1]) - trail_ms, 0)]
    return (rows.ravel() / FULL_SCALE).astype(np.float32)


def cut_at_pause(samples: np.ndarray) -> np.ndarray:
    """Cut a long recording where speech last resumes within 15 s."""
    pauses = _find_pauses(_to_millisecond_rows(samples[: 2 * MAX_HEAD_MS * SAMPLES_PER_MS]), BREAK_MS, PAUSE_RMS)
    resumes_ms = np.flatnonzero(pauses[:-1] & ~pauses[1:]) + 1
    usable_ms = resumes_ms[(resumes_ms >= MIN_HEAD_MS) & (resumes_ms <= MAX_HEAD_MS)]
    return samples[: max(usable_ms, default=MAX_HEAD_MS) * SAMPLES_PER_MS]


def quiet_ends(samples: np.ndarray) -> tuple[int, int]:
    """Return how many samples of silence there are at the start and at the end."""
    rows = _to_millisecond_rows(samples)
    return _quiet_start_ms(rows) * SAMPLES_PER_MS, _quiet_start_ms(rows[::-1]) * SAMPLES_PER_MS


def _to_millisecond_rows(samples: np.ndarray) -> np.ndarray:
    """Return the audio as 16-bit values with one row a millisecond, cut or padded to the nearest whole row."""
    length = round(1000 * (len(samples) / SAMPLE_RATE)) * SAMPLES_PER_MS
    values = np.trunc((samples[:length] * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1))
    return np.pad(values, (0, length - len(values))).reshape(-1, SAMPLES_PER_MS)


def _find_pauses(rows: np.ndarray, window_ms: int, rms: int) -> np.ndarray:
    """Return whether each millisecond lies in a quiet window."""
    covered = np.zeros(len(rows), bool)
    if (last := len(rows) - window_ms) >= 0:
        starts = np.append(np.arange(0, last, STEP_MS), last)
        for start in starts[_is_quiet(rows, starts, starts + window_ms, rms)]:
            covered[start : start + window_ms] = True
    return covered


def _quiet_start_ms(rows: np.ndarray) -> int:
    starts = np.arange(0, len(rows), STEP_MS)
    loud = starts[~_is_quiet(rows, starts, np.minimum(starts + STEP_MS, len(rows)), SILENT_RMS)]
    return int(loud[0]) if len(loud) else len(rows)


def _is_quiet(rows: np.ndarray, starts: np.ndarray, ends: np.ndarray, rms: int) -> np.ndarray:
    energy = np.append(0, np.square(rows, dtype=np.float64).sum(1).cumsum())
    return energy[ends] - energy[starts] < rms**2 * (ends - starts) * SAMPLES_PER_MS

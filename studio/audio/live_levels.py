"""Loudness normalisation of speech that is still being generated."""

from collections import deque

import numpy as np

from studio.audio.blocks import StreamingLimiter, gated_loudness
from studio.audio.levels import GATE_S, MAX_BOOST_DB, apply_gain, db_to_amplitude, limit_peaks, loudness
from studio.core.events import Audio

STEP_S = 0.1  # how often the gain is chosen again
HISTORY_S = 60  # of speech that it is chosen from
FIRST_GAIN_DB = 5.0  # a model speaks at about the level of its voice's excerpt, which is this far under the target
MAX_RISE_DB_PER_STEP = 1.5  # so that a breath before the first word cannot raise the gain far
NOISE_LUFS = -50.0


class LiveLoudnessNormalizer:
    """Brings streamed mono speech to a target loudness, with a gain chosen from the speech so far.

    The result does not depend on where the pieces are cut.
    """

    def __init__(self, target_lufs: float, ceiling: float) -> None:
        self._target_lufs = target_lufs
        self._ceiling = ceiling
        self._limiter = StreamingLimiter(ceiling)
        self._levels: deque[float] = deque(maxlen=round(HISTORY_S / STEP_S))
        self._recent = np.zeros(0, np.float32)
        self._from_db = self._to_db = FIRST_GAIN_DB  # at the two ends of the present step
        self._position = 0  # within that step
        self._rate = 0

    def add(self, audio: Audio) -> Audio:
        """Return the normalised audio, except its last few milliseconds, which come with the next piece."""
        self._rate = audio.rate
        step = round(STEP_S * audio.rate)
        parts = np.split(audio.samples[0], range(step - self._position, audio.samples.shape[1], step))
        amplified = np.concatenate([self._amplify(part, step) for part in parts])
        return self._limiter.add(Audio(amplified[None], audio.rate))

    def flush(self) -> Audio | None:
        """Return what is held back. The gain carries on into whatever is said next."""
        limiter, self._limiter = self._limiter, StreamingLimiter(self._ceiling)
        return limiter.add(Audio(np.zeros((1, 0), np.float32), self._rate), last=True) if self._rate else None

    def _amplify(self, part: np.ndarray, step: int) -> np.ndarray:
        gains_db = np.interp(self._position + np.arange(len(part)), [0, step], [self._from_db, self._to_db])
        self._recent = np.concatenate([self._recent, part])[-round(GATE_S * self._rate) - 1 :]
        self._position += len(part)
        if self._position == step:
            self._position = 0
            self._from_db, self._to_db = self._to_db, self._next_gain_db()
        return part * (10 ** (gains_db / 20)).astype(np.float32)

    def _next_gain_db(self) -> float:
        # Loudness is measured after limiting, so that the gain makes up for what the limiter takes.
        limited = limit_peaks(
            apply_gain(Audio(self._recent[None], self._rate), db_to_amplitude(self._to_db)), self._ceiling
        )
        if (level := loudness(limited) - self._to_db) <= NOISE_LUFS:
            return self._to_db
        self._levels.append(level)
        return min(
            self._target_lufs - gated_loudness(np.array(self._levels)), self._to_db + MAX_RISE_DB_PER_STEP, MAX_BOOST_DB
        )

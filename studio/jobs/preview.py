"""This module holds the sound of a song that is still being decoded, for the web UI to play."""

import math
import threading
import time
from dataclasses import dataclass

import numpy as np

from studio.audio.blocks import gated_loudness
from studio.audio.levels import db_to_amplitude, loudness
from studio.core.events import Audio, PreviewEvent

MAX_READ_S = 10
MAX_GAP_S = 0.001  # more than rounding, and less than any frame
FULL_SCALE = 32767


@dataclass(frozen=True)
class PreviewChunk:
    """Some of a preview's sound, with what a player needs to place it and to buffer enough of it."""

    pcm: bytes  # interleaved 16-bit samples, little-endian
    rate: int
    channels: int
    next_piece: int
    start_s: float  # of the whole preview, in the finished take
    total_s: float
    real_time_factor: float  # seconds of work for a second of sound, so far


class SongPreview:
    """Collects a song's pieces as 16-bit samples. The job's thread adds them, and any thread may read.

    The take's level is not known until its end. So a preview is turned down to the target loudness as far as the sound
    so far asks for, and never up, which after a quiet opening would be much too loud.
    """

    def __init__(self, target_lufs: float) -> None:
        self._target_lufs = target_lufs
        self._lock = threading.Lock()
        self._pieces: list[np.ndarray] = []  # each [frames, channels]
        self._levels: list[float] = []
        self._gain: float | None = None
        self._rate = 0
        self._start_s = self._end_s = self._total_s = 0.0
        self._first_at = 0.0
        self._real_time_factor = 0.0

    @property
    def has_sound(self) -> bool:
        return bool(self._pieces)

    def add(self, event: PreviewEvent) -> None:
        """Add a piece. One that does not follow the last is left out, as the second end of an extension is."""
        if self._pieces and abs(event.start_s - self._end_s) > MAX_GAP_S:
            return
        piece = self._level(event.audio)
        with self._lock:
            if self._pieces:
                after_first_s = event.start_s + event.audio.seconds - self._start_s - len(self._pieces[0]) / self._rate
                self._real_time_factor = (time.monotonic() - self._first_at) / after_first_s
            else:
                self._rate, self._start_s, self._first_at = event.audio.rate, event.start_s, time.monotonic()
                self._total_s = event.audio.seconds + event.remaining_s
            self._end_s = event.start_s + event.audio.seconds
            self._pieces.append(piece)

    def read(self, first_piece: int) -> PreviewChunk:
        """Return the sound from a piece on, which is empty if no more has come. Call it only once there is sound."""
        with self._lock:
            frames, channels = self._pieces[0].shape
            pieces = self._pieces[first_piece : first_piece + math.ceil(MAX_READ_S * self._rate / frames)]
            return PreviewChunk(
                pcm=b"".join(piece.tobytes() for piece in pieces),
                rate=self._rate,
                channels=channels,
                next_piece=first_piece + len(pieces),
                start_s=self._start_s,
                total_s=self._total_s,
                real_time_factor=self._real_time_factor,
            )

    def _level(self, audio: Audio) -> np.ndarray:
        samples = np.nan_to_num(audio.samples, posinf=0, neginf=0)  # the take is refused later, but makes no bang now
        self._levels.append(loudness(Audio(samples, audio.rate)))
        gain = db_to_amplitude(min(self._target_lufs - gated_loudness(np.array(self._levels)), 0))
        ramp = np.linspace(gain if self._gain is None else self._gain, gain, samples.shape[1], dtype=np.float32)
        self._gain = gain
        return np.rint((samples * ramp).clip(-1, 1).T * FULL_SCALE).astype("<i2")

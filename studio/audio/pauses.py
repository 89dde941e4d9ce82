"""Finding the speech and the pauses in a recording, whatever its level and background noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from studio.core.events import Audio

FRAME_S = 0.01
MIN_PAUSE_S = 0.12  # the silence inside a "p" or "t" is shorter
MIN_PHRASE_S = 0.08  # anything less is a click
LOUD_FRAMES = 30  # the speech's level is that of its loudest 0.3 s, or more: a slammed door does not set it
BELOW_SPEECH_DB = (12.0, 38.0)  # the threshold for silence lies this far under the speech, at least and at most
ABOVE_NOISE_DB = 8.0
TRIMMED_BELOW_DB = 40.0  # under the speech


@dataclass(frozen=True)
class Span:
    """A stretch of time in a recording."""

    start_s: float
    end_s: float

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s


def frame_levels(audio: Audio) -> np.ndarray:
    """Return the level of each 10 ms frame of mono audio, in decibels relative to the level of the speech."""
    count = int(audio.seconds / FRAME_S)
    edges = np.rint(np.arange(count + 1) * FRAME_S * audio.rate).astype(int)
    energy = np.add.reduceat(np.square(audio.samples[0, : edges[-1]]), edges[:-1]) / np.diff(edges)
    levels = 10 * np.log10(energy + 1e-12)
    loudest = np.sort(levels)[-min(LOUD_FRAMES, count)]
    return levels - np.percentile(levels[levels > loudest - BELOW_SPEECH_DB[1]], 90)


def find_phrases(levels: np.ndarray) -> list[Span]:
    """Return the stretches of sound between pauses, given the result of `frame_levels`."""
    quiet_db = np.clip(np.percentile(levels, 5) + ABOVE_NOISE_DB, -BELOW_SPEECH_DB[1], -BELOW_SPEECH_DB[0])
    sounding = np.flatnonzero(levels > quiet_db)
    runs = np.split(sounding, np.flatnonzero(np.diff(sounding) > MIN_PAUSE_S / FRAME_S) + 1)
    spans = (Span(float(run[0] * FRAME_S), float((run[-1] + 1) * FRAME_S)) for run in runs if run.size)
    return [span for span in spans if span.seconds >= MIN_PHRASE_S]


def trim_silence(audio: Audio) -> Audio:
    """Return mono speech without the silence at its ends. Audio that is all silence is returned unchanged."""
    return Audio(audio.samples[:, find_sounding_frames(audio)], audio.rate)


def find_sounding_frames(audio: Audio) -> slice:
    """Return the frames of mono speech that `trim_silence` keeps."""
    if audio.seconds < MIN_PHRASE_S:
        return slice(0, audio.samples.shape[1])
    sounding = np.flatnonzero(frame_levels(audio) > -TRIMMED_BELOW_DB)
    return slice(*(round(frame * FRAME_S * audio.rate) for frame in (sounding[0], sounding[-1] + 1)))


def split_into_windows(audio: Audio, max_s: float) -> Iterator[Audio]:
    """Yield mono audio in parts of at most `max_s`, each cut at the quietest moment of its last third."""
    while audio.seconds > max_s:
        levels = frame_levels(Audio(audio.samples[:, : round(max_s * audio.rate)], audio.rate))
        earliest = 2 * len(levels) // 3
        cut = round((earliest + int(levels[earliest:].argmin())) * FRAME_S * audio.rate)
        yield Audio(audio.samples[:, :cut], audio.rate)
        audio = Audio(audio.samples[:, cut:], audio.rate)
    yield audio

"""Post-processes the codec's samples: it trims silences, sets the level and adds fades."""

import numpy as np

from studio.core.errors import StudioError
from studio.families.omnivoice import silence
from studio.families.omnivoice.length import SAMPLE_RATE
from studio.families.omnivoice.lines import TimedLine
from studio.families.omnivoice.options import SpeakOptions
from studio.families.omnivoice.reference import MODEL_RMS

PAUSE_MS = 500
EDGE_MS = 100
PEAK = 0.5  # of a voice that has no recording to match
JOIN_SAMPLES = SAMPLE_RATE // 10  # samples of fade out, of silence and of fade in, between raw chunks
MIN_FADE_SAMPLES = SAMPLE_RATE // 200  # the shortest fade that hides a cut
ONLY_SILENCE = "OmniVoice gave only silence; try another seed, a longer text or another voice."


def join_chunks(chunks: list[np.ndarray]) -> np.ndarray:
    """Join raw chunks, with a fade out, a silence and a fade in between each two."""
    first, *rest = chunks
    pieces = [first, *(np.pad(_fade(chunk, JOIN_SAMPLES, 0), (JOIN_SAMPLES, 0)) for chunk in rest)]
    return np.concatenate([*(_fade(piece, 0, JOIN_SAMPLES) for piece in pieces[:-1]), pieces[-1]])


def postprocess_raw(samples: np.ndarray, rms: float | None, options: SpeakOptions) -> np.ndarray:
    """Trim, level, fade and pad the whole speech as the original does."""
    if options.postprocess:
        samples = silence.trim(samples, PAUSE_MS, EDGE_MS, EDGE_MS)
    if not samples.any():
        raise StudioError(ONLY_SILENCE)
    fade = min(int(options.fade_duration * SAMPLE_RATE), len(samples) // 2)
    return np.pad(_fade(samples * gain(samples, rms), fade, fade), int(options.pad_duration * SAMPLE_RATE))


def postprocess_line(samples: np.ndarray, line: TimedLine, options: SpeakOptions) -> np.ndarray:
    """Trim, fade and pad one line.

    A fade covers only silence, so the first and last syllables stay whole, and a `duration` keeps every frame.
    """
    if options.postprocess and not options.duration:
        samples = silence.trim(samples, PAUSE_MS, EDGE_MS, EDGE_MS)
    longest = min(int(options.fade_duration * SAMPLE_RATE), len(samples) // 2)
    rise, fall = (min(max(quiet, MIN_FADE_SAMPLES), longest) for quiet in silence.quiet_ends(samples))
    return np.pad(_fade(samples, rise, fall), (line.before, line.after))


def is_silent(samples: np.ndarray) -> bool:
    return silence.quiet_ends(samples)[0] >= len(samples)


def gain(samples: np.ndarray, rms: float | None) -> float:
    """Return the gain that restores a recording's level of `rms`, or without one, that sets a fixed peak."""
    return PEAK / float(np.abs(samples).max()) if rms is None else min(rms / MODEL_RMS, 1)


def _fade(samples: np.ndarray, rise: int, fall: int) -> np.ndarray:
    faded = samples.copy()
    rise = min(rise, len(samples))
    fall = min(fall, len(samples))
    faded[:rise] *= np.linspace(0, 1, rise, dtype=np.float32)
    faded[len(faded) - fall :] *= np.linspace(1, 0, fall, dtype=np.float32)
    return faded

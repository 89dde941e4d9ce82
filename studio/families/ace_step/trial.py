"""The self-check's request: restyling a chord, which calls every stage."""

import numpy as np

from studio.core.events import Audio
from studio.families.ace_step.schedule import SAMPLE_RATE
from studio.families.ace_step.source_options import Audio2AudioOptions

SECONDS = 1.5
CHORD_HZ = np.array([[220, 330, 554], [110, 277, 880]])


def trial() -> tuple[Audio2AudioOptions, Audio]:
    times = np.arange(round(SECONDS * SAMPLE_RATE)) / SAMPLE_RATE
    chord = np.sin(2 * np.pi * CHORD_HZ[..., None] * times).mean(1) * np.exp(-times)
    hiss = np.random.default_rng(0).normal(0, 0.01, chord.shape)
    given = {
        "tags": "folk, acoustic guitar",
        "lyrics": "[verse]\nThe ferry leaves at dawn",
        "language": "en",
        "steps": 2,
    }
    options = Audio2AudioOptions.parse(given | {"source": "a chord", "seed": 0})
    return options.with_source(SECONDS), Audio((0.5 * chord + hiss).astype(np.float32), SAMPLE_RATE)

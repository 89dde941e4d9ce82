"""Estimates how many frames a text needs. The model has no stop token: it fills the length that it is given."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Self

SAMPLE_RATE = 24_000
FRAMES_PER_S = 25
FRAME_SAMPLES = SAMPLE_RATE // FRAMES_PER_S  # samples
SHORT_FRAMES = 50  # a text that comes to less is given more time than its letters ask for

# A character's speaking time, in Latin letters: by Unicode category, else by script.
CATEGORY_WEIGHTS = {"M": 0.0, "P": 0.5, "S": 0.5, "Z": 0.2, "N": 3.5}
SCRIPT_WEIGHTS = {
    0.0: r"[\u0640]",  # the stroke that stretches Arabic letters
    1.5: r"[\u0590-\u08ff\u0e00-\u0eff\ufb00-\ufdff\ufe70-\ufeff]",  # Hebrew, Arabic, Thai, Lao
    1.8: r"[\u0900-\u0dff\u0f00-\u109f\u1780-\u17ff\u1900-\u1c7f\u1cc0-\u1cff"  # South and South-East Asia
    r"\ua800-\ua82f\ua880-\ua95f\ua980-\uaaff\uabc0-\uabff]",
    2.2: r"[\u1f00-\u30ff]",  # kana, and the blocks before them
    2.5: r"[\u1100-\u11ff\u3130-\u318f\ua960-\ua97f\uac00-\ud7af]",  # Hangul
    3.0: r"[\u1200-\u139f\u3100-\u312f\u3190-\ua4cf\uab00-\uab2f\ud7b0-\ufaff\U00020001-\U0010ffff]",  # Ethiopic, Han
}


def text_weight(text: str) -> float:
    """Return the text's speaking time, in units of one Latin letter."""
    return sum(map(_character_weight, text))


@dataclass(frozen=True)
class SpeakingRate:
    """How fast a voice speaks, from which the length of a text in frames follows."""

    weight_per_frame: float = 14.1 / 25

    @classmethod
    def from_recording(cls, transcript: str, frames: int) -> Self:
        """Return a recording's speaking rate, or the usual one if there is no transcript."""
        said = text_weight(transcript)
        return cls(said / frames) if said and transcript.strip() else cls()

    def frames(self, text: str, speed: float = 1) -> int:
        frames = text_weight(text) / self.weight_per_frame
        if frames < SHORT_FRAMES:
            frames = SHORT_FRAMES * (frames / SHORT_FRAMES) ** (1 / 3)
        return max(1, int(frames / speed))


def seconds_to_frames(seconds: float) -> int:
    return max(1, int(seconds * FRAMES_PER_S))


@cache
def _character_weight(character: str) -> float:
    if (category := unicodedata.category(character)[0]) in CATEGORY_WEIGHTS:
        return CATEGORY_WEIGHTS[category]
    return next((value for value, script in SCRIPT_WEIGHTS.items() if re.match(script, character)), 1.0)

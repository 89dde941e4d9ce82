"""The options of Whisper's one task."""

from pydantic import Field

from studio.families.whisper.config import MAX_BEAMS
from studio.speech.options import TranscriptionOptions

LANGUAGE_CODES = {"jv": "jw", "fil": "tl"}  # where Whisper departs from ISO 639


class TranscribeOptions(TranscriptionOptions):
    """The options for transcribing with Whisper."""

    prompt: str = Field("", max_length=2000, description="Names and terms to expect, spelled as you want them.")
    beams: int = Field(MAX_BEAMS, ge=1, le=MAX_BEAMS, description="How many readings to weigh. Fewer are quicker.")
    temperature: float = Field(0, ge=0, le=1, description="How freely words are chosen. At 0, the likeliest one is.")

    @classmethod
    def card_language(cls, code: str) -> str:
        return LANGUAGE_CODES.get(code, code)

    @staticmethod
    def iso_language(code: str) -> str:
        """Return the ISO 639 code for one of Whisper's."""
        return "jv" if code == "jw" else code


TASKS = {"transcribe": TranscribeOptions}

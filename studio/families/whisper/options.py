"""The options of Whisper's one task."""

from typing import ClassVar

from studio.speech.options import TranscriptionOptions

LANGUAGE_CODES = {"jv": "jw", "fil": "tl"}  # where Whisper departs from ISO 639


class TranscribeOptions(TranscriptionOptions):
    """The options for transcribing with Whisper, which hears 30 seconds at a time."""

    WINDOW_S: ClassVar[float] = 30

    @classmethod
    def card_language(cls, code: str) -> str:
        return LANGUAGE_CODES.get(code, code)


TASKS = {"transcribe": TranscribeOptions}

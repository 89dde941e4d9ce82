"""The options of Whisper's one task."""

from typing import ClassVar

from studio.speech.options import TranscriptionOptions


class TranscribeOptions(TranscriptionOptions):
    """The options for transcribing with Whisper, which hears 30 seconds at a time."""

    WINDOW_S: ClassVar[float] = 30


TASKS = {"transcribe": TranscribeOptions}

"""The options that every speech-to-text model takes."""

from typing import Annotated, ClassVar

from studio.core.options import Options, Role
from studio.core.tasks import TRANSCRIBE, Task


class TranscriptionOptions(Options):
    """The options for writing down what a recording says. The pipeline gets the recording as its source."""

    TASK: ClassVar[Task] = TRANSCRIBE
    WINDOW_S: ClassVar[float]  # the longest recording that the model hears at once

    language: Annotated[str | None, Role.LANGUAGE] = None  # as the model's card names it; detected unless given

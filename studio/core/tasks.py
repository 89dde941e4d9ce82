"""Task records, which tell the command line, the web UI and the library what a model can be asked to do."""

from dataclasses import dataclass
from enum import Enum, auto


class ResultKind(Enum):
    """The kind of result that a task makes."""

    MUSIC = auto()
    SPEECH = auto()
    TEXT = auto()


class SourceUse(Enum):
    """What a task takes from its source, which is an earlier take or an audio file."""

    NONE = auto()  # the task has no source
    AUDIO = auto()  # the task needs a source, and works on its sound
    SETTINGS = auto()  # the source is optional, and only lends the options that made it


@dataclass(frozen=True)
class Task:
    """A thing that a model can be asked to do, such as to make music, repaint a song or speak.

    An options class names its record as `TASK`. Models that do the same task give it the same name.
    """

    name: str  # in a recipe, and as a command
    summary: str  # one sentence, for the command's help
    result: ResultKind
    source: SourceUse = SourceUse.NONE
    advice: str = ""  # what the web UI shows above the form, in place of the summary

    @property
    def takes_source(self) -> bool:
        return self.source is not SourceUse.NONE


MUSIC = Task("music", "Make a song or an instrumental from tags and lyrics.", ResultKind.MUSIC)
SPEAK = Task("speak", "Read a text aloud.", ResultKind.SPEECH)
TRANSCRIBE = Task("transcribe", "Write down what a recording says.", ResultKind.TEXT, SourceUse.AUDIO)

"""The toy's options. They share no name with ACE-Step's, so the studio can know them only by their roles."""

from typing import Annotated, ClassVar

from pydantic import Field

from studio.core.options import Display, Options, Role
from studio.core.tasks import MUSIC, ResultKind, SourceUse, Task


class DroneOptions(Options):
    prompt: Annotated[str, Role.STYLE] = Field("", description="What it should sound like.")
    pitch_hz: Annotated[float, Display("Pitch", prominent=True)] = Field(220, ge=50, le=2000, description="The note.")
    memo: str = Field("", description="A private remark.")

    def title(self):
        return self.prompt or "Drone"

    def expected_s(self):
        return 1.0

    def workload(self):
        return {"compose": self.expected_s()}

    def trial(self):
        return JingleOptions(seed=0), None


class MusicOptions(DroneOptions):
    TASK: ClassVar[Task] = MUSIC

    seconds: Annotated[float, Role.DURATION] = Field(2, ge=0.5, le=60, description="How long it lasts.")

    def expected_s(self):
        return self.seconds


class JingleOptions(DroneOptions):
    TASK: ClassVar[Task] = Task("jingle", "Play a note for one second.", ResultKind.MUSIC)


class ReverseOptions(DroneOptions):
    TASK: ClassVar[Task] = Task("reverse", "Play a recording backwards.", ResultKind.MUSIC, SourceUse.AUDIO)

    clip: Annotated[str, Role.SOURCE] = Field(description="A take's id, or an audio file.")


TASKS = {"music": MusicOptions, "jingle": JingleOptions, "reverse": ReverseOptions}

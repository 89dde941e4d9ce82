"""The JSON that crosses the speech socket."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter

from studio.core.errors import InputError
from studio.core.events import Audio, Progress, WarningEvent
from studio.server.protocol import status_and_code
from studio.streaming.events import AudioChunk, Failed, Interrupted, Saved, TurnDone, TurnStats
from studio.ui.wording import for_page

STATES = {"queued": "waiting", "download": "downloading", "convert": "compiling"}
MAX_USER_S = 60

Rate = Annotated[int, Field(ge=8000, le=48_000)]


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Start(Message):
    type: Literal["start"] = "start"
    model: str | None = None
    voice: str | None = Field(default=None, max_length=200)
    options: dict[str, Any] = {}
    rate: Rate = 24_000
    keep: bool | Literal["page"] = False  # the Realtime tab's session outlasts its sockets

    @property
    def of_the_page(self) -> bool:
        return self.keep == "page"


class Text(Message):
    type: Literal["text"]
    text: str


class User(Message):
    type: Literal["user"]
    audio: Base64Bytes
    rate: Rate = 24_000
    text: str | None = Field(None, max_length=2000)

    def sound(self) -> Audio:
        samples = np.frombuffer(self.audio, "<i2", len(self.audio) // 2)
        if not 0.1 <= len(samples) / self.rate <= MAX_USER_S:
            raise InputError(f"The user's audio must last from 0.1 to {MAX_USER_S} s; send that much of it.")
        return Audio(samples[None] / np.float32(2**15), self.rate)


class Command(Message):
    type: Literal["flush", "end", "interrupt", "save"]


Incoming = Start | Text | User | Command
INCOMING = TypeAdapter[Incoming](Annotated[Incoming, Field(discriminator="type")])


def outgoing(
    event: AudioChunk | Progress | WarningEvent | TurnDone | Interrupted | Saved | Failed, to_the_page: bool = False
) -> dict[str, Any]:
    match event:
        case AudioChunk():
            return {"type": "progress", **_figures(event.figures)}
        case Progress():
            message = " · ".join(filter(None, [event.label, event.detail]))
            return {"type": "status", "state": STATES.get(event.phase, "loading"), "message": message}
        case WarningEvent():
            return {"type": "warning", "message": for_page(event.text) if to_the_page else event.text}
        case TurnDone():
            return {"type": "done", **_figures(event.figures)}
        case Interrupted():
            return {"type": "interrupted"}
        case Saved():
            return {"type": "saved", "id": event.take.id}
        case Failed(error, turn):
            message = for_page(error.ui_message) if to_the_page else str(error)
            return {"type": "error", "code": status_and_code(error)[1], "message": message, "turn": turn}


def _figures(figures: TurnStats) -> dict[str, float | None]:
    named = {"turn": figures.turn, "seconds": figures.seconds, "first_audio": figures.first_audio, "rtf": figures.rtf}
    return {name: value and round(value, 4) for name, value in named.items()}

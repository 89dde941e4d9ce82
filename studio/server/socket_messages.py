"""The JSON messages of the speech WebSocket: those that a client sends, and those that report a stream's events."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, TypeAdapter

from studio.core.errors import InputError
from studio.core.events import Audio, Progress, WarningEvent
from studio.server.protocol import status_and_code
from studio.streaming.events import AudioChunk, Failed, Interrupted, Saved, TurnDone, TurnStats, WordsTimed
from studio.ui.messages import reword_for_page

STATE_OF_PHASE = {"queued": "waiting", "download": "downloading", "convert": "compiling"}
MAX_USER_AUDIO_S = 60

SampleRate = Annotated[int, Field(ge=8000, le=48_000)]


class SocketMessage(BaseModel):
    """The base of a client's messages, which refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class StartMessage(SocketMessage):
    """Chooses the model, voice and sample rate of the speech that follows."""

    type: Literal["start"] = "start"
    model: str | None = None
    voice: str | None = Field(default=None, max_length=200)
    options: dict[str, Any] = {}
    rate: SampleRate = 24_000
    keep: bool | Literal["page"] = False  # whether to record; the web UI's recording outlasts its socket
    word_times: bool = False

    @property
    def is_from_page(self) -> bool:
        return self.keep == "page"


class TextMessage(SocketMessage):
    """Adds a text delta to the current turn."""

    type: Literal["text"]
    text: str


class UserMessage(SocketMessage):
    """Gives what the user has just said, as 16-bit PCM, to a model that adapts its reply to it."""

    type: Literal["user"]
    audio: Base64Bytes
    rate: SampleRate = 24_000
    text: str | None = Field(None, max_length=2000)

    def decode_audio(self) -> Audio:
        samples = np.frombuffer(self.audio, "<i2", len(self.audio) // 2)
        if not 0.1 <= len(samples) / self.rate <= MAX_USER_AUDIO_S:
            raise InputError(f"The user's audio must last from 0.1 to {MAX_USER_AUDIO_S} s; send that much of it.")
        return Audio(samples[None] / np.float32(2**15), self.rate)


class CommandMessage(SocketMessage):
    """Flushes, ends or interrupts the current turn, or saves the session as a take."""

    type: Literal["flush", "end", "interrupt", "save"]


ClientMessage = StartMessage | TextMessage | UserMessage | CommandMessage
CLIENT_MESSAGE = TypeAdapter[ClientMessage](Annotated[ClientMessage, Field(discriminator="type")])


def event_message(
    event: AudioChunk | WordsTimed | Progress | WarningEvent | TurnDone | Interrupted | Saved | Failed,
    for_web_ui: bool = False,
) -> dict[str, Any]:
    """Return the JSON message that reports a stream's event to the client."""
    match event:
        case AudioChunk():
            return {"type": "progress", **_stats_json(event.stats)}
        case WordsTimed(turn, words):
            return {"type": "words", "turn": turn, "words": [word.as_dict() for word in words]}
        case Progress():
            message = " · ".join(filter(None, [event.label, event.detail]))
            return {"type": "status", "state": STATE_OF_PHASE.get(event.phase, "loading"), "message": message}
        case WarningEvent():
            return {"type": "warning", "message": reword_for_page(event.text) if for_web_ui else event.text}
        case TurnDone():
            return {"type": "done", **_stats_json(event.stats)}
        case Interrupted():
            return {"type": "interrupted"}
        case Saved():
            return {"type": "saved", "id": event.take.id}
        case Failed(error):
            message = reword_for_page(error.ui_message) if for_web_ui else str(error)
            return {"type": "error", "code": status_and_code(error)[1], "message": message, "turn": event.turn}


def _stats_json(stats: TurnStats) -> dict[str, float | None]:
    values = {"turn": stats.turn, "seconds": stats.seconds, "first_audio": stats.first_audio_s, "rtf": stats.rtf}
    return {name: value and round(value, 4) for name, value in values.items()}

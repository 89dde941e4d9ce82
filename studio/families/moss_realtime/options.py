"""The options of MOSS-TTS-Realtime's one task."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.formatting import format_duration
from studio.core.options import Role
from studio.speech.cloning import CloningOptions
from studio.text.passages import PassageRules

FRAMES_PER_S = 12.5
MAX_RECORDING_S = 120
MAX_USER_TEXT_CHARS = 2000
CHARACTERS_PER_S = 15
TEXT_NEEDS_AUDIO = "The model reads 'user_text' only beside its recording; give 'user_audio' too, or neither."
HISTORY_FORM = "Give 'history' as up to 100 turns, each with a 'text' and, if wanted, 'user_audio' and 'user_text'."


class Exchange(BaseModel):
    """One turn of a conversation: what the user said, if anything, and the answer."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str = Field(max_length=20_000, pattern=r"\S")
    user_text: str | None = Field(None, max_length=MAX_USER_TEXT_CHARS)
    user_audio: str | None = Field(None, max_length=4096)


class SpeakOptions(CloningOptions):
    """The options for speaking with MOSS-TTS-Realtime, which takes text as it arrives and remembers earlier turns."""

    TAKES_DELTAS: ClassVar[bool] = True
    USES_TRANSCRIPT: ClassVar[bool] = False
    READER: ClassVar[PassageRules] = PassageRules(max_s=30, joins_sentences=True)
    TRIAL: ClassVar[dict[str, Any]] = {"max_frames": 2, "history": (), "user_audio": None, "user_text": None}

    speed: float = Field(1, description="This model has no control of speed, so this must be 1.")
    temperature: float = Field(0.8, ge=0, le=2, description="How much the speech varies. At 0 it may fall silent.")
    top_k: int = Field(30, ge=1, description="How many of the likeliest sounds it chooses among.")
    top_p: float = Field(0.6, ge=0, le=1, description="The share of likelihood that it chooses within; 1 is off.")
    repetition_penalty: float = Field(1.1, ge=1, le=2, description="How firmly it avoids recent sounds; 1 is off.")
    repetition_window: int = Field(50, ge=0, le=10_000, description="Frames that count as recent; 0 is all.")
    max_frames: int = Field(2000, ge=1, le=10_000, description="Frames of 80 ms at which a passage is cut off.")
    user_text: Annotated[str | None, Role.USER_TEXT] = Field(
        None, max_length=MAX_USER_TEXT_CHARS, description="What is said in user_audio."
    )
    user_audio: Annotated[str | None, Role.USER_AUDIO] = Field(
        None, max_length=4096, description="A recording that the speech answers."
    )
    history: Annotated[tuple[Exchange, ...], Role.HISTORY | Role.RECIPE_ONLY] = Field(
        (), max_length=100, description="Earlier turns, which are not heard."
    )
    text_chunks: Annotated[tuple[str, ...] | None, Role.TEXT_CHUNKS | Role.RECIPE_ONLY] = Field(
        None, description="The text in pieces, in place of text."
    )

    @model_validator(mode="before")
    @classmethod
    def _join_chunks(cls, values: Any) -> Any:
        if not isinstance(values, dict) or (chunks := values.get("text_chunks")) is None:
            return values
        if not isinstance(chunks, list | tuple) or not all(isinstance(chunk, str) for chunk in chunks):
            raise ValueError("The option 'text_chunks' must be a list of texts; give one, or use 'text'.")
        if values.get("text") not in (None, "".join(chunks)):
            raise ValueError("The options 'text' and 'text_chunks' differ; give only one of them.")
        return values | {"text": "".join(chunks), "text_chunks": None}

    @field_validator("history", mode="wrap")
    @classmethod
    def _parse_history(cls, history: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(history or ())
        except ValueError:
            raise ValueError(HISTORY_FORM) from None

    @field_validator("speed")
    @classmethod
    def _require_normal_speed(cls, speed: float) -> float:
        if speed != 1:
            raise ValueError("MOSS-TTS-Realtime has no control of speed; leave it at 1, or choose another model.")
        return speed

    @model_validator(mode="after")
    def _require_user_audio(self) -> Self:
        if any(exchange.user_text and not exchange.user_audio for exchange in self.exchanges()):
            raise ValueError(TEXT_NEEDS_AUDIO)
        return self

    @classmethod
    def speed_range(cls) -> tuple[float, float]:
        return 1, 1

    def exchanges(self) -> tuple[Exchange, ...]:
        """Return the earlier turns, and then this one."""
        return *self.history, Exchange.model_construct(
            text=self.text, user_text=self.user_text, user_audio=self.user_audio
        )

    def clip_names(self) -> tuple[str, ...]:
        names = (self.ref_audio, *(exchange.user_audio for exchange in self.exchanges()))
        return tuple(dict.fromkeys(filter(None, names)))

    def is_voice_clip(self, clip_name: str) -> bool:
        return clip_name == self.ref_audio

    def resolve_files(self, find: Callable[[str], str]) -> Self:
        history = (
            turn.model_copy(update={"user_audio": turn.user_audio and find(turn.user_audio)}) for turn in self.history
        )
        return super().resolve_files(find).model_copy(update={"history": tuple(history)})

    def files(self) -> list[Path]:
        return [Path(name) for name in self.clip_names()]

    def check_reference(self, seconds: float) -> None:
        check_recording(seconds)

    def warnings(self) -> list[str]:
        unused = "MOSS-TTS-Realtime clones from the sound alone, so it does not use the transcript."
        return super().warnings() + ([unused] if self.ref_text and not self.voice else [])

    def expected_s(self) -> float:
        longest_s = self.max_frames / FRAMES_PER_S
        return sum(min(passage.seconds, longest_s) + passage.pause_s for passage in self.reading().passages)

    def workload(self) -> dict[str, float]:
        earlier_s = sum(len(turn.text) for turn in self.history) / CHARACTERS_PER_S
        return {"speak": earlier_s + self.expected_s()}


def check_recording(seconds: float) -> None:
    """Refuse a recording that is too short or too long for the model."""
    if seconds < 1 / FRAMES_PER_S:
        raise InputError("The recording is too short for the model to hear; give a few seconds of speech.")
    if seconds > MAX_RECORDING_S:
        raise InputError(
            f"MOSS-TTS-Realtime takes a recording of up to {MAX_RECORDING_S} s, and this one lasts "
            f"{format_duration(seconds)}; give a part of it."
        )


TASKS = {"speak": SpeakOptions}

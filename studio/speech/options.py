"""The base options of every text-to-speech model, and of every speech-to-text model."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from studio.core.errors import FieldError, InputError
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.core.options import MAX_SEED, Display, Options, Role
from studio.core.tasks import SPEAK, TRANSCRIBE, Task
from studio.text.languages import language_code
from studio.text.passages import Passage, PassageRules, SpokenText
from studio.text.pauses import MAX_PAUSE_S
from studio.text.reading import prepare_speech

TRIAL_RATE = 16_000
NOTHING_TO_SAY = "There is nothing to say; give a text with at least one word."
TOO_MANY_PAUSES = f"The text's pauses add up to over {MAX_PAUSE_S} s; shorten them, or narrate the text instead."


class NothingToSayError(FieldError):
    """The text has no word in it, as when it is only an emoji or punctuation."""


@dataclass(frozen=True)
class VoiceDesign:
    """The vocabulary of a model that can invent a voice from a description, which is a list of traits with commas."""

    traits: Mapping[str, Collection[str]]  # by group, such as age; a voice has at most one trait from each
    parse: Callable[[str], dict[str, str]]  # returns the trait that a description chooses in each group


class SpeechOptions(Options):
    """The options that every text-to-speech model takes. Its class variables declare what the model can do.

    A pipeline speaks `reading().passages`, or in raw mode takes `text` as it is.
    """

    TASK: ClassVar[Task] = SPEAK
    EXAMPLE: ClassVar[dict[str, Any]] = {"text": "Words"}
    READER: ClassVar[PassageRules] = PassageRules()  # how to split the text into passages, and which markup to keep
    CAN_CLONE: ClassVar[bool] = False
    NEEDS_VOICE: ClassVar[bool] = False  # the model has no voice of its own
    VOICE_DESIGN: ClassVar[VoiceDesign | None] = None
    TAKES_DELTAS: ClassVar[bool] = False  # the pipeline can begin a sentence whose end has not arrived
    STREAMS_PIECES: ClassVar[bool] = False  # it takes whole passages, but a stream gets their sound in pieces
    TIMES_WORDS: ClassVar[bool] = False  # the pipeline yields a `WordTimesEvent` before each piece of audio
    TRIAL: ClassVar[dict[str, Any]] = {}  # values that keep the self-check's request short
    DRAFT: ClassVar[dict[str, Any]] = {}  # the quicker values that the model's makers document, if any
    _passages: tuple[Passage, ...] = ()

    text: Annotated[str, Role.TEXT] = Field(max_length=20_000, description="The text to speak.")
    language: Annotated[str | None, Role.LANGUAGE] = Field(
        None, max_length=60, description="The language of the text. It is detected unless given."
    )
    rewrite: Annotated[bool, Display("Spell out")] = Field(
        True, description="Spell out numbers and abbreviations, and leave out mark-up."
    )
    speed: float = Field(1, ge=0.5, le=2, description="The speaking speed, where 1 is the voice's own pace.")
    proof: Annotated[bool, Display("Proof-listen")] = Field(
        False, description="Have Whisper check each passage, and say a doubtful one again."
    )

    @model_validator(mode="after")
    def _require_words(self) -> Self:
        try:
            reading = prepare_speech(self.text, self.text_language(), self.reader(), self.rewrite)
        except InputError as error:
            raise FieldError.at("options.text", str(error)) from None
        if not reading.passages:
            raise NothingToSayError.at("options.text", NOTHING_TO_SAY)
        if reading.marked_pauses_s > MAX_PAUSE_S:
            raise FieldError.at("options.text", TOO_MANY_PAUSES)
        return self

    def require_separable(self) -> None:
        """Refuse options that make sense only for a text that is spoken in one go."""
        if named := [name for name in self.names_of(Role.WHOLE_TEXT_ONLY) if getattr(self, name)]:
            raise InputError(
                f"The option '{named[0]}' is for a text spoken in one go, not passage by passage as in a narration "
                "or with 'proof'; leave it out."
            )

    @classmethod
    def speed_range(cls) -> tuple[float, float]:
        """Return the model's slowest and fastest speed, which are equal if it has no control of speed."""
        return cls.bounds("speed") or (1, 1)

    @classmethod
    def options_for_instructions(cls, instructions: str) -> dict[str, str]:
        """Return the options that come nearest to instructions in free words, as OpenAI's API takes them."""
        return {}

    @classmethod
    def language_names(cls) -> dict[str, str]:
        """Return the English names, by code, of the languages to offer in the web UI's list."""
        return {}

    def text_language(self) -> str | None:
        """Return `language` as an ISO 639 code, or None if it is to be detected."""
        return language_code(self.language)

    def words(self) -> str:
        return self.text

    def stated_language(self) -> str | None:
        return self.text_language()

    def reader(self) -> PassageRules:
        """Return the rules by which this request is split into passages."""
        return self.READER

    def reading(self) -> SpokenText:
        """Return the text as it will be spoken: normalised, and split into passages."""
        if self._passages:
            return SpokenText(self._passages)
        reading = prepare_speech(self.text, self.text_language(), self.reader(), self.rewrite)
        # A pipeline divides each pause by the speed, but a marked one must keep its length.
        passages = (
            replace(passage, pause_s=passage.pause_s * self.speed) if passage.has_marked_pause else passage
            for passage in reading.passages
        )
        return replace(reading, passages=tuple(passages))

    def with_passages(self, *passages: Passage) -> Self:
        """Return these options for passages that a stream or a narration has already prepared."""
        options = self.model_copy(update={"text": " ".join(passage.spoken for passage in passages)})
        options._passages = passages
        return options

    def warnings(self) -> list[str]:
        return list(self.reading().warnings)

    def trial(self) -> tuple[Self, None]:
        return self.model_copy(update={"text": "The ferry leaves at dawn.", "speed": 1, **self.TRIAL}), None

    def title(self) -> str:
        return shorten(self.text, 60)

    def expected_s(self) -> float:
        return sum(passage.seconds + passage.pause_s for passage in self.reading().passages) / self.speed


class TranscriptionOptions(Options):
    """The options for writing down what a recording says. The pipeline gets the recording as its source."""

    TASK: ClassVar[Task] = TRANSCRIBE
    EXAMPLE: ClassVar[dict[str, Any]] = {"source": "recording"}
    _source_s: float = 0.0

    source: Annotated[str, Role.SOURCE] = Field(
        min_length=1, max_length=4096, description="An audio or video file, or a take's id."
    )
    language: Annotated[str | None, Role.LANGUAGE] = Field(
        None, max_length=60, description="The language that is spoken. It is detected unless given."
    )
    skip_silence: bool = Field(True, description="Listen only where speech is detected. Turn it off for singing.")
    seed: Annotated[int | None, Role.SEED] = Field(
        0, ge=0, le=MAX_SEED, description="It decides the retries where the model is unsure."
    )

    @field_validator("language")
    @classmethod
    def _require_language(cls, name: str | None) -> str | None:
        return language_code(name)

    def stated_language(self) -> str | None:
        return self.language

    def with_source(self, seconds: float) -> Self:
        options = self.model_copy()
        options._source_s = seconds
        return options

    def trial(self) -> tuple[Self, Audio]:
        """Return a request to hear a second of a buzz whose pitch and loudness vary as a voice's do."""
        times = np.arange(TRIAL_RATE, dtype=np.float32) / TRIAL_RATE
        buzz = (120 * times + 30 * times**2) % 1 - 0.5
        options = self.model_copy(update={"language": "en", "skip_silence": False}).with_source(1)
        return options, Audio((buzz * np.sin(3 * np.pi * times) ** 2)[None], TRIAL_RATE)

    def title(self) -> str:
        return PurePath(self.source).name

    def expected_s(self) -> float:
        return self._source_s

    def workload(self) -> dict[str, float]:
        return {"listen": self._source_s}

"""This module declares the options of each of ACE-Step 1.5's tasks."""

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.options import Display, Options, Role
from studio.core.tasks import MUSIC, ResultKind, SourceUse, Task
from studio.families.ace_step_15.lora_layout import TRANSFORMER_FOLDER, lora_target
from studio.music import lyric_timing
from studio.music.lora_layout import read_layout
from studio.music.options import (
    DRAFT_S,
    MAX_LYRICS_CHARS,
    TRIAL_S,
    TRIAL_SONG,
    AdditionOptions,
    AudioSourceOptions,
    RetakeChainOptions,
    SongTextOptions,
    SpanOptions,
    tidy_tags,
    trial_chord,
)
from studio.nn.model_files import read_config

MIN_SONG_S = 2
MAX_SONG_S = 600
MAX_SOURCE_OVERRUN_S = 0.5  # a lossy file of the longest song is a little longer than the song
MIN_BPM = 30
MAX_BPM = 300
CODES_PER_S = 5
CODE_COUNT = 64_000
REFERENCE_S = 30  # of the reference that the model hears
DOUBLE_COST_S = 600  # at this length, attention has doubled the cost of each second
TRIAL_RATE = 48_000
KEY = re.compile(r"(?P<note>[a-g])[ -]?(?P<accidental>[#♯b♭]|sharp|flat)? ?(?P<mode>major|minor|maj|min|m)?", re.I)
SPELLED_ACCIDENTALS = {"sharp": "#", "flat": "b"}
METRES = {"2/4": 2, "3/4": 3, "4/4": 4, "6/8": 6}
CARD_LANGUAGES = {"nb": "no", "nn": "no", "fil": "tl"}
PLANNER_HELP = (
    "A language model chooses the tempo, key and length that are not given, and outlines the song. "
    "It takes longer, and is a download of 1.4 GB."
)
# fmt: off
Language = Literal[
    "unknown", "ar", "az", "bg", "bn", "ca", "cs", "da", "de", "el", "en", "es", "fa", "fi", "fr", "he", "hi", "hr",
    "ht", "hu", "id", "is", "it", "ja", "ko", "la", "lt", "ms", "ne", "nl", "no", "pa", "pl", "pt", "ro", "ru", "sa",
    "sk", "sr", "sv", "sw", "ta", "te", "th", "tl", "tr", "uk", "ur", "vi", "yue", "zh",
]
# fmt: on
Code = Annotated[int, Field(ge=0, lt=CODE_COUNT)]


class SongOptions(SongTextOptions):
    """The options of every ACE-Step 1.5 task: the song's words and metadata, the sampler, a reference and a LoRA."""

    MAX_S: ClassVar[float] = MAX_SONG_S
    TIMES_LYRICS: ClassVar[bool] = True

    language: Annotated[Language, Role.LANGUAGE] = Field(
        "unknown", description="The lyrics' language. With unknown, the model goes by the words."
    )
    bpm: Annotated[int | None, Display("Tempo (BPM)", prominent=True)] = Field(
        None, ge=MIN_BPM, le=MAX_BPM, description="Beats a minute. The model chooses unless it is given."
    )
    key: Annotated[str | None, Role.PUBLIC, Display(prominent=True)] = Field(
        None, description="A key, such as F# minor or Bb major. The model chooses unless it is given."
    )
    time_signature: Literal[2, 3, 4, 6] | None = Field(
        None, description="Beats in a bar: 2, 3, 4 or 6. The model chooses unless it is given."
    )
    reference: Annotated[str | None, Role.REFERENCE] = Field(
        None, description="A take's id or an audio file. The song takes on its voice and sound, but not its tune."
    )
    steps: int = Field(8, ge=1, le=8, description="The model was trained for 8 steps. Fewer are quicker and rougher.")
    shift: float = Field(
        3, ge=1, le=5, description="Higher spends more of the steps on structure, and fewer on detail."
    )
    lora: Annotated[str | None, Role.LORA] = Field(
        None, description="A LoRA: a name in the LoRA folder, a path, a hub name, or none."
    )
    lora_weight: Annotated[float, Role.LORA_WEIGHT, Display("LoRA strength")] = Field(
        1, ge=0, le=1, description="The LoRA's strength."
    )

    @field_validator("language", mode="before")
    @classmethod
    def _parse_language(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "unknown" if value == "auto" else cls.card_language(value)

    @field_validator("key")
    @classmethod
    def _parse_key(cls, value: str | None) -> str | None:
        """Spell a key as the model was trained to read it, whether it is typed as F# minor, f#m or F sharp minor."""
        if not (typed := " ".join((value or "").split())):
            return None
        if not (found := KEY.fullmatch(typed)):
            raise ValueError("The option 'key' must be a note and a mode, such as C major, F# minor or Bb major.")
        accidental = (found["accidental"] or "").lower()
        is_minor = found["mode"] == "m" or (found["mode"] or "").lower().startswith("min")
        mode = "minor" if is_minor else "major"
        return f"{found['note'].upper()}{SPELLED_ACCIDENTALS.get(accidental, accidental)} {mode}"

    @field_validator("time_signature", mode="before")
    @classmethod
    def _parse_time_signature(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        by_name = METRES | {str(beats): beats for beats in METRES.values()}
        return by_name.get(value.strip(), value)

    @field_validator("reference")
    @classmethod
    def _parse_no_reference(cls, value: str | None) -> str | None:
        return value if value and value.lower() != "none" else None

    @classmethod
    def check_lora(cls, file: Path, model_folder: Path) -> list[str]:
        config = model_folder / TRANSFORMER_FOLDER / "config.json"
        return read_layout(file, lora_target(read_config(config)) if config.is_file() else lora_target()).warnings

    @classmethod
    def card_language(cls, code: str) -> str:
        return CARD_LANGUAGES.get(code, code)

    def clean_text(self) -> Self:
        from studio.text.lyrics.sheet import clean_lyrics  # slow to import, and every command loads this file

        lyrics = clean_lyrics(self.lyrics, MAX_LYRICS_CHARS)
        return self.model_copy(update={"tags": tidy_tags(self.tags), "lyrics": lyrics})

    def warnings(self) -> list[str]:
        from studio.text.lyrics.sheet import lyrics_warnings

        return [*super().warnings(), *lyrics_warnings(self.sung_lyrics())]

    def stated_language(self) -> str | None:
        return None if self.language == "unknown" else self.language

    def stated_s(self) -> float:
        """Return the length that the prompt states."""
        raise NotImplementedError

    def trial(self) -> tuple[Options, Audio]:
        """Return a short cover, since that task calls every stage."""
        options = CoverOptions.parse(TRIAL_SONG | {"source": "a chord", "steps": 2, "seed": 0})
        return options.with_source(TRIAL_S), trial_chord(TRIAL_RATE)

    def workload(self) -> dict[str, float]:
        seconds = self.expected_s()
        work = {
            "encode": self._encoded_s() + (REFERENCE_S if self.reference else 0),
            "prepare": 1.0,
            "compose": self.steps * seconds * (1 + seconds / DOUBLE_COST_S),
            "decode": self._decoded_s(),
        }
        return {phase: units for phase, units in work.items() if units}

    def _encoded_s(self) -> float:
        return 0

    def _decoded_s(self) -> float:
        return self.expected_s()


class MusicOptions(SongOptions):
    """The options for a new song."""

    TASK: ClassVar[Task] = MUSIC

    duration: Annotated[float | None, Role.DURATION] = Field(
        None, ge=MIN_SONG_S, le=MAX_SONG_S, description="Length in seconds. It follows from the lyrics unless given."
    )
    draft: Annotated[bool, Role.DRAFT] = Field(
        False, description=f"Only the opening lines: at most {DRAFT_S} s, to judge a style."
    )
    planner: Annotated[bool, Display("Plan the song first", prominent=True)] = Field(False, description=PLANNER_HELP)
    codes: tuple[Code, ...] | None = Field(
        None,
        max_length=MAX_SONG_S * CODES_PER_S,
        description=f"An outline for the song to follow: {CODES_PER_S} audio codes a second, each under {CODE_COUNT}.",
    )

    @field_validator("duration", mode="before")
    @classmethod
    def _parse_auto(cls, value: Any) -> Any:
        return None if value == "auto" else value

    @field_validator("codes", mode="before")
    @classmethod
    def _parse_codes(cls, value: Any) -> Any:
        """Read a list of numbers, or the <|audio_code_N|> tokens that the makers' app shows."""
        if isinstance(value, str):
            value = re.sub(r"<\|audio_code_|\|>|[][,]", " ", value).split()
        return None if value in ([], ()) else value

    @model_validator(mode="after")
    def _require_one_outline(self) -> Self:
        if self.planner and self.codes:
            raise ValueError("The planner writes its own 'codes'; turn it off, or leave them out.")
        return self

    def parts(self) -> set[str] | None:
        return {"planner"} if self.planner else None

    def leaves_length_to_planner(self) -> bool:
        """Tell whether the planner will choose the length, so that `expected_s` is only a guess."""
        return self.planner and not (self.duration or self.draft)

    def workload(self) -> dict[str, float]:
        return ({"plan": self.expected_s()} if self.planner else {}) | super().workload()

    def make_repeatable(self) -> Self:
        if self.leaves_length_to_planner():  # its choice follows from the seed
            return super().make_repeatable()
        return super().make_repeatable().model_copy(update={"duration": self.stated_s()})

    def stated_s(self) -> float:
        outlined_s = len(self.codes or ()) / CODES_PER_S
        seconds = self.duration or outlined_s or lyric_timing.comfortable_duration_s(self.lyrics, MAX_SONG_S)
        return float(min(max(seconds, MIN_SONG_S), self._max_s()))

    def used_codes(self) -> tuple[int, ...]:
        """Return the codes that the song follows, which set its length. A draft follows only the first."""
        return (self.codes or ())[: self._max_s() * CODES_PER_S]

    def expected_s(self) -> float:
        return len(self.used_codes()) / CODES_PER_S or round(self.stated_s(), 1)

    def sung(self) -> tuple[str, str]:
        return self.tags, lyric_timing.opening_lines(self.lyrics, self.expected_s()) if self.draft else self.lyrics

    def _max_s(self) -> int:
        return DRAFT_S if self.draft else MAX_SONG_S


class RetakeOptions(RetakeChainOptions, MusicOptions):
    """The options for a variation of a take."""

    # It is not prominent here, since the web UI would then replace the take's own choice.
    planner: Annotated[bool, Display("Plan the song first")] = Field(False, description=PLANNER_HELP)

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        return cls.inherit_song(earlier, MusicOptions, other_task="cover")


class SourceOptions(AudioSourceOptions, SongOptions):
    """The options of the tasks that work on a source's sound, which the model hears whole."""

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        inherited = super().inherit_from(earlier)
        if isinstance(earlier, SongOptions):
            own = {"language", "bpm", "key", "time_signature", "lora", "lora_weight"}
            return inherited | earlier.model_dump(include=own)
        if inherited and earlier and (language := earlier.stated_language()) in get_args(Language):
            return inherited | {"language": language}
        return inherited

    def with_source(self, seconds: float) -> Self:
        options = super().with_source(seconds)
        limit = f"ACE-Step 1.5 makes songs of up to {MAX_SONG_S} s"
        if seconds > MAX_SONG_S + MAX_SOURCE_OVERRUN_S:
            raise InputError(f"The source lasts {seconds:.0f} s, and {limit}; shorten it, or use ACE-Step v1.")
        if options.expected_s() > MAX_SONG_S + MAX_SOURCE_OVERRUN_S:
            room_s = max(MAX_SONG_S - seconds, 0)
            raise InputError(
                f"The song would last {options.expected_s():.0f} s, and {limit}; add at most {room_s:.0f} s."
            )
        return options

    def stated_s(self) -> float:
        """Return the source's length, which the original states even for an extension."""
        return self._source_s

    def _encoded_s(self) -> float:
        return self._source_s


class CoverOptions(SourceOptions):
    """The options for a new performance of a song, which follows the source's melody and structure."""

    TASK: ClassVar[Task] = Task(
        "cover",
        "Perform a song again in another style, keeping its tune and structure.",
        ResultKind.MUSIC,
        SourceUse.AUDIO,
        advice="Keeps the source's tune and structure, and plays it in the style that you describe.",
    )

    strength: Annotated[
        float,
        Display(
            help="Right (1) stays closest to the source. Left (0) keeps nothing of it.", prominent=True, slider=True
        ),
    ] = Field(1, ge=0, le=1, description="1 stays closest to the source; 0 keeps nothing of it.")

    def covering_steps(self) -> int:
        """Return how many of the first steps follow the source. The rest are those of a new song."""
        return int(self.steps * self.strength)

    def warnings(self) -> list[str]:
        if self.strength and not self.covering_steps():
            return [*super().warnings(), "At this strength no step follows the source; raise 'strength' or 'steps'."]
        return super().warnings()

    def _encoded_s(self) -> float:
        return self._source_s if self.covering_steps() else 0


class RepaintOptions(SpanOptions, SourceOptions):
    """The options for making one span of a song anew."""

    def _decoded_s(self) -> float:
        start_s, end_s = self.span_s()
        return min(end_s, self._source_s) - start_s


class ExtendOptions(AdditionOptions, SourceOptions):
    """The options for adding music before or after a song."""

    before: float = Field(0, ge=0, le=MAX_SONG_S, description="Seconds to add before the song.")
    after: float = Field(
        30, ge=0, le=MAX_SONG_S, description="Seconds to add after the song; 0 if only before is given."
    )

    def _decoded_s(self) -> float:
        return self.before + self.after


TASKS: dict[str, type[Options]] = {
    "music": MusicOptions,
    "retake": RetakeOptions,
    "repaint": RepaintOptions,
    "extend": ExtendOptions,
    "cover": CoverOptions,
}

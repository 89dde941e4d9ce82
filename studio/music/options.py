"""This module declares the options and the tasks that the music models share.

A family builds each task's options from these classes and its own fields, so that a task means the same on every model.
"""

import re
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PrivateAttr, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.core.options import MAX_SEED, Display, Options, Role, random_seed
from studio.core.tasks import ResultKind, SourceUse, Task
from studio.music import lyric_timing
from studio.text.cleanup import tidy_text

MAX_TAGS_CHARS = 5000
MAX_LYRICS_CHARS = 10_000
MIN_SPAN_S = 0.1  # of a span or an extension: just over the longest latent frame of any model
CROSSFADE_S = 0.05
DRAFT_S = 20
TRIAL_S = 1.5
TRIAL_CHORD_HZ = np.array([[220, 330, 554], [110, 277, 880]])
TRIAL_SONG = {"tags": "folk, acoustic guitar", "lyrics": "[verse]\nThe ferry leaves at dawn", "language": "en"}
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Share = Annotated[float, Field(ge=0, le=1)]

RETAKE = Task(
    "retake",
    "Make a variation of a take, from its settings.",
    ResultKind.MUSIC,
    SourceUse.SETTINGS,
    advice="Makes the take again from its own settings and seed, a little or a lot different.",
)
REPAINT = Task(
    "repaint",
    "Make one span of a song anew, and leave the rest as it is.",
    ResultKind.MUSIC,
    SourceUse.AUDIO,
    advice="Drag over the waveform, or type the span. Give the whole song's lyrics, with your change in place. "
    f"Nothing outside the span changes; its first and last {1000 * CROSSFADE_S:g} ms cross over.",
)
EXTEND = Task(
    "extend",
    "Add music before a song, after it, or both.",
    ResultKind.MUSIC,
    SourceUse.AUDIO,
    advice="Give the whole song's lyrics, with the new lines in place. "
    f"The song stays as it is, but for a crossfade of {1000 * CROSSFADE_S:g} ms at each join.",
)


class SongTextOptions(Options):
    """The tags and the lyrics of a song, with the title and the warnings that follow from them."""

    MAX_S: ClassVar[float]  # the longest song that the model makes

    tags: Annotated[str, Role.STYLE, Display("Style")] = Field(
        "", max_length=MAX_TAGS_CHARS, description="Genre, instruments, voice, mood and tempo, with commas."
    )
    lyrics: Annotated[str, Role.LYRICS] = Field(
        "",
        max_length=MAX_LYRICS_CHARS,
        description="Lines to sing, under [verse], [chorus] and the like, or [instrumental].",
    )

    @field_validator("lora", check_fields=False)
    @classmethod
    def _parse_none(cls, lora: str | None) -> str | None:
        return lora if lora and lora.lower() != "none" else None

    def sung(self) -> tuple[str, str]:
        """Return the tags and the lyrics of the result."""
        return self.tags, self.lyrics

    def sung_lyrics(self) -> str:
        return self.sung()[1]

    def words(self) -> str:
        return "\n".join(lyric_timing.sung_lines(self.sung_lyrics()))

    def title(self) -> str:
        tags, lyrics = self.sung()
        return shorten(next(iter(lyric_timing.sung_lines(lyrics)), tags), 60) or "Instrumental"

    def warnings(self) -> list[str]:
        return self._length_warnings()

    def _length_warnings(self) -> list[str]:
        lyrics = self.sung_lyrics()
        seconds = self.expected_s()
        if lyric_timing.can_fit(lyrics, seconds):
            return []
        advice = "shorten them"
        if lyric_timing.can_fit(lyrics, self.MAX_S):
            advice += f" or allow about {lyric_timing.comfortable_duration_s(lyrics, self.MAX_S):g} s"
        return [f"These lyrics cannot fit in {seconds:.3g} s, so lines will go unsung; {advice}."]


class VariationSeedOptions(Options):
    """The second seed of a task that adds new material to a take."""

    retake_seed: Annotated[int | None, Role.VARIATION_SEED] = Field(
        None, ge=0, le=MAX_SEED, description="The seed of the new material. Random unless given."
    )

    def make_repeatable(self) -> Self:
        seed = random_seed() if self.retake_seed is None else self.retake_seed
        return super().make_repeatable().model_copy(update={"retake_seed": seed})


class VariationOptions(VariationSeedOptions):
    """The options that say how far a task departs from its source."""

    variance: Annotated[float, Display("How different", prominent=True, slider=True)] = Field(
        0.5, ge=0, le=1, description="0 keeps the take as it is; 1 is something new."
    )


class RetakeChainOptions(VariationOptions):
    """The options of a retake, which is made again from its take's seed with each retake's noise mixed in, in turn."""

    TASK: ClassVar[Task] = RETAKE

    source: Annotated[str | None, Role.SOURCE] = Field(
        None, description="A take's id, or a file exported from one. It lends its options and seed, not its sound."
    )
    earlier_retakes: tuple[tuple[Seed, Share], ...] = Field(
        (), description="For a retake of a retake: the [retake_seed, variance] pairs before it. The source lends them."
    )

    @field_validator("earlier_retakes", mode="before")
    @classmethod
    def _parse_pairs(cls, value: Any) -> Any:
        numbers = re.findall(r"[^][\s,]+", value) if isinstance(value, str) else None
        return value if numbers is None else [numbers[n : n + 2] for n in range(0, len(numbers), 2)]

    @model_validator(mode="after")
    def _require_seed(self) -> Self:
        if self.seed is None:
            raise ValueError("A retake varies an earlier take; name it as 'source', or give its options and 'seed'.")
        return self

    @classmethod
    def inherit_song(cls, earlier: Options | None, song: type[Options], other_task: str) -> dict[str, Any]:
        """Return what a retake inherits from options of the class `song`, and refuse any others.

        `other_task` is the model's task that varies any audio.
        """
        if isinstance(earlier, song):
            chain = earlier.variations() if isinstance(earlier, RetakeChainOptions) else []
            return earlier.model_dump(include=set(song.model_fields)) | {"earlier_retakes": chain}
        if isinstance(earlier, SongTextOptions) and earlier.TASK.source is not SourceUse.AUDIO:
            raise InputError("That take was made by another model; choose its own model to retake it.")
        raise InputError(f"Only a take made from text can be retaken; to vary any other audio, use {other_task}.")

    def variations(self) -> list[tuple[int, float]]:
        """Return the seed and the variance of each retake that leads to this one, including its own."""
        own = [] if self.retake_seed is None else [(self.retake_seed, self.variance)]
        return [*self.earlier_retakes, *own]


class AudioSourceOptions(SongTextOptions):
    """The options of the tasks that work on the sound of a take or an audio file."""

    source: Annotated[str, Role.SOURCE] = Field(
        min_length=1, description="A take's id, or any audio file. A take lends its lyrics; a file needs them given."
    )
    _source_s: float = PrivateAttr(0.0)

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        """Return the tags and lyrics of any model's song. A family adds what only its own takes can lend."""
        if not isinstance(earlier, SongTextOptions):
            return {}
        tags, lyrics = earlier.sung()
        return {"tags": tags, "lyrics": lyrics}

    def with_source(self, seconds: float) -> Self:
        options = self.model_copy()
        options._source_s = seconds
        return options

    def require_lyrics(self) -> None:
        super().require_lyrics()
        if "lyrics" not in self.model_fields_set and not self.sung_lyrics():
            fault = "The source's lyrics are not known, and without them the result has no singing"
            raise InputError(
                f"{fault}; give them as 'lyrics', or give [instrumental] there.",
                f"{fault}; type them under Lyrics, or type [instrumental] there.",
            )

    def expected_s(self) -> float:
        return self._source_s


class SpanOptions(AudioSourceOptions):
    """The options that mark the span of a source that a repaint makes anew."""

    TASK: ClassVar[Task] = REPAINT

    start: Annotated[float | None, Role.SPAN_START, Display("Start (s)")] = Field(
        None, ge=0, le=86_400, description="Where the new part starts, in seconds. Give a start, an end or both."
    )
    end: Annotated[float | None, Role.SPAN_END, Display("End (s)")] = Field(
        None, ge=0, le=86_400, description="Where the new part ends, in seconds. Unless given, it ends with the source."
    )

    @model_validator(mode="after")
    def _require_order(self) -> Self:
        start = self.start or 0
        if self.end is not None and self.end - start < MIN_SPAN_S - 1e-9:
            raise ValueError(
                f"Choose an 'end' at least {MIN_SPAN_S} s after the 'start', not {start:g} to {self.end:g} s."
            )
        return self

    def with_source(self, seconds: float) -> Self:
        if self.start is None and self.end is None:
            raise InputError(
                "A repaint needs the span to make anew; give its 'start' and 'end' in seconds.",
                "A repaint needs the span to make anew; drag over the waveform, or type its start and end.",
            )
        options = super().with_source(seconds)
        start, end = options.span_s()
        if start > seconds - MIN_SPAN_S:
            raise InputError(
                f"The source ends at {seconds:.1f} s, so a span cannot start at {start:g} s; start sooner."
            )
        return options.model_copy(update={"start": start, "end": end})

    def span_s(self) -> tuple[float, float]:
        """Return the start and the end. One that is not given is the source's own."""
        return self.start or 0.0, self._source_s if self.end is None else self.end


class AdditionOptions(AudioSourceOptions):
    """The options that say how much an extension adds at each end. A family redeclares both with its own limit."""

    TASK: ClassVar[Task] = EXTEND

    before: Annotated[float, Role.ADD_BEFORE, Display("Before (s)")]
    after: Annotated[float, Role.ADD_AFTER, Display("After (s)")]

    @model_validator(mode="after")
    def _default_after_to_zero(self) -> Self:
        return self.model_copy(update={"after": 0.0}) if self.before and "after" not in self.model_fields_set else self

    @model_validator(mode="after")
    def _require_an_addition(self) -> Self:
        if max(self.before, self.after) < MIN_SPAN_S:
            raise ValueError(f"There is nothing to add; set 'before' or 'after' to at least {MIN_SPAN_S} s.")
        return self

    def expected_s(self) -> float:
        return self.before + self._source_s + self.after


def tidy_tags(tags: str) -> str:
    return " ".join(tidy_text(tags).split())


def trial_chord(rate: int) -> Audio:
    """Return the source for a self-check, which is a decaying chord with a little hiss."""
    times = np.arange(round(TRIAL_S * rate)) / rate
    chord = np.sin(2 * np.pi * TRIAL_CHORD_HZ[..., None] * times).mean(1) * np.exp(-times)
    hiss = np.random.default_rng(0).normal(0, 0.01, chord.shape)
    return Audio((0.5 * chord + hiss).astype(np.float32), rate)

"""The options of each of ACE-Step's tasks. Those that the tasks share are in `song_options.py`."""

import re
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PrivateAttr, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.options import MAX_SEED, Display, Options, Role
from studio.core.tasks import MUSIC, ResultKind, SourceUse, Task
from studio.families.ace_step import schedule
from studio.families.ace_step.frame_layout import CROSSFADE_S, FrameLayout
from studio.families.ace_step.lyrics import timing
from studio.families.ace_step.song_options import (
    MAX_LYRICS_CHARS,
    MAX_STEPS,
    MAX_TAGS_CHARS,
    GuidedOptions,
    SampledOptions,
    SongOptions,
    VariationOptions,
    VariationSeedOptions,
    tidy_lyrics,
    tidy_tags,
)

MIN_SPAN_S = 0.1  # of a span or an extension: just over a frame
STRENGTH_DISPLAY = Display(
    help="Right (1) stays closest to the source. Left (0) keeps nothing of it.", prominent=True, slider=True
)
TRIAL_S = 1.5
TRIAL_CHORD_HZ = np.array([[220, 330, 554], [110, 277, 880]])
DRAFT_S, DRAFT_STEPS = 20, 20
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Share = Annotated[float, Field(ge=0, le=1)]


class MusicOptions(SampledOptions):
    """The options for a new song."""

    TASK: ClassVar[Task] = MUSIC

    duration: Annotated[float | None, Role.DURATION] = Field(
        None, ge=0.1, le=timing.MAX_S, description="Length in seconds. It follows from the lyrics unless given."
    )
    draft: Annotated[bool, Role.DRAFT] = Field(
        False, description=f"Only the opening lines: at most {DRAFT_S} s in {DRAFT_STEPS} steps, to judge a style."
    )
    oss_steps: tuple[int, ...] | None = Field(
        None, description="Run only these steps of a longer schedule, such as 16, 29, 52, 96, 200. Replaces steps."
    )

    @field_validator("duration", mode="before")
    @classmethod
    def _parse_auto(cls, value: Any) -> Any:
        return None if value == "auto" else value

    @field_validator("oss_steps", mode="before")
    @classmethod
    def _parse_step_list(cls, value: Any) -> Any:
        return value.strip("[] ").replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("oss_steps")
    @classmethod
    def _require_rising_steps(cls, steps: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if steps and any(a >= b for a, b in pairwise((0, *steps, MAX_STEPS + 1))):
            raise ValueError(f"The option 'oss_steps' must be a rising list of step numbers from 1 to {MAX_STEPS}.")
        return steps or None

    @model_validator(mode="after")
    def _require_compatible_scheduler(self) -> Self:
        if self.oss_steps and self.scheduler == "heun":
            raise ValueError("The heun scheduler cannot follow 'oss_steps'; use euler or pingpong, or drop the list.")
        return self

    def make_repeatable(self) -> Self:
        return super().make_repeatable().model_copy(update={"duration": self.expected_s()})

    def trial(self) -> tuple[Options, Audio]:
        return _trial_request()

    def expected_s(self) -> float:
        return float(
            min(self.duration or timing.comfortable_duration_s(self.lyrics), DRAFT_S if self.draft else timing.MAX_S)
        )

    def workload(self) -> dict[str, float]:
        return {"compose": sum(self.passes()) * self.expected_s(), "decode": self.expected_s()}

    def sung(self) -> tuple[str, str]:
        return self.tags, timing.opening_lines(self.lyrics, self.expected_s()) if self.draft else self.lyrics

    def noise_levels(self) -> list[float]:
        if self.oss_steps:
            return schedule.picked_noise_levels(self.oss_steps)
        return schedule.noise_levels(min(self.steps, DRAFT_STEPS) if self.draft else self.steps)


class RetakeOptions(VariationOptions, MusicOptions):
    """The options for a variation of a take, which is made again from its own seed with other noise mixed in."""

    TASK: ClassVar[Task] = Task(
        "retake",
        "Make a variation of a take, from its settings.",
        ResultKind.MUSIC,
        SourceUse.SETTINGS,
        advice="Makes the take again from its own settings and seed, a little or a lot different.",
    )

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

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        if not isinstance(earlier, MusicOptions):
            raise InputError("Only a take made from text can be retaken; to vary any other audio, use audio2audio.")
        chain = earlier.variations() if isinstance(earlier, RetakeOptions) else []
        return earlier.model_dump(include=set(MusicOptions.model_fields)) | {"earlier_retakes": chain}

    def variations(self) -> list[tuple[int | None, float]]:
        """Return the seed and the variance of each retake that leads to this one, including its own."""
        return [*self.earlier_retakes, (self.retake_seed, self.variance)]

    @model_validator(mode="after")
    def _require_seed(self) -> Self:
        if self.seed is None:
            raise ValueError("A retake varies an earlier take; name it as 'source', or give its options and 'seed'.")
        return self


class SourceOptions(SongOptions):
    """The options of the tasks that work on the sound of a take or an audio file."""

    source: Annotated[str, Role.SOURCE] = Field(
        min_length=1, description="A take's id, or any audio file. A take lends its lyrics; a file needs them given."
    )
    _source_s: float = PrivateAttr(0.0)

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        if not isinstance(earlier, SongOptions):
            return {}
        tags, lyrics = earlier.sung()
        return {"tags": tags, "lyrics": lyrics} | earlier.model_dump(include={"language", "lora", "lora_weight"})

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

    def frame_layout(self, raw: bool = False) -> FrameLayout:
        """Return the latent frames that the task works on."""
        return FrameLayout.whole(self._source_s)

    def _length_warnings(self) -> list[str]:
        if self.frame_layout().frames <= schedule.WINDOW_FRAMES + 1 or not timing.sung_lines(self.sung_lyrics()):
            return super()._length_warnings()
        return ["The model hears four minutes of this song at a time, so it may follow the lyrics loosely."]

    def trial(self) -> tuple[Options, Audio]:
        return _trial_request()

    def expected_s(self) -> float:
        return self._source_s

    def workload(self) -> dict[str, float]:
        layout = self.frame_layout()
        visible = sum(len(window.visible) for window in layout.windows())
        frames = {"encode": layout.source_frames, "compose": sum(self.passes()) * visible, "decode": layout.changed()}
        return {phase: count * schedule.FRAME_S for phase, count in frames.items()}


class RepaintOptions(VariationOptions, GuidedOptions, SourceOptions):
    """The options for making one span of a song anew."""

    TASK: ClassVar[Task] = Task(
        "repaint",
        "Make one span of a song anew, and leave the rest as it is.",
        ResultKind.MUSIC,
        SourceUse.AUDIO,
        advice="Drag over the waveform, or type the span. Give the whole song's lyrics, with your change in place. "
        f"Nothing outside the span changes; its first and last {1000 * CROSSFADE_S:g} ms cross over.",
    )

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

    def frame_layout(self, raw: bool = False) -> FrameLayout:
        return FrameLayout.for_repaint(self._source_s, *self.span_s())

    def calls(self) -> range:
        return range(int(self.steps * (1 - self.variance)), self.steps)

    def noise_levels(self) -> list[float]:
        return super().noise_levels()[self.calls().start :]


class ExtendOptions(VariationSeedOptions, GuidedOptions, SourceOptions):
    """The options for adding music before or after a song."""

    TASK: ClassVar[Task] = Task(
        "extend",
        "Add music before a song, after it, or both.",
        ResultKind.MUSIC,
        SourceUse.AUDIO,
        advice="Give the whole song's lyrics, with the new lines in place. "
        f"The song stays as it is, but for a crossfade of {1000 * CROSSFADE_S:g} ms at each join.",
    )

    before: Annotated[float, Role.ADD_BEFORE, Display("Before (s)")] = Field(
        0, ge=0, le=timing.MAX_S, description="Seconds to add before the song."
    )
    after: Annotated[float, Role.ADD_AFTER, Display("After (s)")] = Field(
        30, ge=0, le=timing.MAX_S, description="Seconds to add after the song; 0 if only before is given."
    )

    @model_validator(mode="after")
    def _default_after_to_zero(self) -> Self:
        return self.model_copy(update={"after": 0.0}) if self.before and "after" not in self.model_fields_set else self

    @model_validator(mode="after")
    def _require_an_addition(self) -> Self:
        if max(self.before, self.after) < MIN_SPAN_S:
            raise ValueError(f"There is nothing to add; set 'before' or 'after' to at least {MIN_SPAN_S} s.")
        return self

    def frame_layout(self, raw: bool = False) -> FrameLayout:
        return (FrameLayout.for_raw_extend if raw else FrameLayout.for_extend)(self._source_s, self.before, self.after)

    def expected_s(self) -> float:
        return self.before + self._source_s + self.after


class Audio2AudioOptions(SampledOptions, SourceOptions):
    """The options for restyling a whole recording, by adding noise to it and sampling from there."""

    TASK: ClassVar[Task] = Task(
        "audio2audio",
        "Restyle a whole recording.",
        ResultKind.MUSIC,
        SourceUse.AUDIO,
        advice="Plays the whole source again in the style that you describe.",
    )

    strength: Annotated[float, STRENGTH_DISPLAY] = Field(
        0.5, ge=0, le=1, description="1 stays closest to the source; 0 keeps nothing of it."
    )

    def noise_levels(self) -> list[float]:
        return schedule.noise_levels(max(int((1 - self.strength) * self.steps), 1), self.added_noise())

    def added_noise(self) -> float:
        """Return how much noise is added to the source. As in the original, the schedule starts above this level."""
        return schedule.shift_sigma(1 - self.strength)


class EditOptions(SourceOptions):
    """The options for changing the lyrics or tags of a song while keeping the rest."""

    TASK: ClassVar[Task] = Task(
        "edit",
        "Give a song new lyrics or tags.",
        ResultKind.MUSIC,
        SourceUse.AUDIO,
        advice="Keeps the song but changes its words or style. Describe it as it is now, then as it should be.",
    )

    target_tags: Annotated[str | None, Role.NEW_STYLE, Display("New style")] = Field(
        None, max_length=MAX_TAGS_CHARS, description="The new tags. The same unless given."
    )
    target_lyrics: Annotated[str | None, Role.NEW_LYRICS, Display("New lyrics")] = Field(
        None, max_length=MAX_LYRICS_CHARS, description="The new lyrics. The same unless given."
    )
    edit_min: Annotated[float, Display(prominent=True)] = Field(
        0.6, ge=0, le=1, description="Where the edit starts: 0.6 changes words, 0.2 remixes."
    )
    edit_max: Annotated[float, Display(prominent=True)] = Field(
        1, ge=0, le=1, description="Where the edit ends: 1 changes words, 0.4 remixes."
    )
    edit_average: int = Field(1, ge=1, le=8, description="Draws of noise averaged in each step. Each costs as much.")

    @model_validator(mode="after")
    def _require_order(self) -> Self:
        if self.edit_min > self.edit_max or self.edit_min == 1:
            raise ValueError("The option 'edit_min' must be under 1, and no more than 'edit_max'; lower it.")
        return self

    def clean_text(self) -> Self:
        tags, lyrics = self.sung()
        return (
            super()
            .clean_text()
            .model_copy(update={"target_tags": tidy_tags(tags), "target_lyrics": tidy_lyrics(lyrics)})
        )

    def warnings(self) -> list[str]:
        if self.sung() == (self.tags, self.lyrics):
            return [*super().warnings(), "The new tags and lyrics are the same as the old, so little will change."]
        return super().warnings()

    def sung(self) -> tuple[str, str]:
        tags = self.tags if self.target_tags is None else self.target_tags
        return tags, self.lyrics if self.target_lyrics is None else self.target_lyrics

    def phases(self) -> tuple[list[float], list[float]]:
        """Return the noise levels of the edit itself, and those of the plain sampling that finishes it."""
        first, last = int(self.steps * self.edit_min), int(self.steps * self.edit_max)
        return self.noise_levels()[first : last + 1], self.noise_levels()[last:]

    def passes(self) -> list[int]:
        editing, finishing = (len(levels) - 1 for levels in self.phases())
        return [1 if self.guidance_scale in (0, 1) else 2] * (2 * editing * self.edit_average + finishing)


def _trial_request() -> tuple[Options, Audio]:
    """Return the self-check's request, which restyles a chord because that calls every stage."""
    times = np.arange(round(TRIAL_S * schedule.SAMPLE_RATE)) / schedule.SAMPLE_RATE
    chord = np.sin(2 * np.pi * TRIAL_CHORD_HZ[..., None] * times).mean(1) * np.exp(-times)
    hiss = np.random.default_rng(0).normal(0, 0.01, chord.shape)
    song = {"tags": "folk, acoustic guitar", "lyrics": "[verse]\nThe ferry leaves at dawn", "language": "en"}
    options = Audio2AudioOptions.parse(song | {"source": "a chord", "steps": 2, "seed": 0})
    return options.with_source(TRIAL_S), Audio((0.5 * chord + hiss).astype(np.float32), schedule.SAMPLE_RATE)


TASKS: dict[str, type[Options]] = {
    "music": MusicOptions,
    "retake": RetakeOptions,
    "repaint": RepaintOptions,
    "extend": ExtendOptions,
    "audio2audio": Audio2AudioOptions,
    "edit": EditOptions,
}

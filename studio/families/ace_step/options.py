"""The options of each of ACE-Step's tasks. Those that the tasks share are in `song_options.py`."""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from studio.core.events import Audio
from studio.core.options import Display, Options, Role
from studio.core.tasks import MUSIC, ResultKind, SourceUse, Task
from studio.families.ace_step import schedule
from studio.families.ace_step.frame_layout import FrameLayout
from studio.families.ace_step.song_options import (
    MAX_SONG_S,
    MAX_STEPS,
    GuidedOptions,
    SampledOptions,
    SongOptions,
    tidy_lyrics,
)
from studio.music import lyric_timing
from studio.music.options import (
    DRAFT_S,
    MAX_LYRICS_CHARS,
    MAX_TAGS_CHARS,
    TRIAL_S,
    TRIAL_SONG,
    AdditionOptions,
    AudioSourceOptions,
    RetakeChainOptions,
    SpanOptions,
    VariationOptions,
    VariationSeedOptions,
    tidy_tags,
    trial_chord,
)

STRENGTH_DISPLAY = Display(
    help="Right (1) stays closest to the source. Left (0) keeps nothing of it.", prominent=True, slider=True
)
DRAFT_STEPS = 20


class MusicOptions(SampledOptions):
    """The options for a new song."""

    TASK: ClassVar[Task] = MUSIC

    duration: Annotated[float | None, Role.DURATION] = Field(
        None, ge=0.1, le=MAX_SONG_S, description="Length in seconds. It follows from the lyrics unless given."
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
            min(
                self.duration or lyric_timing.comfortable_duration_s(self.lyrics, MAX_SONG_S),
                DRAFT_S if self.draft else MAX_SONG_S,
            )
        )

    def workload(self) -> dict[str, float]:
        return {"compose": sum(self.passes()) * self.expected_s(), "decode": self.expected_s()}

    def sung(self) -> tuple[str, str]:
        return self.tags, lyric_timing.opening_lines(self.lyrics, self.expected_s()) if self.draft else self.lyrics

    def noise_levels(self) -> list[float]:
        if self.oss_steps:
            return schedule.picked_noise_levels(self.oss_steps)
        return schedule.noise_levels(min(self.steps, DRAFT_STEPS) if self.draft else self.steps)


class RetakeOptions(RetakeChainOptions, MusicOptions):
    """The options for a variation of a take, which is made again from its own seed with other noise mixed in."""

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        return cls.inherit_song(earlier, MusicOptions, other_task="audio2audio")


class SourceOptions(AudioSourceOptions, SongOptions):
    """The options of the tasks that work on a source's sound, which the model hears four minutes at a time."""

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        own = (
            earlier.model_dump(include={"language", "lora", "lora_weight"}) if isinstance(earlier, SongOptions) else {}
        )
        return super().inherit_from(earlier) | own

    def frame_layout(self, raw: bool = False) -> FrameLayout:
        """Return the latent frames that the task works on."""
        return FrameLayout.whole(self._source_s)

    def _length_warnings(self) -> list[str]:
        if self.frame_layout().frames <= schedule.WINDOW_FRAMES + 1 or not lyric_timing.sung_lines(self.sung_lyrics()):
            return super()._length_warnings()
        return ["The model hears four minutes of this song at a time, so it may follow the lyrics loosely."]

    def trial(self) -> tuple[Options, Audio]:
        return _trial_request()

    def workload(self) -> dict[str, float]:
        layout = self.frame_layout()
        visible = sum(len(window.visible) for window in layout.windows())
        frames = {"encode": layout.source_frames, "compose": sum(self.passes()) * visible, "decode": layout.changed()}
        return {phase: count * schedule.FRAME_S for phase, count in frames.items()}


class RepaintOptions(SpanOptions, VariationOptions, GuidedOptions, SourceOptions):
    """The options for making one span of a song anew."""

    def frame_layout(self, raw: bool = False) -> FrameLayout:
        return FrameLayout.for_repaint(self._source_s, *self.span_s())

    def calls(self) -> range:
        return range(int(self.steps * (1 - self.variance)), self.steps)

    def noise_levels(self) -> list[float]:
        return super().noise_levels()[self.calls().start :]


class ExtendOptions(AdditionOptions, VariationSeedOptions, GuidedOptions, SourceOptions):
    """The options for adding music before or after a song."""

    before: float = Field(0, ge=0, le=MAX_SONG_S, description="Seconds to add before the song.")
    after: float = Field(
        30, ge=0, le=MAX_SONG_S, description="Seconds to add after the song; 0 if only before is given."
    )

    def frame_layout(self, raw: bool = False) -> FrameLayout:
        return (FrameLayout.for_raw_extend if raw else FrameLayout.for_extend)(self._source_s, self.before, self.after)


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
    options = Audio2AudioOptions.parse(TRIAL_SONG | {"source": "a chord", "steps": 2, "seed": 0})
    return options.with_source(TRIAL_S), trial_chord(schedule.SAMPLE_RATE)


TASKS: dict[str, type[Options]] = {
    "music": MusicOptions,
    "retake": RetakeOptions,
    "repaint": RepaintOptions,
    "extend": ExtendOptions,
    "audio2audio": Audio2AudioOptions,
    "edit": EditOptions,
}

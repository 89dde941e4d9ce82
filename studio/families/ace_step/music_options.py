"""Options of the tasks that start from noise: a new song, and a retake of one."""

import re
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from studio.core.errors import InputError
from studio.core.options import MAX_SEED, Options, Role
from studio.core.tasks import MUSIC, ResultKind, SourceUse, Task
from studio.families.ace_step import schedule
from studio.families.ace_step.lyrics import timing
from studio.families.ace_step.song_options import MAX_STEPS, SampledOptions, Varied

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
    def _auto_is_unset(cls, value: Any) -> Any:
        return None if value == "auto" else value

    @field_validator("oss_steps", mode="before")
    @classmethod
    def _typed_as_text(cls, value: Any) -> Any:
        return value.strip("[] ").replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("oss_steps")
    @classmethod
    def _rising(cls, steps: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if steps and any(a >= b for a, b in pairwise((0, *steps, MAX_STEPS + 1))):
            raise ValueError(f"The option 'oss_steps' must be a rising list of step numbers from 1 to {MAX_STEPS}.")
        return steps or None

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.oss_steps and self.scheduler == "heun":
            raise ValueError("The heun scheduler cannot follow 'oss_steps'; use euler or pingpong, or drop the list.")
        return self

    def make_repeatable(self) -> Self:
        return super().make_repeatable().model_copy(update={"duration": self.expected_s()})

    def expected_s(self) -> float:
        return float(min(self.duration or timing.fitting_s(self.lyrics), DRAFT_S if self.draft else timing.MAX_S))

    def workload(self) -> dict[str, float]:
        return {"compose": sum(self.passes()) * self.expected_s(), "decode": self.expected_s()}

    def sung(self) -> tuple[str, str]:
        return self.tags, timing.opening(self.lyrics, self.expected_s()) if self.draft else self.lyrics

    def noise_levels(self) -> list[float]:
        if self.oss_steps:
            return schedule.picked_noise_levels(self.oss_steps)
        return schedule.noise_levels(min(self.steps, DRAFT_STEPS) if self.draft else self.steps)


class RetakeOptions(Varied, MusicOptions):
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
    def _typed_as_pairs(cls, value: Any) -> Any:
        numbers = re.findall(r"[^][\s,]+", value) if isinstance(value, str) else None
        return value if numbers is None else [numbers[n : n + 2] for n in range(0, len(numbers), 2)]

    @classmethod
    def inherit_from(cls, earlier: Options | None) -> dict[str, Any]:
        if not isinstance(earlier, MusicOptions):
            raise InputError("Only a take made from text can be retaken; to vary any other audio, use audio2audio.")
        chain = earlier.variations() if isinstance(earlier, RetakeOptions) else []
        return earlier.model_dump(include=set(MusicOptions.model_fields)) | {"earlier_retakes": chain}

    def variations(self) -> list[tuple[int | None, float]]:
        return [*self.earlier_retakes, (self.retake_seed, self.variance)]

    @model_validator(mode="after")
    def _varies_something(self) -> Self:
        if self.seed is None:
            raise ValueError("A retake varies an earlier take; name it as 'source', or give its options and 'seed'.")
        return self

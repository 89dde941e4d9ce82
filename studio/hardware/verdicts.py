"""This module defines the result of a self-check, which compares a model's stages on one plan with float32 PyTorch.

These classes are stored as JSON by `verdict_store.py`, under their field names.
"""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, ConfigDict

from studio.core.formatting import shorten
from studio.core.plan import Plan
from studio.engines.fallbacks import Fallback


class SelfCheckVerdict(BaseModel):
    """The result of checking a model on one plan: whether a stage failed, how, and which stages stepped down."""

    model_config = ConfigDict(frozen=True)

    fault: Literal["diverged", "nan", "error", "crash", "hang", "memory"] | None = None
    stage: str = ""  # the stage at fault, or the one furthest from float32 if none failed
    distance: float = 0.0  # that stage's relative L2 error
    distances: dict[str, float] = {}  # the error of every stage that was compared
    cause: str = ""  # an error's whole text, or what a worker printed before it crashed
    fallbacks: tuple[Fallback, ...] = ()  # the untried fallbacks of the stage at fault
    step_downs: "tuple[StepDown, ...]" = ()  # those made before this verdict was reached, in order
    lasting: bool = True  # false if the cause is temporary or lies in the weights, so it is not saved
    told: bool = True  # false until a job has warned the user of it

    @property
    def fatal(self) -> bool:
        """Return whether the plan is unusable. One that only diverged still runs if the user asks for it."""
        return self.fault not in (None, "diverged")

    @property
    def severity(self) -> int:
        """Return 0 for a pass, 1 for wrong numbers and 2 for a fatal fault."""
        return bool(self.fault) + self.fatal

    @property
    def failures(self) -> "list[SelfCheckVerdict]":
        """Return every failure in order, including those that a step-down cured."""
        earlier = [step.failure for step in self.step_downs]
        return [*earlier, self] if self.fault else earlier

    @property
    def crashed(self) -> bool:
        return any(failure.fault in ("crash", "hang") for failure in self.failures)

    @property
    def stage_plans(self) -> dict[str, Plan]:
        """Return the plan of each stage that has stepped down."""
        return {step.failure.stage: step.fallback.plan for step in self.step_downs}

    @property
    def extra_gb(self) -> float:
        """Return the extra memory that the stages which have stepped down need."""
        return sum({step.failure.stage: step.fallback.extra_gb for step in self.step_downs}.values())

    def allowed_fallback(self, named: Collection[str]) -> Fallback | None:
        """Return the next fallback that keeps the `named` parts of the plan, which the user chose."""
        return next((one for one in self.fallbacks if set(one.swaps).isdisjoint(named)), None)

    def adjust_for_choices(self, named: Collection[str]) -> "SelfCheckVerdict | None":
        """Return this verdict without the step-downs that would change the `named` parts of the plan.

        A stage that may not step down has failed. The result is None if a new check is needed to tell.
        """
        if self.allowed_fallback(named):  # it was skipped because the user had then chosen more parts
            return None
        kept = list[StepDown]()
        stuck = dict[str, SelfCheckVerdict]()
        for step in self.step_downs:
            if step.failure.stage in stuck or not set(step.fallback.swaps).isdisjoint(named):
                stuck.setdefault(step.failure.stage, step.failure)
            else:
                kept.append(step)
        if not stuck:
            return self
        worst = max(({self.stage: self} | stuck).values(), key=lambda one: one.severity)
        return worst.model_copy(update={"step_downs": tuple(kept), "told": True})

    def __str__(self) -> str:
        steps = [f"{step.failure._describe()}, so that stage runs on {step.fallback.plan}" for step in self.step_downs]
        if self.fault or not steps:
            steps.append(self._describe())
        return ", and ".join(steps)

    def _describe(self) -> str:
        stage = self.stage.replace("_", " ")
        # An OpenVINO error lists the source files that it passed through, and gives the cause on its last line.
        cause = shorten(self.cause.strip().rpartition("\n")[2], 200)
        where = f" ({stage})" if stage else ""
        return {
            None: f"passed its self-check, within {self.distance:.1e} of float32",
            "diverged": f"gave wrong numbers in its self-check ({stage}, {self.distance:.0%} from float32)",
            "nan": f"gave NaN in its self-check{where}",
            "error": f"failed in its self-check ({', '.join(filter(None, [stage, cause]))})",
            "crash": f"crashed in its self-check{where}",
            "hang": f"hung in its self-check{where}",
            "memory": "ran out of memory in its self-check, and is tried again at the next start",
        }[self.fault]


class StepDown(BaseModel):
    """A step-down records that one stage failed its self-check, and the safer plan on which it runs instead."""

    model_config = ConfigDict(frozen=True)

    failure: SelfCheckVerdict
    fallback: Fallback


SelfCheckVerdict.model_rebuild()

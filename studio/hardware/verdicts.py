"""What the self-check found for a model on a plan."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, ConfigDict

from studio.core.formatting import shorten
from studio.core.plan import Plan
from studio.engines.fallbacks import Fallback


class SelfCheckVerdict(BaseModel):
    model_config = ConfigDict(frozen=True)

    fault: Literal["diverged", "nan", "error", "crash", "hang", "memory"] | None = None
    stage: str = ""  # the one at fault; with no fault, the furthest from float32
    distance: float = 0.0
    distances: dict[str, float] = {}  # of every stage that was compared
    cause: str = ""  # an error's whole text, or what a worker printed before it crashed
    fallbacks: tuple[Fallback, ...] = ()  # those of the stage at fault that have not been tried
    step_downs: "tuple[StepDown, ...]" = ()  # made before this verdict was reached, in order
    lasting: bool = True  # false if it says more about this moment, or these weights, than about the plan
    told: bool = True  # false until a job has said that it stepped down for this

    @property
    def fatal(self) -> bool:
        """Wrong numbers may still be wanted, by someone who names the plan."""
        return self.fault not in (None, "diverged")

    @property
    def severity(self) -> int:
        return bool(self.fault) + self.fatal

    @property
    def failures(self) -> "list[SelfCheckVerdict]":
        """Every fault that was met, in order."""
        return [step.failure for step in self.step_downs] + [self] * bool(self.fault)

    @property
    def crashed(self) -> bool:
        return any(failure.fault in ("crash", "hang") for failure in self.failures)

    @property
    def stage_plans(self) -> dict[str, Plan]:
        """The plans of the stages that have stepped down."""
        return {step.failure.stage: step.fallback.plan for step in self.step_downs}

    @property
    def extra_gb(self) -> float:
        """The memory that the stages which have stepped down take beyond the plan's."""
        return sum({step.failure.stage: step.fallback.extra_gb for step in self.step_downs}.values())

    def allowed_fallback(self, named: Collection[str]) -> Fallback | None:
        """Return the next fallback that swaps nothing which the user named."""
        return next((one for one in self.fallbacks if set(one.swaps).isdisjoint(named)), None)

    def given(self, named: Collection[str]) -> "SelfCheckVerdict | None":
        """Return what holds for a user who named these parts of the plan, or None if that needs another check."""
        if self.allowed_fallback(named):  # it was left untried for someone who named more
            return None
        kept, stuck = list[StepDown](), dict[str, SelfCheckVerdict]()
        for step in self.step_downs:
            if step.failure.stage in stuck or not set(step.fallback.swaps).isdisjoint(named):
                stuck.setdefault(step.failure.stage, step.failure)
            else:
                kept.append(step)
        if not stuck:
            return self
        gravest = max(({self.stage: self} | stuck).values(), key=lambda one: one.severity)
        return gravest.model_copy(update={"step_downs": tuple(kept), "told": True})

    def __str__(self) -> str:
        steps = [f"{step.failure._finding()}, so that stage runs on {step.fallback.plan}" for step in self.step_downs]
        return ", and ".join(steps + [self._finding()] * (bool(self.fault) or not steps))

    def _finding(self) -> str:
        stage = self.stage.replace("_", " ")
        # OpenVINO begins with the source files that an error passed through, and gives the cause last.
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
    """One stage's failure, and where it runs because of it."""

    model_config = ConfigDict(frozen=True)

    failure: SelfCheckVerdict
    fallback: Fallback


SelfCheckVerdict.model_rebuild()

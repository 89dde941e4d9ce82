"""The worker's side of the self-check: run a short request, and judge the engine by its stages."""

import gc
import math
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from studio.core.errors import DamagedFileError, DiskFullError, InputError, StudioError, is_disk_full, is_out_of_memory
from studio.core.events import Pipeline, Progress, ProgressCallback
from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, Engine, Spec, stage_name
from studio.engines.fallbacks import Fallback, list_fallbacks, stage_plan
from studio.hardware.verdicts import SelfCheckVerdict
from studio.workers.channel import CurrentStage, RunRequest

NOT_THE_ENGINES_FAULT = (InputError, DamagedFileError, DiskFullError)
# Relative distance from float32 past which a stage is wrong, not just rounded. On a real language model, good int8
# scores up to 0.08, good int4 0.3, and 3-bit weights, with four times the perplexity, 0.6.
BOUNDS = {"fp32": 0.02, "fp16": 0.15, "bf16": 0.15, "int8": 0.15, "int4": 0.45}
WAVEFORM_BOUND = 0.05  # noise 26 dB below the sound


def bound_for(spec: Spec | DecoderSpec, precision: str) -> float:
    """Return how far from float32 a stage may be when it runs at this precision."""
    return min(BOUNDS[precision], WAVEFORM_BOUND if spec.gives_waveform else math.inf)


@dataclass
class SelfCheck:
    load: Callable[[Engine], Pipeline]
    new_engine: Callable[[], Engine]
    plan: Plan
    stage_plans: Mapping[str, Plan]  # of the stages that have stepped down
    report: ProgressCallback
    announce: Callable[[CurrentStage], None]
    _bounds: dict[str, float] = field(default_factory=dict)
    _fallbacks: dict[str, tuple[Fallback, ...]] = field(default_factory=dict)
    _running: str = ""

    def run(self, trial: RunRequest) -> SelfCheckVerdict:
        """Return the verdict. An error that says nothing about the plan is raised."""
        try:
            return self._try_from_the_cache(trial)
        except (StudioError, ImportError):
            raise
        except Exception as error:
            if is_disk_full(error):
                raise
            if is_out_of_memory(error) and self.plan.uses_main_memory:  # every later plan needs more
                raise
            traceback.print_exc()
            if is_out_of_memory(error):  # another program may hold the card
                return SelfCheckVerdict(fault="memory", lasting=False)
            fallbacks = self._fallbacks.get(self._running, ())
            return SelfCheckVerdict(fault="error", stage=self._running, cause=_whole_cause(error), fallbacks=fallbacks)

    def _try_from_the_cache(self, trial: RunRequest) -> SelfCheckVerdict:
        """Takes run on models that are read back from the cache, which has had faults, so those are judged."""
        engine = self.new_engine()
        verdict = self._try(engine, trial, lambda: not engine.compile_s)
        if verdict.fault or not engine.compile_s:
            return verdict
        engine = self.new_engine()
        gc.collect()
        return self._try(engine, trial, lambda: True)

    def _try(self, engine: Engine, trial: RunRequest, counts: Callable[[], bool]) -> SelfCheckVerdict:
        from studio.engines.checking import CheckingEngine  # not at the top: a graph runs without torch

        checking = CheckingEngine(engine, self._report_comparison, self._note_running, counts)
        try:
            for _ in self.load(checking).run(trial.options, trial.source, trial.raw):
                pass
        except Exception as error:
            # A pipeline may reject so short a result, or trip over the numbers that are about to be reported.
            rejected = isinstance(error, StudioError) and not isinstance(error, NOT_THE_ENGINES_FAULT)
            tripped = not self._running and self._judge(checking.distances).fault
            if not ((rejected and checking.has_run) or tripped):
                raise
        return self._judge(checking.distances).model_copy(update={"lasting": checking.reference_is_finite})

    def _report_comparison(self, name: str) -> None:
        sentence = f"Checking that {self.plan} is right (happens once)"
        self.report(Progress("convert", sentence, detail=name.replace("_", " ")))

    def _note_running(self, spec: Spec | DecoderSpec | None) -> None:
        name = stage_name(spec) if spec else ""
        if spec and name not in self._bounds:
            stepped_down = self.stage_plans.get(name)
            self._bounds[name] = bound_for(spec, (stepped_down or stage_plan(self.plan, spec)).precision)
            self._fallbacks[name] = list_fallbacks(self.plan, spec, stepped_down)
        self._running = name
        self.announce(CurrentStage(name, self._fallbacks.get(name, ())))

    def _judge(self, distances: dict[str, float]) -> SelfCheckVerdict:
        if invalid := [stage for stage, distance in distances.items() if not math.isfinite(distance)]:
            return SelfCheckVerdict(fault="nan", stage=invalid[0], fallbacks=self._fallbacks[invalid[0]])
        wrong = [stage for stage, distance in distances.items() if distance > self._bounds[stage]]
        stage = max(wrong or distances, key=distances.__getitem__, default="")
        verdict = SelfCheckVerdict(stage=stage, distance=distances.get(stage, 0.0), distances=distances)
        return (
            verdict.model_copy(update={"fault": "diverged", "fallbacks": self._fallbacks[stage]}) if wrong else verdict
        )


def _whole_cause(error: BaseException) -> str:
    own = f"{type(error).__name__}: {error}".strip()
    return f"{own}\n{_whole_cause(error.__cause__)}" if error.__cause__ else own

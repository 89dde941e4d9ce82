"""This is the worker's side of the self-check, which runs a short request and compares each stage with float32."""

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

UNRELATED_ERRORS = (InputError, DamagedFileError, DiskFullError)
# These are the relative errors beyond which a stage is wrong rather than rounded. On a real language model, good int8
# scores up to 0.08 and good int4 0.3, while 3-bit weights, with four times the perplexity, score 0.6.
MAX_DISTANCES = {"fp32": 0.02, "fp16": 0.15, "bf16": 0.15, "int8": 0.15, "int4": 0.45}
MAX_WAVEFORM_DISTANCE = 0.05  # noise 26 dB below the sound


def max_distance_for(spec: Spec | DecoderSpec, precision: str) -> float:
    """Return how far from float32 a stage may be when it runs at this precision."""
    return min(MAX_DISTANCES[precision], MAX_WAVEFORM_DISTANCE if spec.gives_waveform else math.inf)


@dataclass
class SelfCheck:
    """A self-check runs a trial request on one plan, and judges each stage by its distance from float32 PyTorch."""

    load: Callable[[Engine], Pipeline]
    new_engine: Callable[[], Engine]
    plan: Plan
    stage_plans: Mapping[str, Plan]  # for the stages that have stepped down
    on_progress: ProgressCallback
    on_stage: Callable[[CurrentStage], None]
    _max_distances: dict[str, float] = field(default_factory=dict)
    _fallbacks: dict[str, tuple[Fallback, ...]] = field(default_factory=dict)
    _current_stage: str = ""

    def run(self, trial: RunRequest) -> SelfCheckVerdict:
        """Run the trial and return the verdict. An error that says nothing about the plan is raised instead."""
        try:
            return self._check_cached_stages(trial)
        except (StudioError, ImportError):
            raise
        except Exception as error:
            if is_disk_full(error):
                raise
            if is_out_of_memory(error) and self.plan.uses_main_memory:  # every fallback needs more
                raise
            traceback.print_exc()
            if is_out_of_memory(error):  # another program may be using the GPU
                return SelfCheckVerdict(fault="memory", lasting=False)
            fallbacks = self._fallbacks.get(self._current_stage, ())
            return SelfCheckVerdict(
                fault="error", stage=self._current_stage, cause=_format_causes(error), fallbacks=fallbacks
            )

    def _check_cached_stages(self, trial: RunRequest) -> SelfCheckVerdict:
        """Judge the stages as they are read back from the compiled cache, running the trial twice if necessary.

        Jobs use those copies, and a cached model has been known to differ from a freshly compiled one.
        """
        engine = self.new_engine()
        verdict = self._run_trial(engine, trial, lambda: not engine.compile_s)
        if verdict.fault or not engine.compile_s:
            return verdict
        engine = self.new_engine()
        gc.collect()
        return self._run_trial(engine, trial, lambda: True)

    def _run_trial(self, engine: Engine, trial: RunRequest, should_compare: Callable[[], bool]) -> SelfCheckVerdict:
        # Imported late, so that an ONNX graph runs without torch.
        from studio.engines.checking import CheckingEngine

        checking = CheckingEngine(engine, self._report_comparison, self._note_running, should_compare)
        try:
            for _ in self.load(checking).run(trial.options, trial.source, trial.raw):
                pass
        except Exception as error:
            # A pipeline may reject a result this short, or fail because of the wrong numbers that we are about to
            # report.
            rejected = isinstance(error, StudioError) and not isinstance(error, UNRELATED_ERRORS)
            caused_by_fault = not self._current_stage and self._judge(checking.distances).fault
            if not ((rejected and checking.has_run) or caused_by_fault):
                raise
        return self._judge(checking.distances).model_copy(update={"lasting": checking.reference_is_finite})

    def _report_comparison(self, name: str) -> None:
        sentence = f"Checking that {self.plan} is right (happens once)"
        self.on_progress(Progress("convert", sentence, detail=name.replace("_", " ")))

    def _note_running(self, spec: Spec | DecoderSpec | None) -> None:
        name = stage_name(spec) if spec else ""
        if spec and name not in self._max_distances:
            stepped_down = self.stage_plans.get(name)
            self._max_distances[name] = max_distance_for(spec, (stepped_down or stage_plan(self.plan, spec)).precision)
            self._fallbacks[name] = list_fallbacks(self.plan, spec, stepped_down)
        self._current_stage = name
        self.on_stage(CurrentStage(name, self._fallbacks.get(name, ())))

    def _judge(self, distances: dict[str, float]) -> SelfCheckVerdict:
        invalid = [stage for stage, distance in distances.items() if not math.isfinite(distance)]
        if invalid:
            return SelfCheckVerdict(fault="nan", stage=invalid[0], fallbacks=self._fallbacks[invalid[0]])
        wrong = [stage for stage, distance in distances.items() if distance > self._max_distances[stage]]
        stage = max(wrong or distances, key=distances.__getitem__, default="")
        verdict = SelfCheckVerdict(stage=stage, distance=distances.get(stage, 0.0), distances=distances)
        return (
            verdict.model_copy(update={"fault": "diverged", "fallbacks": self._fallbacks[stage]}) if wrong else verdict
        )


def _format_causes(error: BaseException) -> str:
    own = f"{type(error).__name__}: {error}".strip()
    return f"{own}\n{_format_causes(error.__cause__)}" if error.__cause__ else own

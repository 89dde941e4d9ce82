"""This module lists the safer plans for a stage that fails its self-check, and runs such stages on them.

Moving one stage to a safer plan is called stepping down. The model's other stages keep the original plan.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, Engine, Lora, Numerics, Spec, Stage, stage_name

if TYPE_CHECKING:
    from studio.engines.context import Decoder

REFERENCE_PLAN = Plan("torch", "cpu", "fp32")
BYTES_PER_WEIGHT = {"int4": 0.5, "int8": 1, "fp16": 2, "bf16": 2, "fp32": 4}
AnySpec = TypeVar("AnySpec", Spec, DecoderSpec)


@dataclass(frozen=True)
class Fallback:
    """A safer plan for one stage, with what it would cost."""

    plan: Plan
    swaps: tuple[str, ...] = ()  # which of the model's engine, device and precision the stage would give up
    extra_gb: float = 0.0  # the memory that it needs beyond the stage's original plan


def stage_plan(plan: Plan, spec: Spec | DecoderSpec) -> Plan:
    """Return the engine, the device and the lowest precision that a stage has under its model's plan."""
    if plan.engine == "mlx" and spec.mlx_port is None:
        return Plan("torch", "cpu" if isinstance(spec, Spec) and spec.avoids_mps else plan.device, "fp32")
    if spec.numerics is Numerics.EXACT:
        return Plan(plan.engine, "cpu" if plan.engine == "openvino" else plan.device, "fp32")
    if spec.numerics is Numerics.HALF:
        return Plan(plan.engine, plan.device, "fp32" if plan.precision in ("fp32", "fp16") else "bf16")
    return Plan(plan.engine, plan.device, plan.precision)


def list_fallbacks(plan: Plan, spec: Spec | DecoderSpec, current: Plan | None = None) -> tuple[Fallback, ...]:
    """Return what is left to try for a stage, best first. `current` is the fallback that it already runs on."""
    own = stage_plan(plan, spec)
    targets = list(_safer_plans(plan, own, spec.numerics))
    if current in targets:
        targets = targets[targets.index(current) + 1 :]
    is_large = bool(targets) and spec.numerics is Numerics.QUANTISED
    weight_count = sum(tensor.numel() for tensor in spec.module().parameters()) if is_large else 0
    shared = [name for name in ("engine", "device", "precision") if getattr(own, name) == getattr(plan, name)]
    fallbacks = []
    for target in targets:
        swaps = tuple(name for name in shared if getattr(target, name) != getattr(plan, name))
        extra_bytes = weight_count * (BYTES_PER_WEIGHT[target.precision] - BYTES_PER_WEIGHT[own.precision])
        fallbacks.append(Fallback(target, swaps, extra_bytes / 1e9))
    return tuple(fallbacks)


def _safer_plans(plan: Plan, own: Plan, numerics: Numerics) -> Iterator[Plan]:
    if own.precision == "int4":
        own = replace(own, precision="int8")
        yield own
    if own.engine == "openvino" and own.device != "cpu":
        own = Plan("openvino", "cpu", "int8" if own.precision == "int8" else "fp32")
        yield own
    if own.precision != "fp32":
        own = replace(own, precision="fp32")
        yield own
    # Quantised stages take most of the time, so the model's next plan is faster than running one of them on the
    # reference. The torch engine is left out because a CUDA graph cannot contain a stage on the CPU.
    if numerics is not Numerics.QUANTISED and plan.engine != "torch" and own != REFERENCE_PLAN:
        yield REFERENCE_PLAN


class MixedEngine:
    """This engine runs the stages that have stepped down on their own plans, and all others on the model's plan."""

    def __init__(self, plan: Plan, stage_plans: Mapping[str, Plan], new_engine: Callable[[Plan], Engine]) -> None:
        self._plan = plan
        self._stage_plans = stage_plans
        self._new_engine = new_engine
        self._engines = {plan: new_engine(plan)}
        self._engine_by_lora_target: dict[str, Engine] = {}
        self.graph = self._engines[plan].graph
        self.capture = self._engines[plan].capture

    @property
    def compile_s(self) -> float:
        return sum(engine.compile_s for engine in self._engines.values())

    def stage(self, spec: Spec) -> Stage:
        engine, spec = self._route(spec)
        self._engine_by_lora_target |= dict.fromkeys(spec.lora_targets, engine)
        stage = engine.stage(spec)
        if stage_name(spec) not in self._stage_plans:
            return stage

        def run(*inputs: Any) -> Any:  # the previous stage may return 16-bit floats
            return stage(*(tensor.float() if tensor.is_floating_point() else tensor for tensor in inputs))

        return run

    def decoder(self, spec: DecoderSpec) -> "Decoder":
        engine, spec = self._route(spec)
        return engine.decoder(spec)

    def set_lora(self, lora: Lora) -> None:
        for engine in self._engines.values():
            engine.set_lora(
                {path: factors for path, factors in lora.items() if self._engine_by_lora_target.get(path) is engine}
            )

    def _route(self, spec: AnySpec) -> tuple[Engine, AnySpec]:
        plan = self._stage_plans.get(stage_name(spec), self._plan)
        # The model's own engine can run float32 too, and using it lets one engine manage the memory of all stages.
        if plan != self._plan and (plan.engine, plan.precision) == (self._plan.engine, "fp32"):
            return self._engines[self._plan], replace(spec, numerics=Numerics.EXACT)
        if plan not in self._engines:
            self._engines[plan] = self._new_engine(plan)
        return self._engines[plan], spec

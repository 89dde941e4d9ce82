"""Every way that a machine can run a model, best first. A pure function of the two descriptions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from studio.catalog.cards import Card
from studio.core.plan import Plan
from studio.hardware.machine import Machine

DESKTOP_GB = 2  # of main memory, left to the system and the browser
APPLE_GPU_SHARE = 2 / 3  # of main memory, which macOS lets its GPU hold
STRONG_INTEL_GRAPHICS = re.compile(r"\bArc\b|\bXe\b")
COSTS_FIDELITY = "int4 costs fidelity, so it is chosen only when nothing else fits."
CPU_INT8 = Plan("openvino", "cpu", "int8")
ON_THE_CPU = {
    "int8": "On a CPU, OpenVINO with int8 weights takes the quickest steps, in a third of the memory of float32.",
    "fp32": "OpenVINO runs it on the CPU at full precision.",
    "bf16": "OpenVINO runs it on the CPU in bf16, which this processor has built in.",
    "int4": "OpenVINO with int4 weights takes the least memory, at some cost in fidelity.",
}


@dataclass(frozen=True)
class PlanCandidate:
    plan: Plan
    chip: str
    needs_gb: float
    has_gb: float
    obstacle: str = ""  # why it is used only when it is named

    @property
    def fits(self) -> bool:
        return self.needs_gb <= self.has_gb

    @property
    def will_do(self) -> bool:
        """When those ahead of it fail, or have no room for a job."""
        return self.obstacle in ("", COSTS_FIDELITY)


@dataclass(frozen=True)
class Backend:
    """An engine on a chip. Its precisions are in order of preference, each with its obstacle if it has one."""

    engine: str
    device: str
    chip: str
    room_gb: float
    reason: str
    precisions: dict[str, str]


def rank_plans(machine: Machine, card: Card, seconds: float = 0) -> list[PlanCandidate]:
    """`seconds` is the length of the job, which decides whether a CUDA card has room for it."""
    places = (
        *_apple(machine),
        *_cuda(machine, card),
        *_intel_graphics(machine, card),
        *_cpu(machine),
        *_npu(machine, card),
    )
    candidates = [one for place in places if place.engine in card.engines for one in _candidates(place, card, seconds)]
    return _put_integrated_float32_later(candidates, machine)


def _put_integrated_float32_later(candidates: list[PlanCandidate], machine: Machine) -> list[PlanCandidate]:
    """Integrated graphics read the same memory as the CPU, so at float32 they have four times int8's bytes to read."""
    integrated = [Plan("openvino", gpu.device, "fp32") for gpu in machine.intel_gpus if gpu.memory_gb is None]
    plans = [one.plan for one in candidates]
    end = plans.index(CPU_INT8) + 1 if CPU_INT8 in plans else 0
    return [*sorted(candidates[:end], key=lambda one: one.plan in integrated), *candidates[end:]]


def _candidates(place: Backend, card: Card, seconds: float) -> Iterator[PlanCandidate]:
    roomy = False
    for precision, obstacle in place.precisions.items():
        if precision not in card.memory_gb:
            continue
        reason = ON_THE_CPU[precision] if (place.engine, place.device) == ("openvino", "cpu") else place.reason
        plan = Plan(place.engine, place.device, precision, reason)
        # Main memory can swap, so there a long job is only warned of; on a card it would fail.
        needs_gb = card.needs_gb(plan, seconds if place.device.startswith("cuda") else 0)
        candidate = PlanCandidate(plan, place.chip, needs_gb, place.room_gb, obstacle)
        if not (obstacle or candidate.fits):
            obstacle = f"The {place.chip} has room for {place.room_gb:.1f} GB, and {precision} needs {needs_gb:.1f}."
        elif precision == "int4" and roomy and not obstacle:
            obstacle = COSTS_FIDELITY
        elif len(card.engines) == 1 and place.device != "cpu":
            obstacle = "It is small enough not to need a graphics card."
        roomy |= candidate.fits
        yield replace(candidate, obstacle=obstacle)


def _apple(machine: Machine) -> Iterator[Backend]:
    if chip := machine.apple_gpu:
        precisions = _usable(["int8", "bf16", "fp32", "int4"]) | {"fp16": "bf16 is as quick, and cannot overflow."}
        room_gb = machine.memory_gb * APPLE_GPU_SHARE
        yield Backend("mlx", "gpu", chip, room_gb, f"MLX runs it on the GPU of the {chip}.", precisions)


def _cuda(machine: Machine, card: Card) -> Iterator[Backend]:
    for index, gpu in sorted(enumerate(machine.cuda), key=lambda pair: (pair[1].integrated, -pair[1].memory_gb)):
        if gpu.bf16:
            precisions = _usable(["bf16", "fp32"]) | {"fp16": "bf16 is as quick, and cannot overflow."}
        elif gpu.capability < 7 or "GTX 16" in gpu.name:
            precisions = {"fp32": "", "fp16": f"On the {gpu.name}, fp16 is slow or gives NaN."}
        else:
            precisions = _with_fp16(card, [], ["fp32"])
        if gpu.integrated and not gpu.bf16:
            precisions = dict.fromkeys(precisions, f"The {gpu.name} is unlikely to be faster than the CPU.")
        reason = f"The {gpu.name} is the fastest chip here, and the model fits on it."
        yield Backend("torch", f"cuda:{index}" if index else "cuda", gpu.name, gpu.memory_gb, reason, precisions)


def _intel_graphics(machine: Machine, card: Card) -> Iterator[Backend]:
    for gpu in sorted(machine.intel_gpus, key=lambda gpu: -(gpu.memory_gb or 0)):
        precisions = _with_fp16(card, ["int8"], ["fp32", "int4"])
        if not (gpu.memory_gb or STRONG_INTEL_GRAPHICS.search(gpu.name)):
            precisions = dict.fromkeys(precisions, f"The {gpu.name} is unlikely to be faster than the CPU.")
        room_gb, reason = gpu.memory_gb or machine.memory_gb / 2, f"OpenVINO runs its largest stages on the {gpu.name}."
        yield Backend("openvino", gpu.device, gpu.name, room_gb, reason, precisions)


def _cpu(machine: Machine) -> Iterator[Backend]:
    room_gb, floats = machine.memory_gb - DESKTOP_GB, ["bf16", "fp32"] if machine.cpu_bf16 else ["fp32"]
    if machine.openvino:
        yield Backend("openvino", "cpu", "CPU", room_gb, "", _usable(["int8", *floats, "int4"]))
    emulated = {} if machine.cpu_bf16 else {"bf16": "This processor emulates bf16, several times slower than fp32."}
    reason = "PyTorch runs it on the CPU." if machine.openvino else "OpenVINO does not start here, so PyTorch runs it."
    yield Backend("torch", "cpu", "CPU", room_gb, reason, _usable(floats) | emulated)
    if machine.mlx:
        precisions = dict.fromkeys(["int8", "bf16", "fp32", "int4", "fp16"], "On a CPU, MLX is only for tests.")
        yield Backend("mlx", "cpu", "CPU", room_gb, "", precisions)


def _npu(machine: Machine, card: Card) -> Iterator[Backend]:
    if card.npu and (chip := machine.intel_npu):
        obstacle = f"The {chip} is likely to be slower than the other chips, so it is used only if you choose it."
        yield Backend(
            "openvino", "npu", chip, machine.memory_gb / 2, "", dict.fromkeys(["int8", "fp16", "int4"], obstacle)
        )


def _usable(precisions: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(precisions, "")


def _with_fp16(card: Card, before: list[str], after: list[str]) -> dict[str, str]:
    if card.fp16:
        return _usable([*before, "fp16", *after])
    return _usable([*before, *after]) | {"fp16": "Its makers do not run it in fp16, which can overflow."}

"""This module lists every plan on which a machine can run a model, best first. It reads no state and no hardware."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from studio.catalog.cards import Card
from studio.core.plan import Plan
from studio.hardware.machine import Machine

DESKTOP_GB = 2  # the main memory that is left for the system and the browser
APPLE_GPU_SHARE = 2 / 3  # the share of main memory that macOS lets its GPU use
STRONG_INTEL_GRAPHICS = re.compile(r"\bArc\b|\bXe\b")
INT4_OBSTACLE = "int4 costs fidelity, so it is chosen only when nothing else fits."
CPU_INT8 = Plan("openvino", "cpu", "int8")
OPENVINO_CPU_REASONS = {
    "int8": "On a CPU, OpenVINO with int8 weights takes the quickest steps, in a third of the memory of float32.",
    "fp32": "OpenVINO runs it on the CPU at full precision.",
    "bf16": "OpenVINO runs it on the CPU in bf16, which this processor has built in.",
    "int4": "OpenVINO with int4 weights takes the least memory, at some cost in fidelity.",
}


@dataclass(frozen=True)
class PlanCandidate:
    """One possible plan for a model, with the memory that it needs and the memory that its chip has."""

    plan: Plan
    chip: str
    needs_gb: float
    has_gb: float
    obstacle: str = ""  # if set, the plan is not a first choice, and this tells the user why

    @property
    def fits(self) -> bool:
        return self.needs_gb <= self.has_gb

    @property
    def is_acceptable(self) -> bool:
        """Return whether it may be chosen automatically when better plans fail or have no room for a job."""
        return self.obstacle in ("", INT4_OBSTACLE)


@dataclass(frozen=True)
class Backend:
    """One engine on one chip, with the precisions that it offers."""

    engine: str
    device: str
    chip: str
    room_gb: float
    reason: str  # why it is a good choice, in words for the user
    precisions: dict[str, str]  # best first, each mapped to its obstacle or to an empty string


def rank_plans(machine: Machine, card: Card, seconds: float = 0) -> list[PlanCandidate]:
    """Return every plan for the model, best first. `seconds`, the job's length, decides what fits a CUDA GPU."""
    backends = (
        *_apple_backends(machine),
        *_cuda_backends(machine, card),
        *_intel_gpu_backends(machine, card),
        *_cpu_backends(machine),
        *_npu_backends(machine, card),
    )
    candidates: list[PlanCandidate] = []
    for backend in backends:
        if backend.engine in card.engines:
            candidates += _list_candidates(backend, card, seconds)
    return _put_integrated_float32_later(candidates, machine)


def _put_integrated_float32_later(candidates: list[PlanCandidate], machine: Machine) -> list[PlanCandidate]:
    """Move float32 on integrated graphics behind int8 on the CPU.

    Both read the same memory, and float32 has four times as many bytes to read.
    """
    integrated = [Plan("openvino", gpu.device, "fp32") for gpu in machine.intel_gpus if gpu.memory_gb is None]
    plans = [one.plan for one in candidates]
    end = plans.index(CPU_INT8) + 1 if CPU_INT8 in plans else 0
    return [*sorted(candidates[:end], key=lambda one: one.plan in integrated), *candidates[end:]]


def _list_candidates(backend: Backend, card: Card, seconds: float) -> Iterator[PlanCandidate]:
    better_one_fits = False
    for precision, obstacle in backend.precisions.items():
        if precision not in card.memory_gb:
            continue
        reason = (
            OPENVINO_CPU_REASONS[precision]
            if (backend.engine, backend.device) == ("openvino", "cpu")
            else backend.reason
        )
        plan = Plan(backend.engine, backend.device, precision, reason)
        # Main memory can swap, so there a long job only gets a warning. On a GPU it would fail.
        needs_gb = card.needs_gb(plan, seconds if backend.device.startswith("cuda") else 0)
        candidate = PlanCandidate(plan, backend.chip, needs_gb, backend.room_gb, obstacle)
        if not (obstacle or candidate.fits):
            obstacle = (
                f"The {backend.chip} has room for {backend.room_gb:.1f} GB, and {precision} needs {needs_gb:.1f}."
            )
        elif precision == "int4" and better_one_fits and not obstacle:
            obstacle = INT4_OBSTACLE
        elif len(card.engines) == 1 and backend.device != "cpu":
            obstacle = "It is small enough not to need a graphics card."
        better_one_fits |= candidate.fits
        yield replace(candidate, obstacle=obstacle)


def _apple_backends(machine: Machine) -> Iterator[Backend]:
    if chip := machine.apple_gpu:
        precisions = _without_obstacles(["int8", "bf16", "fp32", "int4"]) | {
            "fp16": "bf16 is as quick, and cannot overflow."
        }
        room_gb = machine.memory_gb * APPLE_GPU_SHARE
        yield Backend("mlx", "gpu", chip, room_gb, f"MLX runs it on the GPU of the {chip}.", precisions)


def _cuda_backends(machine: Machine, card: Card) -> Iterator[Backend]:
    for index, gpu in sorted(enumerate(machine.cuda), key=lambda pair: (pair[1].integrated, -pair[1].memory_gb)):
        if gpu.bf16:
            precisions = _without_obstacles(["bf16", "fp32"]) | {"fp16": "bf16 is as quick, and cannot overflow."}
        elif gpu.capability < 7 or "GTX 16" in gpu.name:
            precisions = {"fp32": "", "fp16": f"On the {gpu.name}, fp16 is slow or gives NaN."}
        else:
            precisions = _with_fp16(card, [], ["fp32"])
        if gpu.integrated and not gpu.bf16:
            precisions = dict.fromkeys(precisions, f"The {gpu.name} is unlikely to be faster than the CPU.")
        reason = f"The {gpu.name} is the fastest chip here, and the model fits on it."
        yield Backend("torch", f"cuda:{index}" if index else "cuda", gpu.name, gpu.memory_gb, reason, precisions)


def _intel_gpu_backends(machine: Machine, card: Card) -> Iterator[Backend]:
    for gpu in sorted(machine.intel_gpus, key=lambda gpu: -(gpu.memory_gb or 0)):
        precisions = _with_fp16(card, ["int8"], ["fp32", "int4"])
        if not (gpu.memory_gb or STRONG_INTEL_GRAPHICS.search(gpu.name)):
            precisions = dict.fromkeys(precisions, f"The {gpu.name} is unlikely to be faster than the CPU.")
        room_gb = gpu.memory_gb or machine.memory_gb / 2
        reason = f"OpenVINO runs its largest stages on the {gpu.name}."
        yield Backend("openvino", gpu.device, gpu.name, room_gb, reason, precisions)


def _cpu_backends(machine: Machine) -> Iterator[Backend]:
    room_gb = machine.memory_gb - DESKTOP_GB
    floats = ["bf16", "fp32"] if machine.cpu_bf16 else ["fp32"]
    if machine.openvino:
        yield Backend("openvino", "cpu", "CPU", room_gb, "", _without_obstacles(["int8", *floats, "int4"]))
    emulated = {} if machine.cpu_bf16 else {"bf16": "This processor emulates bf16, several times slower than fp32."}
    reason = "PyTorch runs it on the CPU." if machine.openvino else "OpenVINO does not start here, so PyTorch runs it."
    yield Backend("torch", "cpu", "CPU", room_gb, reason, _without_obstacles(floats) | emulated)
    if machine.mlx:
        precisions = dict.fromkeys(["int8", "bf16", "fp32", "int4", "fp16"], "On a CPU, MLX is only for tests.")
        yield Backend("mlx", "cpu", "CPU", room_gb, "", precisions)


def _npu_backends(machine: Machine, card: Card) -> Iterator[Backend]:
    if card.npu and (chip := machine.intel_npu):
        obstacle = f"The {chip} is likely to be slower than the other chips, so it is used only if you choose it."
        yield Backend(
            "openvino", "npu", chip, machine.memory_gb / 2, "", dict.fromkeys(["int8", "fp16", "int4"], obstacle)
        )


def _without_obstacles(precisions: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(precisions, "")


def _with_fp16(card: Card, before: list[str], after: list[str]) -> dict[str, str]:
    """Put fp16 between two lists of precisions if the model supports it, and otherwise last with an obstacle."""
    if card.fp16:
        return _without_obstacles([*before, "fp16", *after])
    return _without_obstacles([*before, *after]) | {"fp16": "Its makers do not run it in fp16, which can overflow."}

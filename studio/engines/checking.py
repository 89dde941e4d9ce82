"""This module measures an engine against float32 PyTorch, on the first inputs that each stage gets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, Engine, Spec, Stage, stage_name
from studio.engines.context import Decoder
from studio.engines.torch.engine import TorchEngine

T = TypeVar("T")
HALF_DTYPES = (torch.float16, torch.bfloat16)
MAX_COMPARED_STEPS = 24  # only this many of a decoder's last input steps are compared
# An input this many times larger than the last one compared is compared too, since a short one hides attention faults.
RECOMPARE_SIZE_RATIO = 8


class Float32Mode(TorchFunctionMode):
    """This mode upcasts each 16-bit weight to float32 only for the operation that reads it.

    The other weights stay in the memory-mapped file, so the reference needs little memory.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # A module that reads its weights' dtype casts its inputs to it.
        if getattr(func, "__name__", "") == "__get__":
            found = func(*args)
            return torch.float32 if isinstance(found, torch.dtype) and found in HALF_DTYPES else found
        if func in (F.embedding, Tensor.__getitem__):
            return _upcast(func(*args, **kwargs or {}))
        args, kwargs = tree_map_only(Tensor, _upcast, (args, kwargs or {}))
        return func(*args, **kwargs)


class Float32Reference(nn.Module):
    """This wrapper runs a module in float32 without converting all of its weights at once."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._run: Callable[..., Any] = module.__call__  # the engine would convert a registered submodule whole

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        with Float32Mode():
            return self._run(*inputs, **kwargs)


@dataclass
class WatchedDecoder:
    """This proxy for a decoder, or for one of its contexts, routes every step through the function `step`."""

    inner: Any
    # It takes the call that runs a step, that step's input, and the context's memory.
    step: Callable[[Callable[[], Tensor], Tensor, Sequence[Tensor]], Tensor]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def __call__(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return self.step(lambda: self.inner(x, *args, **kwargs), x, self.inner.memory)

    def open(self, *sizes: Any, **kwargs: Any) -> "WatchedDecoder":
        return WatchedDecoder(self.inner.open(*sizes, **kwargs), self.step)

    def fork(self, *rows: Any) -> "WatchedDecoder":
        return WatchedDecoder(self.inner.fork(*rows), self.step)


class CheckingEngine:
    """This proxy wraps an engine, and records how far each stage's output is from the float32 reference."""

    def __init__(
        self,
        engine: Engine,
        on_comparison: Callable[[str], None],
        on_running: Callable[[Spec | DecoderSpec | None], None],
        should_compare: Callable[[], bool],
    ) -> None:
        """`on_running` is called with the stage that the engine starts to work on, and with None when it finishes."""
        self.distances: dict[str, float] = {}  # the relative L2 error of each stage, or NaN if it gave NaN
        self.has_run = False
        self.reference_is_finite = True  # if not, the weights are at fault rather than the engine
        self._engine = engine
        self._on_comparison = on_comparison
        self._on_running = on_running
        self._should_compare = should_compare
        self._torch = TorchEngine(Plan("torch", "cpu", "fp32"))
        self._compared_sizes: dict[str, int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def capture(self, step: Stage, *_: Any, **__: Any) -> Stage:
        return step

    def stage(self, spec: Spec) -> Stage:
        stage = self._work_on(spec, lambda: self._engine.stage(spec))

        def run_reference(*inputs: Tensor) -> Any:
            reference = replace(spec, module=lambda: Float32Reference(spec.module()), lora_targets=())
            return self._torch.stage(reference)(*inputs)

        def run(*inputs: Tensor) -> Any:
            outputs = self._work_on(spec, lambda: stage(*inputs))
            size = inputs[0].numel()
            on_the_cpu = (_upcast(tensor.cpu()) for tensor in inputs)
            self._check_outputs(stage_name(spec), size, outputs, lambda: (outputs, run_reference(*on_the_cpu)))
            return outputs

        return run

    def decoder(self, spec: DecoderSpec) -> Any:
        decoder = self._work_on(spec, lambda: self._engine.decoder(spec))

        def run_both(x: Tensor, memory: Sequence[Tensor]) -> tuple[Any, Any]:
            reference = self._torch.decoder(replace(spec, module=lambda: Float32Reference(spec.module())))
            ours = self._work_on(spec, lambda: _prompt_and_step(decoder, x, memory))
            return ours, _prompt_and_step(reference, x, memory)

        def step(call: Callable[[], Tensor], x: Tensor, memory: Sequence[Tensor]) -> Tensor:
            output = self._work_on(spec, call)
            self._check_outputs(stage_name(spec), 1, output, lambda: run_both(x, memory))
            return output

        return WatchedDecoder(decoder, step)

    def _work_on(self, spec: Spec | DecoderSpec, work: Callable[[], T]) -> T:
        """Announce the stage and do the work. If the work raises or crashes, that stage takes the blame."""
        self._on_running(spec)
        result = work()
        self._on_running(None)
        return result

    def _check_outputs(self, name: str, size: int, outputs: Any, run_both: Callable[[], tuple[Any, Any]]) -> None:
        """Check a stage's outputs for NaN, and compare them with the reference if this input calls for it."""
        self.has_run = True
        if not self._should_compare():
            return
        if size > RECOMPARE_SIZE_RATIO * self._compared_sizes.get(name, 0):
            self._on_comparison(name)
            self._compared_sizes[name] = size
            ours, expected = map(_float_tensors, run_both())
            self.reference_is_finite &= all(tensor.isfinite().all() for tensor in expected)
            if self.reference_is_finite and expected:
                distances = [self.distances.get(name, 0), *map(_relative_distance, ours, expected)]
                self.distances[name] = max(distances, key=_nan_as_infinity)
        if self.reference_is_finite and not all(tensor.isfinite().all() for tensor in _float_tensors(outputs)):
            self.distances[name] = math.nan
            # Stop here, or the next stage's reference would receive the NaN and return it too.
            raise FloatingPointError(f"{name} gave NaN")


def _prompt_and_step(decoder: Decoder, x: Tensor, memory: Sequence[Tensor]) -> list[Tensor]:
    """Exercise a decoder's KV cache: feed a prompt, then one step, then one step on a copy with two rows."""
    x = x[:1, -MAX_COMPARED_STEPS:].cpu().float()
    context = decoder.open(1, 2 * MAX_COMPARED_STEPS, [tensor[:1].cpu().float() for tensor in memory])
    outputs = [context(x).clone(), context(x[:, -1:]).clone()]
    return [*outputs, context.fork([0, 0])(torch.cat([x[:, :1], x[:, -1:]])).clone()]


def _upcast(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in HALF_DTYPES else tensor


def _float_tensors(outputs: Any) -> list[Tensor]:
    return [leaf.cpu().float() for leaf in tree_leaves(outputs) if leaf.is_floating_point()]


def _nan_as_infinity(distance: float) -> float:
    return math.inf if math.isnan(distance) else distance


def _relative_distance(ours: Tensor, expected: Tensor) -> float:
    return float((ours - expected).norm() / expected.norm().clamp(min=1e-6))

"""An engine that measures another against float32 torch, on the first inputs that each stage gets."""

import math
from collections.abc import Callable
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
HALVES = (torch.float16, torch.bfloat16)
MAX_STEPS = 24  # of a decoder's input
MUCH_LARGER = 8  # an input so many times the last compared is compared too: one position shows no fault of attention


class Widened(TorchFunctionMode):
    """Each 16-bit weight becomes float32 only for the operation that reads it, so the rest stay in the mapped file."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "__get__":  # a module that asks its weights' type casts to the answer
            found = func(*args)
            return torch.float32 if isinstance(found, torch.dtype) and found in HALVES else found
        if func in (F.embedding, Tensor.__getitem__):
            return _widened(func(*args, **kwargs or {}))
        args, kwargs = tree_map_only(Tensor, _widened, (args, kwargs or {}))
        return func(*args, **kwargs)


class Float32Reference(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self._run: Callable[..., Any] = module.__call__  # not a submodule, which the engine would convert whole

    def forward(self, *inputs: Any, **named: Any) -> Any:
        with Widened():
            return self._run(*inputs, **named)


@dataclass
class Watched:
    """A decoder or one of its contexts, whose steps go through `step`."""

    inner: Any
    step: Callable[[Callable[[], Tensor], Tensor], Tensor]  # from the call that makes a step, and its input

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    def __call__(self, x: Tensor, *more: Any, **named: Any) -> Tensor:
        return self.step(lambda: self.inner(x, *more, **named), x)

    def open(self, *sizes: Any, **named: Any) -> "Watched":
        return Watched(self.inner.open(*sizes, **named), self.step)

    def fork(self, *rows: Any) -> "Watched":
        return Watched(self.inner.fork(*rows), self.step)


class CheckingEngine:
    def __init__(
        self,
        engine: Engine,
        on_comparison: Callable[[str], None],
        on_running: Callable[[Spec | DecoderSpec | None], None],
        counts: Callable[[], bool],
    ) -> None:
        """`on_running` is told which stage the engine is working on, if any. Nothing is compared unless `counts`."""
        self.distances: dict[str, float] = {}  # relative L2; NaN for a stage that gave one
        self.has_run, self.sound_weights = False, True
        self._engine, self._on_comparison, self._on_running, self._counts = engine, on_comparison, on_running, counts
        self._torch, self._compared = TorchEngine(Plan("torch", "cpu", "fp32")), dict[str, int]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def capture(self, step: Stage, *_: Any, **__: Any) -> Stage:
        return step

    def stage(self, spec: Spec) -> Stage:
        stage = self._work_on(spec, lambda: self._engine.stage(spec))

        def expected(*inputs: Tensor) -> Any:
            return self._torch.stage(replace(spec, module=lambda: Float32Reference(spec.module()), lora_targets=()))(
                *inputs
            )

        def run(*inputs: Tensor) -> Any:
            outputs = self._work_on(spec, lambda: stage(*inputs))
            size, on_the_cpu = inputs[0].numel(), (_widened(tensor.cpu()) for tensor in inputs)
            self._note(stage_name(spec), size, outputs, lambda: (outputs, expected(*on_the_cpu)))
            return outputs

        return run

    def decoder(self, spec: DecoderSpec) -> Any:
        decoder = self._work_on(spec, lambda: self._engine.decoder(spec))

        def both(x: Tensor) -> tuple[Any, Any]:
            reference = self._torch.decoder(replace(spec, module=lambda: Float32Reference(spec.module())))
            return self._work_on(spec, lambda: _prompt_and_step(decoder, x)), _prompt_and_step(reference, x)

        def step(call: Callable[[], Tensor], x: Tensor) -> Tensor:
            output = self._work_on(spec, call)
            self._note(stage_name(spec), 1, output, lambda: both(x))
            return output

        return Watched(decoder, step)

    def _work_on(self, spec: Spec | DecoderSpec, work: Callable[[], T]) -> T:
        """If the work raises or crashes, the stage stays the last one named, and so takes the blame."""
        self._on_running(spec)
        result = work()
        self._on_running(None)
        return result

    def _note(self, name: str, size: int, outputs: Any, ours_and_expected: Callable[[], tuple[Any, Any]]) -> None:
        self.has_run = True
        if not self._counts():
            return
        if size > MUCH_LARGER * self._compared.get(name, 0):
            self._on_comparison(name)
            self._compared[name] = size
            ours, expected = map(_floats, ours_and_expected())
            self.sound_weights &= all(one.isfinite().all() for one in expected)
            if self.sound_weights and expected:
                distances = [self.distances.get(name, 0), *map(_distance, ours, expected)]
                self.distances[name] = max(distances, key=_nan_last)
        if self.sound_weights and not all(one.isfinite().all() for one in _floats(outputs)):
            self.distances[name] = math.nan
            raise FloatingPointError(f"{name} gave NaN")  # or the next stage's reference would get it, and give it too


def _prompt_and_step(decoder: Decoder, x: Tensor) -> list[Tensor]:
    """The second call reads the cache that the first one wrote, and the third a copy of it, as a batch."""
    x, context = x[:1, -MAX_STEPS:].cpu().float(), decoder.open(1, 2 * MAX_STEPS)
    outputs = [context(x).clone(), context(x[:, -1:]).clone()]
    return [*outputs, context.fork([0, 0])(torch.cat([x[:, :1], x[:, -1:]])).clone()]


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in HALVES else tensor


def _floats(outputs: Any) -> list[Tensor]:
    return [leaf.cpu().float() for leaf in tree_leaves(outputs) if leaf.is_floating_point()]


def _nan_last(distance: float) -> float:
    return math.inf if math.isnan(distance) else distance


def _distance(ours: Tensor, expected: Tensor) -> float:
    return float((ours - expected).norm() / expected.norm().clamp(min=1e-6))

"""This module runs a request in this process, and records the time and the input shapes of each stage's calls."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from studio.app.services import Services
from studio.core.events import Event
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.engines.base import DecoderSpec, Engine, Spec, Stage
from studio.engines.cache import CompiledCache
from studio.engines.context import Decoder, KVCache
from studio.hardware.planner import PlanPreference
from studio.workers.main import make_engine


@dataclass
class StageCalls:
    """The total time and the input shapes of one stage's calls in one request."""

    seconds: float = 0
    shapes: list[Any] = field(default_factory=list)  # a stage's inputs; for a decoder, (rows, steps, keys)


class TimedEngine:
    """This proxy wraps an engine, and times every call of its stages and decoders."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.specs = dict[str, Spec | DecoderSpec]()
        # The keys are a stage's name and whether the calls are single decoder steps.
        self.calls_by_stage = defaultdict[tuple[str, bool], StageCalls](StageCalls)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def capture(self, step: Stage) -> Stage:
        return step

    def stage(self, spec: Spec) -> Stage:
        stage = self._engine.stage(spec)
        self.specs[spec.name] = spec
        return lambda *inputs: self.time_call(
            spec.name, False, tuple((x.shape, x.dtype) for x in inputs), stage, *inputs
        )

    def decoder(self, spec: DecoderSpec) -> Decoder:
        decoder = self._engine.decoder(spec)
        self.specs[spec.name] = spec
        return Decoder(lambda capacity: TimedCache(self, spec.name, decoder.new_cache(capacity)), decoder.window)

    def time_call(self, name: str, single: bool, shapes: Any, work: Callable[..., Any], *inputs: Tensor) -> Any:
        calls = self.calls_by_stage[name, single]
        started = time.perf_counter()
        outputs = work(*inputs)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        calls.seconds += time.perf_counter() - started
        calls.shapes.append(shapes)
        return outputs


@dataclass
class TimedCache:
    """This proxy wraps a decoder's KV cache, and reports the time of each step to a `TimedEngine`."""

    engine: TimedEngine
    name: str
    cache: KVCache

    def step(self, x: Tensor, positions: Tensor, mask: Tensor, *memory: Tensor) -> Tensor:
        shape = (*x.shape[:2], mask.shape[3])
        return self.engine.time_call(self.name, shape[1] == 1, shape, self.cache.step, x, positions, mask, *memory)

    def copy_rows(self, *rows_and_span: Any) -> "TimedCache":
        return TimedCache(self.engine, self.name, self.cache.copy_rows(*rows_and_span))


class TimedModel:
    """A recipe's model, loaded in this process on a `TimedEngine` with the plan that the studio would choose."""

    def __init__(self, recipe: Recipe, preference: PlanPreference) -> None:
        paths = Paths.from_environment()
        self._services = Services(paths, preference)
        resolved = self._services.resolver.resolve(recipe, raw=True)
        self.plan = resolved.plan
        self.card = resolved.card
        self.engine = TimedEngine(make_engine(self.plan, self.card.id, CompiledCache(paths.compiled), lambda _: None))
        family = import_module(f"studio.families.{self.card.family}.pipeline")
        self._pipeline = family.load(self.card.folder(paths.models), self.engine)

    def events(self, recipe: Recipe) -> Iterator[Event]:
        """Reset the engine's timings, and return the pipeline's events for a recipe."""
        resolved = self._services.resolver.resolve(recipe, raw=True)
        self.engine.calls_by_stage = defaultdict(StageCalls)
        source = resolved.references.clips if resolved.references else resolved.source
        return self._pipeline.run(resolved.options, source, True)

    def time_recipe(self, recipe: Recipe) -> float:
        """Run a recipe, and return the seconds that it took."""
        events = self.events(recipe)
        started = time.perf_counter()
        for _ in events:
            pass
        return time.perf_counter() - started


def count_flops(spec: Spec | DecoderSpec, calls: StageCalls) -> int:
    """Return the floating-point operations in a stage's calls, counted from shapes without running them."""
    if isinstance(spec, DecoderSpec):
        weights, cached_per_step = decoder_sizes(spec)
        return sum(2 * rows * steps * (weights + keys * cached_per_step) for rows, steps, keys in calls.shapes)
    module = spec.module().to("meta", torch.float32)
    return sum(map(cache(lambda shapes: _count_call_flops(module, shapes)), calls.shapes))


def decoder_sizes(spec: DecoderSpec) -> tuple[int, int]:
    """Return the number of weights in a decoder's matrices, and the number of values that it caches per step."""
    weights = sum(layer.weight.numel() for layer in spec.module().modules() if isinstance(layer, nn.Linear))
    return weights, 2 * spec.layers * spec.key_heads * spec.head_dim


def _count_call_flops(module: nn.Module, shapes: Any) -> int:
    no_autocast = patch("torch.autocast")  # autocast refuses the meta device, even when it is turned off
    with torch.no_grad(), no_autocast, FlopCounterMode(display=False) as counter:
        module(*(torch.empty(shape, dtype=dtype, device="meta") for shape, dtype in shapes))
    return counter.get_total_flops()

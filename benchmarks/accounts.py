"""A request run in this process, with the time and the arithmetic of each stage's calls."""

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
class Account:
    """One stage's calls in one request."""

    seconds: float = 0
    shapes: list[Any] = field(default_factory=list)  # a stage's inputs; for a decoder, (rows, steps, keys)


class TimedEngine:
    def __init__(self, engine: Engine) -> None:
        self._engine, self.specs = engine, dict[str, Spec | DecoderSpec]()
        self.accounts = defaultdict[tuple[str, bool], Account](Account)  # by name, and whether they are single steps

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def capture(self, step: Stage) -> Stage:
        return step

    def stage(self, spec: Spec) -> Stage:
        stage, self.specs[spec.name] = self._engine.stage(spec), spec
        return lambda *inputs: self.timed(spec.name, False, tuple((x.shape, x.dtype) for x in inputs), stage, *inputs)

    def decoder(self, spec: DecoderSpec) -> Decoder:
        decoder, self.specs[spec.name] = self._engine.decoder(spec), spec
        return Decoder(lambda capacity: TimedCache(self, spec.name, decoder.new_cache(capacity)), decoder.window)

    def timed(self, name: str, single: bool, shapes: Any, work: Callable[..., Any], *inputs: Tensor) -> Any:
        account, started = self.accounts[name, single], time.perf_counter()
        outputs = work(*inputs)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        account.seconds += time.perf_counter() - started
        account.shapes.append(shapes)
        return outputs


@dataclass
class TimedCache:
    engine: TimedEngine
    name: str
    cache: KVCache

    def step(self, x: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        shape = (*x.shape[:2], mask.shape[3])
        return self.engine.timed(self.name, shape[1] == 1, shape, self.cache.step, x, positions, mask)

    def copy_rows(self, *rows_and_span: Any) -> "TimedCache":
        return TimedCache(self.engine, self.name, self.cache.copy_rows(*rows_and_span))


class Loaded:
    """The recipe's model, on the plan that the studio would give it."""

    def __init__(self, recipe: Recipe, preference: PlanPreference) -> None:
        paths = Paths.from_environment()
        self._services = Services(paths, preference)
        resolved = self._services.resolver.resolve(recipe, raw=True)
        self.plan, self.card = resolved.plan, resolved.card
        self.engine = TimedEngine(make_engine(self.plan, self.card.id, CompiledCache(paths.compiled), lambda _: None))
        family = import_module(f"studio.families.{self.card.family}.pipeline")
        self._pipeline = family.load(self.card.folder(paths.models), self.engine)

    def events(self, recipe: Recipe) -> Iterator[Event]:
        """The engine's accounts begin anew."""
        resolved, self.engine.accounts = self._services.resolver.resolve(recipe, raw=True), defaultdict(Account)
        return self._pipeline.run(
            resolved.options, resolved.references.clips if resolved.references else resolved.source, True
        )

    def timed(self, recipe: Recipe) -> float:
        events, started = self.events(recipe), time.perf_counter()
        for _ in events:
            pass
        return time.perf_counter() - started


def operations(spec: Spec | DecoderSpec, account: Account) -> int:
    """Counted on the module itself, without computing them."""
    if isinstance(spec, DecoderSpec):
        weights, a_key = decoder_sizes(spec)
        return sum(2 * rows * steps * (weights + keys * a_key) for rows, steps, keys in account.shapes)
    module = spec.module().to("meta", torch.float32)
    return sum(map(cache(lambda shapes: _counted(module, shapes)), account.shapes))


def decoder_sizes(spec: DecoderSpec) -> tuple[int, int]:
    """The numbers in its matrices, and those that it caches for each step."""
    weights = sum(layer.weight.numel() for layer in spec.module().modules() if isinstance(layer, nn.Linear))
    return weights, 2 * spec.layers * spec.key_heads * spec.head_dim


def _counted(module: nn.Module, shapes: Any) -> int:
    no_autocast = patch("torch.autocast")  # which refuses the meta device, even when it is turned off
    with torch.no_grad(), no_autocast, FlopCounterMode(display=False) as counter:
        module(*(torch.empty(shape, dtype=dtype, device="meta") for shape, dtype in shapes))
    return counter.get_total_flops()

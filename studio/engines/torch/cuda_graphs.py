"""Steps of fixed shape, recorded once and then replayed with a single launch."""

import gc
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor

from studio.core.errors import InputError
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.engines.base import Stage

SWITCH = "TONEWRIGHT_CUDA_GRAPHS"
MAX_GRAPHS = 12  # of one step

# From some work to a function that repeats its kernels, and the tensors that each repeat writes its results to.
Record = Callable[[Callable[[], Any]], tuple[Callable[[], None], Any]]


def graphs_are_wanted() -> bool:
    if (setting := os.environ.get(SWITCH, "")) not in ("", "0", "1"):
        raise InputError(f"{SWITCH} cannot be {shorten(setting, 40)!r}; set it to 0 or 1, or unset it.")
    return setting != "0"


class CudaRecorder:
    """Its graphs share their working memory, so results must be copied before any other is replayed."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._living = device, WeakSet[torch.cuda.CUDAGraph]()
        self._stream: torch.cuda.Stream | None = None

    def __call__(self, work: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
        stream = self._stream = self._stream or torch.cuda.Stream(self._device)
        sibling = next(iter(self._living), None)  # a pool cannot be used again once its last graph is gone
        graph, pool = torch.cuda.CUDAGraph(), sibling.pool() if sibling else None
        stream.wait_stream(torch.cuda.current_stream(self._device))
        try:
            # `torch.cuda.graph` enters the stream too, but does not leave it if the capture fails.
            with torch.cuda.device(self._device), torch.cuda.stream(stream):
                work()  # libraries set themselves up for each stream, which a capture does not allow
                capture = torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local")
                with _no_collection(), _own_workspace(), capture:
                    outputs = work()
        finally:
            torch.cuda.current_stream(self._device).wait_stream(stream)
        self._living.add(graph)
        return graph.replay, outputs


@dataclass(frozen=True)
class Recording:
    inputs: Sequence[Tensor]
    replay: Callable[[], None]
    outputs: Any

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        for own, given in zip(self.inputs, inputs, strict=True):
            own.copy_(given, non_blocking=True)
        self.replay()
        return tuple(map(torch.clone, self.outputs)) if isinstance(self.outputs, tuple) else self.outputs.clone()


class Graphs:
    """All of one engine's graphs."""

    def __init__(self, device: torch.device, record: Record) -> None:
        self.device, self.failed = device, False
        self._record, self._steps = record, WeakSet[Captured]()

    def capture(self, step: Stage, most: int = MAX_GRAPHS) -> "Captured":
        self._steps.add(captured := Captured(self, step, most))
        return captured

    def forget(self) -> None:
        """A graph holds addresses and kernels, so none outlives a change to the weights or to the layers."""
        for step in self._steps:
            step.recordings.clear()

    def recorded(self, step: Stage, inputs: Sequence[Tensor]) -> Recording | None:
        try:
            own = [tensor.to(self.device, copy=True, memory_format=torch.contiguous_format) for tensor in inputs]
            return Recording(own, *self._record(partial(step, *own)))
        except RuntimeError as error:
            cause = str(error.__context__ or error).strip().partition("\n")[0]
            logger.warning("Going on without CUDA graphs, since one could not be captured: {}", cause)
            self.failed = True
            self.forget()
            return None


class Captured:
    """A step with a graph for each of the shapes that it met last. Shapes that come only once get none."""

    def __init__(self, graphs: Graphs, step: Stage, most: int) -> None:
        self.recordings: dict[object, Recording] = {}  # the latest last
        self._graphs, self._step, self._most, self._met = graphs, step, most, deque[object](maxlen=most)

    def __call__(self, *inputs: Tensor) -> Any:
        shapes = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        if recording := self.recordings.pop(shapes, None) or self._new(shapes, inputs):
            self.recordings[shapes] = recording
            return recording(inputs)
        return self._step(*(tensor.to(self._graphs.device, non_blocking=True) for tensor in inputs))

    def _new(self, shapes: object, inputs: Sequence[Tensor]) -> Recording | None:
        if self._graphs.failed or shapes not in self._met:
            self._met.append(shapes)
            return None
        if len(self.recordings) == self._most:
            del self.recordings[next(iter(self.recordings))]
        return self._graphs.recorded(self._step, inputs)


@contextmanager
def _own_workspace() -> Iterator[None]:
    """cuBLAS then takes its workspace from the graphs' own memory, where nothing can free it under them."""
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Destroying an old graph during a capture would spoil it."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()

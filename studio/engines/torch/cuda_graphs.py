"""This module captures fixed-shape steps as CUDA graphs, which are then replayed with a single kernel launch."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor

from studio.core.log import logger
from studio.engines.base import Stage

MAX_GRAPHS = 12  # for each captured step

# A recorder captures a function. It returns a function that replays its kernels, and the tensors that each replay
# writes its results to.
Recorder = Callable[[Callable[[], Any]], tuple[Callable[[], None], Any]]


class CudaRecorder:
    """The recorder captures CUDA graphs on one device.

    The graphs share a memory pool, so one graph's results must be copied before another is replayed.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._live_graphs = WeakSet[torch.cuda.CUDAGraph]()
        self._stream: torch.cuda.Stream | None = None

    def __call__(self, work: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
        stream = self._stream = self._stream or torch.cuda.Stream(self._device)
        sibling = next(iter(self._live_graphs), None)  # a pool cannot be used again once its last graph is gone
        graph = torch.cuda.CUDAGraph()
        pool = sibling.pool() if sibling else None
        stream.wait_stream(torch.cuda.current_stream(self._device))
        try:
            # `torch.cuda.graph` enters the stream too, but does not leave it if the capture fails.
            with torch.cuda.device(self._device), torch.cuda.stream(stream):
                work()  # a warm-up: libraries initialise for each stream, which a capture forbids
                capture = torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local")
                with _pause_gc(), _use_private_workspace(), capture:
                    outputs = work()
        finally:
            torch.cuda.current_stream(self._device).wait_stream(stream)
        self._live_graphs.add(graph)
        return graph.replay, outputs


@dataclass(frozen=True)
class CapturedGraph:
    """One captured graph with its static tensors. A call copies the inputs in, replays, and clones the outputs."""

    inputs: Sequence[Tensor]
    replay: Callable[[], None]
    outputs: Any

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        for static, given in zip(self.inputs, inputs, strict=True):
            static.copy_(given, non_blocking=True)
        self.replay()
        return tuple(map(torch.clone, self.outputs)) if isinstance(self.outputs, tuple) else self.outputs.clone()


class CudaGraphs:
    """This class manages all of one engine's CUDA graphs, and turns them off for good if a capture fails."""

    def __init__(self, device: torch.device, record: Recorder) -> None:
        self.device = device
        self.failed = False
        self._record = record
        self._steps = WeakSet[CapturedStep]()

    def capture(self, step: Stage, max_graphs: int = MAX_GRAPHS) -> "CapturedStep":
        self._steps.add(captured := CapturedStep(self, step, max_graphs))
        return captured

    def clear(self) -> None:
        """Drop every graph. A graph holds addresses and kernels, so it is invalid once weights or layers change."""
        for step in self._steps:
            step.graphs_by_shape.clear()

    def record_step(self, step: Stage, inputs: Sequence[Tensor]) -> CapturedGraph | None:
        """Capture a step for inputs of these shapes, or return None if that fails."""
        try:
            static = [tensor.to(self.device, copy=True, memory_format=torch.contiguous_format) for tensor in inputs]
            return CapturedGraph(static, *self._record(partial(step, *static)))
        except RuntimeError as error:
            cause = str(error.__context__ or error).strip().partition("\n")[0]
            logger.warning("Going on without CUDA graphs, since one could not be captured: {}", cause)
            self.failed = True
            self.clear()
            return None


class CapturedStep:
    """A step that keeps a CUDA graph for each recent input shape. A shape is captured when it comes a second time."""

    def __init__(self, graphs: CudaGraphs, step: Stage, max_graphs: int) -> None:
        self.graphs_by_shape: dict[object, CapturedGraph] = {}  # least recently used first
        self._graphs = graphs
        self._step = step
        self._max_graphs = max_graphs
        self._seen_shapes = deque[object](maxlen=max_graphs)

    def __call__(self, *inputs: Tensor) -> Any:
        shapes = tuple((tensor.shape, tensor.dtype) for tensor in inputs)
        if captured_graph := self.graphs_by_shape.pop(shapes, None) or self._capture_if_seen(shapes, inputs):
            self.graphs_by_shape[shapes] = captured_graph
            return captured_graph(inputs)
        return self._step(*(tensor.to(self._graphs.device, non_blocking=True) for tensor in inputs))

    def _capture_if_seen(self, shapes: object, inputs: Sequence[Tensor]) -> CapturedGraph | None:
        if self._graphs.failed or shapes not in self._seen_shapes:
            self._seen_shapes.append(shapes)
            return None
        if len(self.graphs_by_shape) == self._max_graphs:
            del self.graphs_by_shape[next(iter(self.graphs_by_shape))]
        return self._graphs.record_step(self._step, inputs)


@contextmanager
def _use_private_workspace() -> Iterator[None]:
    """Make cuBLAS allocate its workspace from the graphs' memory pool, where nothing can free it under them."""
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@contextmanager
def _pause_gc() -> Iterator[None]:
    """Pause the garbage collector, since destroying an old graph during a capture would invalidate it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

"""A stage on a device that takes only fixed shapes: its inputs are padded to one of a few lengths."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from studio.engines.base import Padding
from studio.engines.openvino.compiler import Compiler, Conversion, Network
from studio.engines.openvino.stage import CompiledStage

BUCKETS = (256, 512, 1024, 1536)  # few, since each is compiled apart and holds its own copy of the weights


def bucket_for(length: int) -> int | None:
    return next((bucket for bucket in BUCKETS if length <= bucket), None)


def padded(array: np.ndarray, length: int, fill: int) -> np.ndarray:
    return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), fill, array.dtype)])


class StaticStage:
    """Each length is compiled when it is first met. What is too long, or is refused, runs unpadded on the CPU."""

    def __init__(self, compiler: Compiler, conversion: Conversion, padding: Padding) -> None:
        self._compiler, self._conversion, self._padding = compiler, conversion, padding
        self._buckets: dict[int, Network | None] = {}

    def __call__(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        if length := bucket_for(max(map(len, inputs))):
            arrays = [padded(array, length, fill) for array, fill in zip(inputs, self._padding.fills, strict=True)]
            if length not in self._buckets and self._conversion.placement.is_static:
                self._buckets[length] = self._compiler.static(self._conversion, arrays, length)
            if network := self._buckets.get(length):
                outputs = network.model(network.inputs(arrays)).to_tuple()
                return tuple(output[: len(inputs[self._padding.output_follows])] for output in outputs)
        return self._on_cpu(inputs)

    def rest(self) -> None:
        """The device's buffers are fixed, so there is nothing to give back."""

    @cached_property
    def _on_cpu(self) -> CompiledStage:
        return CompiledStage(partial(self._compiler.dynamic, self._conversion))

"""This module runs compiled OpenVINO stages, either with dynamic shapes or padded to a few fixed lengths."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import openvino as ov

from studio.engines.base import Lora, Padding
from studio.engines.openvino.compiler import CompiledNetwork, StageCompiler, StageConversion


class CompiledStage:
    """A stage compiled for inputs of any shape. It holds its LoRA, and can release its memory between calls."""

    def __init__(self, load: Callable[[], CompiledNetwork], lora_targets: Sequence[str] = ()) -> None:
        self._load = load
        self._lora_targets = lora_targets
        self.keeps_weights = True
        self._network: CompiledNetwork | None = load()
        self._shapes = {port.any_name: port.partial_shape for port in self._network.model.inputs if port.names}
        # With no LoRA, the factors have rank 0, which costs nothing. A GPU gets zeros of rank 1 instead, so that none
        # of its buffers is empty.
        self._empty_rank = int(self._network.device != "CPU")
        self.set_lora({})

    def set_lora(self, lora: Lora) -> None:
        names = [f"{path}.{factor}" for path in self._lora_targets for factor in "AB"]
        self._factors = {name: self._empty_factor(name) for name in names}
        # All factors share one allocation, which can be a gigabyte, so that it returns to the system whole.
        own = {path: lora[path] for path in self._lora_targets if path in lora}
        self._block = free = np.empty(sum(down.numel() + up.numel() for down, up, _ in own.values()), np.float32)
        for path, (down, up, scale) in own.items():
            for name, factor, multiplier in ((f"{path}.A", down, 1.0), (f"{path}.B", up, scale)):
                view = free[: factor.numel()].reshape(factor.shape)
                free = free[factor.numel() :]
                np.multiply(factor.float().numpy(), multiplier, out=view)
                self._factors[name] = ov.Tensor(view, shared_memory=True)

    def __call__(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        self._network = self._network or self._load()
        # Each call has its own infer request, so nothing is copied, overwritten by the next call, or kept.
        request = self._network.model.create_infer_request()
        for name, factor in self._factors.items():
            request.set_tensor(name, factor)
        return request.infer(self._network.prepare_inputs(inputs), share_inputs=True, share_outputs=True).to_tuple()

    def release_memory(self) -> None:
        """Release the working memory, and the weights too unless `keeps_weights` is set."""
        if not self.keeps_weights:
            self._network = None
        elif self._network:
            self._network.model.release_memory()

    def _empty_factor(self, name: str) -> ov.Tensor:
        return ov.Tensor(
            np.zeros([size or self._empty_rank for size in self._shapes[name].get_min_shape()], np.float32)
        )


# There are few buckets, since each is compiled separately and holds its own copy of the weights.
BUCKETS = (256, 512, 1024, 1536)


def bucket_for(length: int) -> int | None:
    return next((bucket for bucket in BUCKETS if length <= bucket), None)


def _pad(array: np.ndarray, length: int, fill: int) -> np.ndarray:
    return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), fill, array.dtype)])


class StaticStage:
    """A stage on a device that needs fixed shapes, such as an NPU. Its inputs are padded to a bucket's length.

    Each bucket is compiled on first use. An input that is too long, or that the device refuses, runs unpadded on the
    CPU.
    """

    def __init__(self, compiler: StageCompiler, conversion: StageConversion, padding: Padding) -> None:
        self._compiler = compiler
        self._conversion = conversion
        self._padding = padding
        self._buckets: dict[int, CompiledNetwork | None] = {}

    def __call__(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        if length := bucket_for(max(map(len, inputs))):
            arrays = [_pad(array, length, fill) for array, fill in zip(inputs, self._padding.fills, strict=True)]
            if length not in self._buckets and self._conversion.placement.is_static:
                self._buckets[length] = self._compiler.compile_static(self._conversion, arrays, length)
            if network := self._buckets.get(length):
                outputs = network.model(network.prepare_inputs(arrays)).to_tuple()
                return tuple(output[: len(inputs[self._padding.output_follows])] for output in outputs)
        return self._on_cpu(inputs)

    def release_memory(self) -> None:
        """Do nothing, since the device's buffers are fixed."""

    @cached_property
    def _on_cpu(self) -> CompiledStage:
        return CompiledStage(partial(self._compiler.compile_dynamic, self._conversion))

"""One compiled OpenVINO model, with its LoRA and its memory."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import openvino as ov

from studio.engines.base import Lora, Padding
from studio.engines.openvino.compiler import Compiler, Conversion, Network


class CompiledStage:
    def __init__(self, load: Callable[[], Network], lora_targets: Sequence[str] = ()) -> None:
        self._load, self._lora_targets, self.keep = load, lora_targets, True
        self._network: Network | None = load()
        self._shapes = {port.any_name: port.partial_shape for port in self._network.model.inputs if port.names}
        # Rank 0 adds nothing and costs nothing. A GPU gets zeros of rank 1, so that none of its buffers is empty.
        self._idle_rank = int(self._network.device != "CPU")
        self.set_lora({})

    def set_lora(self, lora: Lora) -> None:
        names = [f"{path}.{factor}" for path in self._lora_targets for factor in "AB"]
        self._factors = {name: self._idle_factor(name) for name in names}
        # One block, which can be a gigabyte: it is written once, and goes back to the system whole.
        own = {path: lora[path] for path in self._lora_targets if path in lora}
        self._block = free = np.empty(sum(down.numel() + up.numel() for down, up, _ in own.values()), np.float32)
        for path, (down, up, scale) in own.items():
            for name, factor, times in ((f"{path}.A", down, 1.0), (f"{path}.B", up, scale)):
                place, free = free[: factor.numel()].reshape(factor.shape), free[factor.numel() :]
                np.multiply(factor.float().numpy(), times, out=place)
                self._factors[name] = ov.Tensor(place, shared_memory=True)

    def __call__(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        self._network = self._network or self._load()
        # A request of its own for each call: nothing is copied, overwritten by the next call, or kept after use.
        request = self._network.model.create_infer_request()
        for name, factor in self._factors.items():
            request.set_tensor(name, factor)
        return request.infer(self._network.inputs(inputs), share_inputs=True, share_outputs=True).to_tuple()

    def rest(self) -> None:
        """Give back the working memory, and the weights too unless they are to be kept."""
        if not self.keep:
            self._network = None
        elif self._network:
            self._network.model.release_memory()

    def _idle_factor(self, name: str) -> ov.Tensor:
        return ov.Tensor(np.zeros([size or self._idle_rank for size in self._shapes[name].get_min_shape()], np.float32))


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

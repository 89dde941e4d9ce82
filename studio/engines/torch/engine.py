"""This module holds the PyTorch engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from studio.core.errors import InputError
from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, GraphSpec, Lora, Numerics, Spec, Stage
from studio.engines.context import Decoder
from studio.engines.environment import wants_cuda_graphs
from studio.engines.torch.cuda_decoder import SharedKVBuffer, StaticKVCache, open_unrolled
from studio.engines.torch.cuda_graphs import CudaGraphs, CudaRecorder, Recorder
from studio.engines.torch.cuda_memory import OffloadedModule, has_room
from studio.engines.torch.decoder import TorchKVCache
from studio.nn.attention import Attend

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class TorchEngine:
    """This engine runs torch modules without conversion, on the CPU or a GPU. On CUDA it also uses CUDA graphs."""

    compile_s = 0.0

    def __init__(self, plan: Plan, record: Recorder | None = None) -> None:
        """Tests may pass `record` to replace CUDA's graph capture, on any device."""
        self._device = torch.device(plan.device)
        self._dtype = DTYPES[plan.precision]
        self._lora_targets: dict[str, tuple[nn.Module, torch.dtype]] = {}
        self._hooks: list[RemovableHandle] = []
        self._evictable: list[OffloadedModule] = []
        self._on_cuda = self._device.type == "cuda"
        if self._on_cuda:
            torch.backends.cudnn.allow_tf32 = False  # TF32 would leave float32 convolutions ten bits of mantissa
            torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False  # partial sums can overflow
            record = record or CudaRecorder(self._device)
        self._graphs = CudaGraphs(self._device, record) if record and wants_cuda_graphs() else None

    def stage(self, spec: Spec) -> Stage:
        dtype = self._compute_dtype(spec.numerics)
        weights = OffloadedModule(spec.module(), self._device, dtype)
        offload_after_run = spec.once_per_job and self._device.type != "cpu"
        self._lora_targets |= {path: (weights.module.get_submodule(path), dtype) for path in spec.lora_targets}
        if spec.evictable and self._on_cuda:
            weights.move_to_device()
            self._evictable.append(weights)
        elif not offload_after_run:
            weights.move_permanently()

        def run(*inputs: Tensor) -> Any:
            if spec.working_bytes and self._on_cuda:
                self._make_room(spec.working_bytes(*inputs))
            weights.move_to_device()
            try:
                return self._call(weights.module, dtype, *inputs)
            finally:
                if offload_after_run:
                    weights.offload()

        return run

    def decoder(self, spec: DecoderSpec) -> Decoder:
        dtype = self._compute_dtype(spec.numerics)
        weights = OffloadedModule(spec.module(), self._device, dtype)
        weights.move_permanently()

        def run(x: Tensor, positions: Tensor, *memory: Tensor, attend: Attend) -> Tensor:
            def network(x: Tensor, positions: Tensor, *memory: Tensor) -> Tensor:
                return weights.module(x, positions, attend, *memory)

            return self._call(network, dtype, x, positions, *memory)

        # A decoder with a window is a codec, whose inputs have too many different lengths for graphs. One with a memory
        # would have it copied into the graph at every step.
        if self._graphs is None or spec.window or spec.memory_shapes:
            return Decoder(partial(TorchKVCache, run, spec, self._device, dtype), spec.window)
        shared = SharedKVBuffer(run, spec, dtype, self._graphs)
        return Decoder(partial(StaticKVCache, shared), None, partial(open_unrolled, shared))

    def graph(self, spec: GraphSpec) -> Callable[..., tuple[np.ndarray, ...]]:
        raise InputError(f"{spec.path.name} is an ONNX graph, which PyTorch cannot run; use --engine openvino.")

    def capture(self, step: Stage) -> Stage:
        return self._graphs.capture(step) if self._graphs else step

    def set_lora(self, lora: Lora) -> None:
        self._clear_graphs()
        # Hooks leave the weights untouched, so taking a LoRA off is exact.
        while self._hooks:
            self._hooks.pop().remove()
        for path, (down, up, scale) in lora.items():
            layer, dtype = self._lora_targets[path]
            down, up = down.to(self._device, dtype, copy=True), (scale * up.float()).to(self._device, dtype)
            self._hooks.append(layer.register_forward_hook(partial(_add_low_rank, down, up)))

    def _call(self, network: Stage, dtype: torch.dtype, *inputs: Tensor) -> Any:
        lowered = dtype != torch.float32
        # A CUDA graph must not read a cast that autocast has cached, because autocast will free it.
        with torch.no_grad(), torch.autocast(self._device.type, dtype, enabled=lowered, cache_enabled=False):
            return network(*(tensor.to(self._device, non_blocking=self._on_cuda) for tensor in inputs))

    def _make_room(self, needed_bytes: int) -> None:
        """Offload evictable stages until the GPU has this much memory free."""
        for weights in self._evictable:
            if weights.is_on_device and not has_room(self._device, needed_bytes):
                self._clear_graphs()
                weights.offload()

    def _clear_graphs(self) -> None:
        if self._graphs:
            self._graphs.clear()

    def _compute_dtype(self, numerics: Numerics) -> torch.dtype:
        lowered = numerics is Numerics.QUANTISED or (numerics is Numerics.HALF and self._dtype == torch.bfloat16)
        return self._dtype if lowered else torch.float32


def _add_low_rank(down: Tensor, up: Tensor, _layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + F.linear(F.linear(inputs[0], down), up)

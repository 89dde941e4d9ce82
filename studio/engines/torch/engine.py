"""Runs modules as they are, on the CPU or CUDA."""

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
from studio.engines.torch.cuda_decoder import SharedKVBuffer, StaticCache, unrolled
from studio.engines.torch.cuda_graphs import CudaRecorder, Graphs, Record, graphs_are_wanted
from studio.engines.torch.cuda_memory import OffloadedModule, has_room
from studio.engines.torch.decoder import TorchCache
from studio.nn.attention import Attend

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class TorchEngine:
    compile_s = 0.0

    def __init__(self, plan: Plan, record: Record | None = None) -> None:
        """`record` stands in for CUDA's graphs, on any device."""
        self._device, self._dtype = torch.device(plan.device), DTYPES[plan.precision]
        self._lora_targets: dict[str, tuple[nn.Module, torch.dtype]] = {}
        self._hooks: list[RemovableHandle] = []
        self._making_way: list[OffloadedModule] = []
        self._on_cuda = self._device.type == "cuda"
        if self._on_cuda:
            torch.backends.cudnn.allow_tf32 = False  # or float32 convolutions would keep ten bits
            torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False  # partial sums can overflow
            record = record or CudaRecorder(self._device)
        self._graphs = Graphs(self._device, record) if record and graphs_are_wanted() else None

    def stage(self, spec: Spec) -> Stage:
        dtype = self._arithmetic(spec.numerics)
        lodger, visits = (
            OffloadedModule(spec.module(), self._device, dtype),
            spec.once_per_job and self._device.type != "cpu",
        )
        self._lora_targets |= {path: (lodger.module.get_submodule(path), dtype) for path in spec.lora_targets}
        if spec.evictable and self._on_cuda:
            lodger.arrive()
            self._making_way.append(lodger)
        elif not visits:
            lodger.settle()

        def run(*inputs: Tensor) -> Any:
            if spec.working_bytes and self._on_cuda:
                self._make_room(spec.working_bytes(*inputs))
            lodger.arrive()
            try:
                return self._call(lodger.module, dtype, *inputs)
            finally:
                if visits:
                    lodger.leave()

        return run

    def decoder(self, spec: DecoderSpec) -> Decoder:
        dtype = self._arithmetic(spec.numerics)
        lodger = OffloadedModule(spec.module(), self._device, dtype)
        lodger.settle()

        def run(x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
            return self._call(lambda *inputs: lodger.module(*inputs, attend), dtype, x, positions)

        if self._graphs is None or spec.window:  # a codec takes several frames a call, in pieces of many sizes
            return Decoder(partial(TorchCache, run, spec, self._device, dtype), spec.window)
        bench = SharedKVBuffer(run, spec, dtype, self._graphs)
        return Decoder(partial(StaticCache, bench), None, partial(unrolled, bench))

    def graph(self, spec: GraphSpec) -> Callable[..., np.ndarray]:
        raise InputError(f"{spec.path.name} is an ONNX graph, which PyTorch cannot run; use --engine openvino.")

    def capture(self, step: Stage) -> Stage:
        return self._graphs.capture(step) if self._graphs else step

    def set_lora(self, lora: Lora) -> None:
        self._forget_graphs()
        # Hooks leave the weights untouched, so taking a LoRA off is exact.
        while self._hooks:
            self._hooks.pop().remove()
        for path, (down, up, scale) in lora.items():
            layer, dtype = self._lora_targets[path]
            down, up = down.to(self._device, dtype, copy=True), (scale * up.float()).to(self._device, dtype)
            self._hooks.append(layer.register_forward_hook(partial(_add_low_rank, down, up)))

    def _call(self, network: Stage, dtype: torch.dtype, *inputs: Tensor) -> Any:
        lowered = dtype != torch.float32
        # A graph must not read a cast that autocast has cached, and will free.
        with torch.no_grad(), torch.autocast(self._device.type, dtype, enabled=lowered, cache_enabled=False):
            return network(*(tensor.to(self._device, non_blocking=self._on_cuda) for tensor in inputs))

    def _make_room(self, needed_bytes: int) -> None:
        for lodger in self._making_way:
            if lodger.present and not has_room(self._device, needed_bytes):
                self._forget_graphs()
                lodger.leave()

    def _forget_graphs(self) -> None:
        if self._graphs:
            self._graphs.forget()

    def _arithmetic(self, numerics: Numerics) -> torch.dtype:
        lowered = numerics is Numerics.QUANTISED or (numerics is Numerics.HALF and self._dtype == torch.bfloat16)
        return self._dtype if lowered else torch.float32


def _add_low_rank(down: Tensor, up: Tensor, _layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + F.linear(F.linear(inputs[0], down), up)

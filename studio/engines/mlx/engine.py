"""Runs the stages that have twins with MLX, and leaves the rest to torch. Every result comes back on the CPU."""

import os
import pkgutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import mlx.core as mx
import numpy as np
import torch
from torch import Tensor

from studio.core.errors import InputError
from studio.core.events import ProgressCallback
from studio.core.files import require_space
from studio.core.formatting import shorten
from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, GraphSpec, Lora, MlxPort, Numerics, Spec, Stage
from studio.engines.cache import MODULE_LIBRARIES, CompiledCache, fingerprint, library_versions
from studio.engines.context import Decoder
from studio.engines.mlx import convert
from studio.engines.mlx.convert import converted, to_mlx, to_torch
from studio.engines.mlx.decoder import MlxCache, QuantisedMlxCache
from studio.engines.torch.engine import TorchEngine
from studio.nn.mlx_layers import Linear, Weights

DTYPES = {"fp32": mx.float32, "bf16": mx.bfloat16, "fp16": mx.float16, "int8": mx.bfloat16, "int4": mx.bfloat16}
BITS = {"int8": 8, "int4": 4}
KV_SWITCH = "TONEWRIGHT_MLX_KV_CACHE"
WORTH_QUANTISING_STEPS = 32  # a shorter cache takes next to no memory
SPARE_BYTES = 500_000_000  # of freed buffers that MLX may keep; left alone, it keeps them until memory is full
WEIGHTS = "weights.safetensors"


class MlxEngine:
    def __init__(self, plan: Plan, model: str, cache: CompiledCache, report: ProgressCallback) -> None:
        self.compile_s = 0.0
        self._plan, self._model, self._cache, self._report = plan, model, cache, report
        self._quantised_kv = _wants_a_quantised_kv_cache()
        self._lora_targets: dict[str, Linear] = {}
        self._torch = TorchEngine(Plan("torch", torch_device(plan), "fp32"))
        self._torch_on_cpu = TorchEngine(Plan("torch", "cpu", "fp32"))
        mx.config.update("MLX_ENABLE_TF32", 0)  # or an M5 would multiply float32 with ten bits
        mx.set_default_device(mx.Device(mx.gpu if plan.device == "gpu" else mx.cpu))
        mx.set_cache_limit(SPARE_BYTES)

    def stage(self, spec: Spec) -> Stage:
        if spec.mlx_port is None:
            return partial(_run_with_torch, (self._torch_on_cpu if spec.avoids_mps else self._torch).stage(spec))
        weights = self._weights(spec)
        mlx_port = _built(spec.mlx_port, weights)
        self._lora_targets |= {path: weights.linears[path] for path in spec.lora_targets}
        return partial(_run_with_mlx, mlx_port)

    def decoder(self, spec: DecoderSpec) -> Decoder:
        if spec.mlx_port is None:
            return self._torch.decoder(spec)
        mlx_port, dtype = _built(spec.mlx_port, self._weights(spec)), self._arithmetic(spec.numerics)
        may_quantise = self._quantised_kv and spec.numerics is Numerics.QUANTISED

        def new_cache(capacity: int) -> MlxCache:
            kind = QuantisedMlxCache if may_quantise and capacity >= WORTH_QUANTISING_STEPS else MlxCache
            return kind(mlx_port, spec.layers, dtype, capacity)

        return Decoder(new_cache, spec.window)

    def graph(self, spec: GraphSpec) -> Callable[..., np.ndarray]:
        raise InputError(f"{spec.path.name} is an ONNX graph, which MLX cannot run; use --engine openvino.")

    def capture(self, step: Stage) -> Stage:
        return step

    def set_lora(self, lora: Lora) -> None:
        self._torch.set_lora({path: factors for path, factors in lora.items() if path not in self._lora_targets})
        for path, layer in self._lora_targets.items():
            layer.low_rank = None
            if path in lora:
                down, up, scale = lora[path]
                layer.low_rank = to_mlx(down).astype(layer.dtype), (scale * to_mlx(up)).astype(layer.dtype)
                mx.eval(layer.low_rank)

    def _arithmetic(self, numerics: Numerics) -> mx.Dtype:
        lowered = numerics is Numerics.QUANTISED or (numerics is Numerics.HALF and self._plan.precision == "bf16")
        return DTYPES[self._plan.precision] if lowered else mx.float32

    def _weights(self, spec: Spec | DecoderSpec) -> Weights:
        dtype, bits = self._arithmetic(spec.numerics), BITS.get(self._plan.precision)
        if bits is None or spec.numerics is not Numerics.QUANTISED:
            return Weights(converted(spec.module(), dtype, None))  # a cached copy would load no faster than the file
        libraries = library_versions("mlx", *MODULE_LIBRARIES)
        key = fingerprint([*spec.sources, Path(convert.__file__)], libraries, str(dtype))
        entry = self._cache.entry(self._model, f"{spec.name}.mlx-{self._plan.precision}-{self._plan.device}", key)

        def build(folder: Path) -> None:
            started = time.perf_counter()
            _save(converted(spec.module(), dtype, bits), folder)
            self.compile_s += time.perf_counter() - started

        with self._cache.opened(entry, build, self._report):
            tensors = cast(dict[str, mx.array], mx.load(entry / WEIGHTS))
            mx.eval(tensors)  # loading is lazy, and the cache may be cleared
        return Weights(tensors, bits)


def torch_device(plan: Plan) -> str:
    """Before macOS 15.1, MPS refuses a convolution with over 65,536 outputs, which a vocoder reaches in seconds."""
    mps = torch.backends.mps
    return "mps" if plan.device == "gpu" and mps.is_available() and mps.is_macos_or_newer(15, 1) else "cpu"


def _wants_a_quantised_kv_cache() -> bool:
    if (wanted := os.environ.get(KV_SWITCH, "")) not in ("", "int8"):
        raise InputError(f"{KV_SWITCH} cannot be {shorten(wanted, 40)!r}; set it to int8, or unset it.")
    return bool(wanted)


def _built(mlx_port: MlxPort, weights: Weights) -> Callable[..., Any]:
    return pkgutil.resolve_name(mlx_port.network)(weights, mlx_port.config)


def _run_with_mlx(mlx_port: Callable[..., Any], *inputs: Tensor) -> Any:
    outputs = mlx_port(*map(to_mlx, inputs))
    return to_torch(*outputs) if isinstance(outputs, tuple) else to_torch(outputs)[0]


def _run_with_torch(stage: Stage, *inputs: Tensor) -> Any:
    outputs = stage(*inputs)
    brought = tuple(output.cpu() for output in outputs) if isinstance(outputs, tuple) else outputs.cpu()
    del outputs
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()  # MLX needs the same memory
    return brought


def _save(tensors: dict[str, mx.array], folder: Path) -> None:
    require_space(folder, sum(array.nbytes for array in tensors.values()))
    with (folder / WEIGHTS).open("wb") as file:  # opened here, a failed write is an OSError, with its cause
        mx.save_safetensors(file, tensors)

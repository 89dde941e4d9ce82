"""This module holds the MLX engine, which is the one for Apple silicon."""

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
from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, GraphSpec, Lora, MlxPort, Numerics, Spec, Stage
from studio.engines.cache import MODULE_LIBRARIES, CompiledCache, fingerprint, library_versions
from studio.engines.context import Decoder
from studio.engines.environment import wants_quantised_kv_cache
from studio.engines.mlx import convert
from studio.engines.mlx.convert import convert_weights, to_mlx, to_torch
from studio.engines.mlx.decoder import MlxKVCache, QuantisedMlxKVCache
from studio.engines.torch.engine import TorchEngine
from studio.nn.mlx_layers import Linear, Weights

DTYPES = {"fp32": mx.float32, "bf16": mx.bfloat16, "fp16": mx.float16, "int8": mx.bfloat16, "int4": mx.bfloat16}
BITS = {"int8": 8, "int4": 4}
MIN_QUANTISED_KV_STEPS = 32  # a shorter KV cache takes almost no memory
# This limits the freed buffers that MLX keeps for reuse. By default it keeps them until memory is full.
MAX_BUFFER_CACHE_BYTES = 500_000_000
WEIGHTS_FILE = "weights.safetensors"


class MlxEngine:
    """This engine runs each stage's MLX port, or uses PyTorch if it has none. Results are returned on the CPU."""

    def __init__(self, plan: Plan, model: str, cache: CompiledCache, on_progress: ProgressCallback) -> None:
        self.compile_s = 0.0
        self._plan = plan
        self._model = model
        self._cache = cache
        self._on_progress = on_progress
        self._quantised_kv = wants_quantised_kv_cache()
        self._lora_targets: dict[str, Linear] = {}
        self._torch = TorchEngine(Plan("torch", torch_device(plan), "fp32"))
        self._torch_on_cpu = TorchEngine(Plan("torch", "cpu", "fp32"))
        mx.config.update("MLX_ENABLE_TF32", 0)  # on an M5, TF32 would leave float32 ten bits of mantissa
        mx.set_default_device(mx.Device(mx.gpu if plan.device == "gpu" else mx.cpu))
        mx.set_cache_limit(MAX_BUFFER_CACHE_BYTES)

    def stage(self, spec: Spec) -> Stage:
        if spec.mlx_port is None:
            return partial(_run_with_torch, (self._torch_on_cpu if spec.avoids_mps else self._torch).stage(spec))
        weights = self._load_weights(spec)
        mlx_port = _build_port(spec.mlx_port, weights)
        self._lora_targets |= {path: weights.linears[path] for path in spec.lora_targets}
        return partial(_run_with_mlx, mlx_port)

    def decoder(self, spec: DecoderSpec) -> Decoder:
        if spec.mlx_port is None:
            return self._torch.decoder(spec)
        mlx_port = _build_port(spec.mlx_port, self._load_weights(spec))
        dtype = self._compute_dtype(spec.numerics)
        may_quantise = self._quantised_kv and spec.numerics is Numerics.QUANTISED

        def new_cache(capacity: int) -> MlxKVCache:
            cache_class = QuantisedMlxKVCache if may_quantise and capacity >= MIN_QUANTISED_KV_STEPS else MlxKVCache
            return cache_class(mlx_port, spec.layers, dtype, capacity)

        return Decoder(new_cache, spec.window)

    def graph(self, spec: GraphSpec) -> Callable[..., tuple[np.ndarray, ...]]:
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

    def _compute_dtype(self, numerics: Numerics) -> mx.Dtype:
        lowered = numerics is Numerics.QUANTISED or (numerics is Numerics.HALF and self._plan.precision == "bf16")
        return DTYPES[self._plan.precision] if lowered else mx.float32

    def _load_weights(self, spec: Spec | DecoderSpec) -> Weights:
        dtype = self._compute_dtype(spec.numerics)
        bits = BITS.get(self._plan.precision)
        if bits is None or spec.numerics is not Numerics.QUANTISED:
            # A cached copy of float weights would load no faster than the model's own file.
            return Weights(convert_weights(spec.module(), dtype, None))
        libraries = library_versions("mlx", *MODULE_LIBRARIES)
        key = fingerprint([*spec.sources, Path(convert.__file__)], libraries, str(dtype))
        entry = self._cache.entry(self._model, f"{spec.name}.mlx-{self._plan.precision}-{self._plan.device}", key)

        def build(folder: Path) -> None:
            started = time.perf_counter()
            _save(convert_weights(spec.module(), dtype, bits), folder)
            self.compile_s += time.perf_counter() - started

        with self._cache.open_entry(entry, build, self._on_progress):
            tensors = cast(dict[str, mx.array], mx.load(entry / WEIGHTS_FILE))
            mx.eval(tensors)  # loading is lazy, and the cache may be cleared
        return Weights(tensors, bits)


def torch_device(plan: Plan) -> str:
    """Return the device for the stages that have no MLX port.

    Before macOS 15.1, MPS refuses a convolution with over 65,536 outputs, which is only seconds of a vocoder's audio.
    """
    mps = torch.backends.mps
    return "mps" if plan.device == "gpu" and mps.is_available() and mps.is_macos_or_newer(15, 1) else "cpu"


def _build_port(mlx_port: MlxPort, weights: Weights) -> Callable[..., Any]:
    return pkgutil.resolve_name(mlx_port.network)(weights, mlx_port.config)


def _run_with_mlx(mlx_port: Callable[..., Any], *inputs: Tensor) -> Any:
    outputs = mlx_port(*map(to_mlx, inputs))
    return to_torch(*outputs) if isinstance(outputs, tuple) else to_torch(outputs)[0]


def _run_with_torch(stage: Stage, *inputs: Tensor) -> Any:
    outputs = stage(*inputs)
    on_cpu = tuple(output.cpu() for output in outputs) if isinstance(outputs, tuple) else outputs.cpu()
    del outputs
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()  # MLX needs the same memory
    return on_cpu


def _save(tensors: dict[str, mx.array], folder: Path) -> None:
    require_space(folder, sum(array.nbytes for array in tensors.values()))
    with (folder / WEIGHTS_FILE).open("wb") as file:  # we open it, so that a failed write is an OSError with its cause
        mx.save_safetensors(file, tensors)

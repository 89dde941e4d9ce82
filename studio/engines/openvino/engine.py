"""This module holds the OpenVINO engine."""

import time
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import openvino as ov

from studio.core.errors import InputError, StudioError
from studio.core.events import ProgressCallback
from studio.core.files import folder_size
from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, GraphSpec, Lora, Numerics, Spec, Stage
from studio.engines.cache import MODULE_LIBRARIES, CompiledCache, fingerprint, library_versions
from studio.engines.environment import read_vnni_override
from studio.engines.openvino import (
    channels_last,
    fast_convolution,
    graphs,
    int8_matmul,
    int8_weights,
    placement,
    rewrites,
)
from studio.engines.openvino import convert as openvino_convert
from studio.engines.openvino.compiler import StageCompiler, StageConversion
from studio.engines.openvino.convert import ConvertedModels
from studio.engines.openvino.placement import ConversionFormat, place_stage, runs_on_numba
from studio.engines.openvino.stages import CompiledStage, StaticStage

if TYPE_CHECKING:
    from studio.engines.context import Decoder

# A stage with fewer bytes of weights than this costs more to reload than to keep.
MIN_DROPPED_WEIGHT_BYTES = 50_000_000


class OpenVinoEngine:
    """This engine converts each stage once, caches it, and runs it on the CPU, an Intel GPU or an NPU."""

    def __init__(self, plan: Plan, model: str, cache: CompiledCache, on_progress: ProgressCallback) -> None:
        self._plan = plan
        self._model = model
        self._cache = cache
        self._on_progress = on_progress
        core = ov.Core()
        if plan.device != "cpu" and not any(name.startswith(plan.device.upper()) for name in core.available_devices):
            raise StudioError(f"OpenVINO finds no {plan.device.upper()}; install Intel's driver, or use --device cpu.")
        self._cpu_has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._compiler = StageCompiler(core, cache, on_progress)
        self._conversions = dict[str, StageConversion]()
        self._stages = weakref.WeakSet[CompiledStage]()  # weak, so that a stage is freed when its pipeline drops it
        self._last_stage: Callable[[], CompiledStage | StaticStage | None] = lambda: None

    @property
    def compile_s(self) -> float:
        return self._compiler.spent_s

    @property
    def devices(self) -> dict[str, str]:
        """Return the device on which each stage in OpenVINO currently runs."""
        return {name: conversion.placement.device for name, conversion in self._conversions.items()}

    def stage(self, spec: Spec) -> Stage:
        import torch  # imported late, so that an ONNX graph runs without torch

        convert = partial(openvino_convert.convert_stage, spec)
        conversion = self._prepare_conversion(spec, convert, spec.sources, spec.shapes, spec.lora_targets)
        compiled: CompiledStage | StaticStage
        if conversion.placement.is_static and spec.device_hints.padding:
            compiled = StaticStage(self._compiler, conversion, spec.device_hints.padding)
        else:
            compiled = CompiledStage(partial(self._compiler.compile_dynamic, conversion), spec.lora_targets)
            compiled.keeps_weights = not spec.once_per_job or folder_size(conversion.entry) < MIN_DROPPED_WEIGHT_BYTES
            self._stages.add(compiled)

        def run(*inputs: torch.Tensor) -> Any:
            outputs = tuple(map(torch.from_numpy, self._run(compiled, [tensor.numpy() for tensor in inputs])))
            return outputs[0] if len(outputs) == 1 else outputs

        return run

    def decoder(self, spec: DecoderSpec) -> "Decoder":
        """Build a decoder. Decoders alternate with other stages many times a second, so they release no memory."""
        from studio.engines import context
        from studio.engines.openvino import decoder
        from studio.nn import attention

        if runs_on_numba(spec, self._plan):
            return self._load_numba_decoder(spec)
        sources = [*spec.sources, Path(decoder.__file__), Path(attention.__file__)]
        conversion = self._prepare_conversion(spec, partial(decoder.convert_decoder, spec), sources)
        network = self._compiler.compile_dynamic(conversion)
        return context.Decoder(lambda capacity: decoder.OpenVinoKVCache(network), spec.window)

    def graph(self, spec: GraphSpec) -> Callable[..., tuple[np.ndarray, ...]]:
        if self._plan.device.startswith("npu"):
            raise InputError(f"{spec.path.name} has no fixed shapes, which an NPU needs; use --device cpu.")
        sources = [spec.path, Path(graphs.__file__)]
        conversion = self._prepare_conversion(
            spec, partial(openvino_convert.convert_graph, spec), sources, spec.inputs, spec.outputs
        )
        compiled = CompiledStage(partial(self._compiler.compile_dynamic, conversion))
        return lambda *inputs: compiled(inputs)  # a graph's parts take turns too quickly to release their memory

    def capture(self, step: Stage) -> Stage:
        return step

    def set_lora(self, lora: Lora) -> None:
        for stage in self._stages:
            stage.set_lora(lora)

    def _load_numba_decoder(self, spec: DecoderSpec) -> "Decoder":
        from studio.engines.numba.kernels import import_kernels

        self._compiler.spent_s += import_kernels(self._cache, self._model, self._on_progress)
        from studio.engines.numba import decoder, weights
        from studio.nn import numba_matmul

        dtype = np.int8 if spec.numerics is Numerics.QUANTISED else np.int16

        def convert(folder: Path) -> None:
            started = time.perf_counter()
            weights.write_weights(spec.module(), dtype, folder)
            self._compiler.spent_s += time.perf_counter() - started

        code = [Path(weights.__file__), Path(numba_matmul.__file__)]
        key = fingerprint([*spec.sources, *code], library_versions(), numba_matmul.PANEL)
        # At int8 this is also the slot of OpenVINO's conversion, so that the cache never holds both.
        entry = self._cache.entry(self._model, f"{spec.name}.{dtype.__name__}-symmetric", key)
        with self._cache.open_entry(entry, convert, self._on_progress):
            return decoder.load_decoder(spec, entry)

    def _run(self, stage: CompiledStage | StaticStage, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
        if (last := self._last_stage()) and last is not stage:  # so that the peak memory is one stage's, not the sum
            last.release_memory()
        self._last_stage = weakref.ref(stage)
        return stage(inputs)

    def _prepare_conversion(
        self,
        spec: Spec | DecoderSpec | GraphSpec,
        convert: Callable[[ConversionFormat], ConvertedModels],
        sources: Sequence[Path],
        *settings: object,
    ) -> StageConversion:
        lacks_vnni = isinstance(spec, Spec) and _lacks_vnni()  # asking imports torch
        placement = place_stage(spec, self._plan, self._cpu_has_bf16, lacks_vnni)
        libraries = library_versions() if isinstance(spec, GraphSpec) else library_versions("nncf", *MODULE_LIBRARIES)
        code, thresholds = _converter_identity(placement.form)
        key = fingerprint([*sources, *code], ov.get_version(), libraries, thresholds, *settings)
        entry = self._cache.entry(self._model, f"{spec.name}.{placement.form}", key)
        self._conversions[spec.name] = StageConversion(spec.name, entry, partial(convert, placement.form), placement)
        return self._conversions[spec.name]


def _converter_identity(form: ConversionFormat) -> tuple[list[Path], list[int]]:
    """Return the source files that convert a stage to this format, and the sizes from which they rewrite a layer."""
    modules = [openvino_convert, rewrites]
    thresholds = []
    if form.weights == "int8":
        modules.append(int8_weights)
    if form.rotated:
        modules.append(int8_matmul)
        thresholds.append(int8_matmul.MIN_WEIGHTS)
    if form.fourier:
        modules += [fast_convolution, channels_last]
        thresholds.append(fast_convolution.MIN_FILTER_SIZE)
    return [Path(str(module.__file__)) for module in modules], thresholds


def _lacks_vnni() -> bool:
    forced = read_vnni_override()
    return placement.lacks_vnni() if forced is None else not forced

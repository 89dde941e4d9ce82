"""This module compiles a stage for a device, converting it first unless the conversion is cached."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

from studio.core.events import ProgressCallback
from studio.core.files import require_space
from studio.core.log import logger
from studio.engines.cache import CompiledCache, fingerprint, lend_folder
from studio.engines.openvino.convert import ConvertedModels
from studio.engines.openvino.placement import ConversionFormat, Placement

GRAPH_BYTES = 5_000_000  # room for the XML and the compiled blob, beside the weights
DEVICE_PROPERTIES = ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "NPU_DRIVER_VERSION", "NPU_COMPILER_VERSION")
Inputs = dict[int | str, np.ndarray]


@dataclass
class StageConversion:
    """A conversion holds one stage's cache entry, the function that converts it, and where it runs.

    The placement changes to the CPU if the device refuses the stage.
    """

    name: str
    entry: Path
    convert: Callable[[], ConvertedModels]
    placement: Placement


@dataclass(frozen=True)
class CompiledNetwork:
    """A compiled OpenVINO model, with the helper model that computes its sine and cosine tables if it has one."""

    model: ov.CompiledModel
    device: str
    tables: ov.CompiledModel | None  # always runs on the CPU
    used_inputs: Sequence[int] | None = None  # the indices of the inputs that a fixed-shape model still reads

    def prepare_inputs(self, arrays: Sequence[np.ndarray]) -> Inputs:
        """Return the model's inputs for these arrays, including the tables that are computed from them."""
        arrays = [np.ascontiguousarray(array) for array in arrays]
        used = arrays if self.used_inputs is None else [arrays[index] for index in self.used_inputs]
        return dict(enumerate(used)) | _compute_tables(self.tables, arrays)


class StageCompiler:
    """The compiler converts and compiles stages through the on-disk cache, and times the cache misses."""

    def __init__(self, core: ov.Core, cache: CompiledCache, on_progress: ProgressCallback) -> None:
        self.spent_s = 0.0
        self._core = core
        self._cache = cache
        self._on_progress = on_progress

    def compile_dynamic(self, stage: StageConversion) -> CompiledNetwork:
        """Compile a stage for inputs of any shape, on its device if that supports them and otherwise on the CPU."""
        with self._cache.open_entry(stage.entry, partial(self._convert, stage), self._on_progress):
            xml = stage.entry / "model.xml"
            model = None
            if stage.placement.device != "CPU" and not stage.placement.is_static:
                model = self._try_device(stage, xml)
            placement = stage.placement.on_cpu() if stage.placement.is_static else stage.placement
            if model is None:
                model = self._compile(xml, stage.entry, placement)
            return CompiledNetwork(model, placement.device, self._compile_tables(stage.entry))

    def compile_static(
        self, stage: StageConversion, example: Sequence[np.ndarray], length: int
    ) -> CompiledNetwork | None:
        """Compile a stage for inputs shaped like `example`, or return None if the device refuses it."""
        with self._cache.open_entry(stage.entry, partial(self._convert, stage), self._on_progress):
            model = self._core.read_model(stage.entry / "model.xml")
            tables = self._compile_tables(stage.entry)
            inputs = dict(enumerate(example)) | _compute_tables(tables, example)
            model.reshape({model.input(key): ov.PartialShape(list(array.shape)) for key, array in inputs.items()})
            used_inputs = _drop_unread_inputs(model, len(example))
            compiled = self._try_device(stage, model, str(length))
            return None if compiled is None else CompiledNetwork(compiled, stage.placement.device, tables, used_inputs)

    def _try_device(
        self, stage: StageConversion, model: Path | ov.Model, shape: str = "any"
    ) -> ov.CompiledModel | None:
        try:
            return self._compile(model, stage.entry, stage.placement, shape)
        except RuntimeError as error:
            logger.warning("{} runs on the CPU, as the {} refused it: {}", stage.name, stage.placement.device, error)
            stage.placement = stage.placement.on_cpu()
            return None

    def _compile(
        self, model: Path | ov.Model, entry: Path, placement: Placement, shape: str = "any"
    ) -> ov.CompiledModel:
        device = placement.device
        settings = placement.settings()
        started = time.perf_counter()
        key = fingerprint([], self._describe_device(device), settings)
        blobs = entry / f"{device}-{placement.arithmetic}-{shape}.{key}"
        build = partial(self._core.compile_model, model, device, settings | {"CACHE_DIR": str(blobs)})
        with lend_folder(blobs):
            cached_blobs = set(blobs.glob("*.blob"))
            try:
                compiled = build()
            except RuntimeError:
                if not cached_blobs:
                    raise
                # The conversion is intact and took minutes, so only the cached blob is dropped. If the device itself is
                # at fault, the second attempt raises.
                shutil.rmtree(blobs, ignore_errors=True)
                compiled = build()
                cached_blobs = set()
        if not cached_blobs or set(blobs.glob("*.blob")) != cached_blobs:
            self.spent_s += time.perf_counter() - started
        return compiled

    def _describe_device(self, device: str) -> list[Any]:
        supported = self._core.get_property(device, "SUPPORTED_PROPERTIES")
        return [self._core.get_property(device, name) for name in DEVICE_PROPERTIES if name in supported]

    def _compile_tables(self, entry: Path) -> ov.CompiledModel | None:
        if not (xml := entry / "tables.xml").is_file():
            return None
        return self._core.compile_model(xml, "CPU", Placement("CPU", "f32", ConversionFormat()).settings())

    def _convert(self, stage: StageConversion, folder: Path) -> None:
        started = time.perf_counter()
        for name, model in stage.convert().items():
            weights = sum(node.get_byte_size() for node in model.get_ops() if node.get_type_name() == "Constant")
            # Check first, because OpenVINO reports a full disk only as an iostream error.
            require_space(folder, weights + GRAPH_BYTES)
            ov.save_model(model, folder / f"{name}.xml", compress_to_fp16=False)
        self.spent_s += time.perf_counter() - started


def _compute_tables(tables: ov.CompiledModel | None, arrays: Sequence[np.ndarray]) -> Inputs:
    if tables is None:
        return {}
    # The model's own request would keep the last inputs, which hold a DiT's keys and values.
    outputs = tables.create_infer_request().infer(list(arrays[: len(tables.inputs)]), share_inputs=True).to_tuple()
    return {f"table{index}": table for index, table in enumerate(outputs)}


def _drop_unread_inputs(model: ov.Model, count: int) -> list[int]:
    """Remove those of the first `count` inputs that nothing reads, and return the indices of the others.

    For example, positions may be read only by the tables.
    """
    live = {value.get_node().get_name() for op in model.get_ops() for value in op.input_values()}
    parameters = model.get_parameters()[:count]
    for parameter in parameters:
        if parameter.get_name() not in live:
            model.remove_parameter(parameter)
    return [index for index, parameter in enumerate(parameters) if parameter.get_name() in live]

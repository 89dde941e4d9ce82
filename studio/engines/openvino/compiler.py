"""From a stage's conversion, by way of the cache, to a model on its device."""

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
from studio.engines.openvino.convert import Converted
from studio.engines.openvino.placement import ConversionFormat, Placement

GRAPH_BYTES = 5_000_000  # room for the XML and the compiled blob, beside the weights
IDENTITY = ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "NPU_DRIVER_VERSION", "NPU_COMPILER_VERSION")
Inputs = dict[int | str, np.ndarray]


@dataclass
class Conversion:
    """One stage's entry, how to make it, and where it runs, which changes if the device refuses it."""

    name: str
    entry: Path
    convert: Callable[[], Converted]
    placement: Placement


@dataclass(frozen=True)
class Network:
    model: ov.CompiledModel
    device: str
    tables: ov.CompiledModel | None  # on the CPU
    taken: Sequence[int] | None = None  # the arrays that a static model still reads

    def inputs(self, arrays: Sequence[np.ndarray]) -> Inputs:
        arrays = [np.ascontiguousarray(array) for array in arrays]
        taken = arrays if self.taken is None else [arrays[index] for index in self.taken]
        return dict(enumerate(taken)) | _tables(self.tables, arrays)


class Compiler:
    def __init__(self, core: ov.Core, cache: CompiledCache, report: ProgressCallback) -> None:
        self.spent_s = 0.0
        self._core, self._cache, self._report = core, cache, report

    def dynamic(self, stage: Conversion) -> Network:
        """For inputs of any shape, on the stage's device if it takes those, and else on the CPU."""
        with self._cache.opened(stage.entry, partial(self._convert, stage), self._report):
            xml, model = stage.entry / "model.xml", None
            if stage.placement.device != "CPU" and not stage.placement.is_static:
                model = self._on_device(stage, xml)
            placement = stage.placement.on_cpu() if stage.placement.is_static else stage.placement
            if model is None:
                model = self._compiled(xml, stage.entry, placement)
            return Network(model, placement.device, self._tables(stage.entry))

    def static(self, stage: Conversion, example: Sequence[np.ndarray], length: int) -> Network | None:
        """For inputs shaped like these, unless the device refuses."""
        with self._cache.opened(stage.entry, partial(self._convert, stage), self._report):
            model, tables = self._core.read_model(stage.entry / "model.xml"), self._tables(stage.entry)
            inputs = dict(enumerate(example)) | _tables(tables, example)
            model.reshape({model.input(key): ov.PartialShape(list(array.shape)) for key, array in inputs.items()})
            taken = _drop_unread_inputs(model, len(example))
            compiled = self._on_device(stage, model, str(length))
            return None if compiled is None else Network(compiled, stage.placement.device, tables, taken)

    def _on_device(self, stage: Conversion, model: Path | ov.Model, shape: str = "any") -> ov.CompiledModel | None:
        try:
            return self._compiled(model, stage.entry, stage.placement, shape)
        except RuntimeError as error:
            logger.warning("{} runs on the CPU, as the {} refused it: {}", stage.name, stage.placement.device, error)
            stage.placement = stage.placement.on_cpu()
            return None

    def _compiled(
        self, model: Path | ov.Model, entry: Path, placement: Placement, shape: str = "any"
    ) -> ov.CompiledModel:
        device, settings, started = placement.device, placement.settings(), time.perf_counter()
        key = fingerprint([], self._identity(device), settings)
        blobs = entry / f"{device}-{placement.arithmetic}-{shape}.{key}"
        build = partial(self._core.compile_model, model, device, settings | {"CACHE_DIR": str(blobs)})
        with lend_folder(blobs):
            found = set(blobs.glob("*.blob"))
            try:
                compiled = build()
            except RuntimeError:
                if not found:
                    raise
                # The conversion is sound and took minutes, so only the blob goes. A fault of the device shows now.
                shutil.rmtree(blobs, ignore_errors=True)
                compiled, found = build(), set()
        if not found or set(blobs.glob("*.blob")) != found:
            self.spent_s += time.perf_counter() - started
        return compiled

    def _identity(self, device: str) -> list[Any]:
        supported = self._core.get_property(device, "SUPPORTED_PROPERTIES")
        return [self._core.get_property(device, name) for name in IDENTITY if name in supported]

    def _tables(self, entry: Path) -> ov.CompiledModel | None:
        if not (xml := entry / "tables.xml").is_file():
            return None
        return self._core.compile_model(xml, "CPU", Placement("CPU", "f32", ConversionFormat()).settings())

    def _convert(self, stage: Conversion, folder: Path) -> None:
        started = time.perf_counter()
        for name, model in stage.convert().items():
            weights = sum(node.get_byte_size() for node in model.get_ops() if node.get_type_name() == "Constant")
            require_space(folder, weights + GRAPH_BYTES)  # a full disk reaches us from OpenVINO as an iostream error
            ov.save_model(model, folder / f"{name}.xml", compress_to_fp16=False)
        self.spent_s += time.perf_counter() - started


def _tables(tables: ov.CompiledModel | None, arrays: Sequence[np.ndarray]) -> Inputs:
    if tables is None:
        return {}
    outputs = tables(list(arrays[: len(tables.inputs)]), share_inputs=True).to_tuple()
    return {f"table{index}": table for index, table in enumerate(outputs)}


def _drop_unread_inputs(model: ov.Model, count: int) -> list[int]:
    """Of the first `count`, such as positions that only the tables read. Returns the indices of the others."""
    live = {node.get_name() for op in model.get_ops() for node in (value.get_node() for value in op.input_values())}
    parameters = model.get_parameters()[:count]
    for parameter in parameters:
        if parameter.get_name() not in live:
            model.remove_parameter(parameter)
    return [index for index, parameter in enumerate(parameters) if parameter.get_name() in live]

"""This module converts a torch module or an ONNX graph to an OpenVINO model."""

import warnings
from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.engines.base import GraphSpec, Spec
from studio.engines.openvino.fast_convolution import convolve_by_fourier
from studio.engines.openvino.graphs import read_graph
from studio.engines.openvino.int8_matmul import find_large_matmuls, multiply_in_integers
from studio.engines.openvino.int8_weights import compress_to_int8
from studio.engines.openvino.placement import ConversionFormat
from studio.engines.openvino.rewrites import rewrite_slow_operations

INT4_GROUP_SIZE = 128
ConvertedModels = dict[str, ov.Model]  # "model", and "tables" if the sines and cosines are separate


def convert_stage(spec: Spec, form: ConversionFormat) -> ConvertedModels:
    return split_off_tables(convert_module(spec, form), form, len(spec.shapes))


def convert_module(spec: Spec, form: ConversionFormat) -> ov.Model:
    """Trace a module with its 16-bit weights left in their mapped file, then compress and rewrite the graph."""
    import torch
    from openvino.frontend.pytorch.patch_model import __make_16bit_traceable as make_16bit_traceable
    from openvino.frontend.pytorch.patch_model import unpatch_model
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    module = spec.module()
    example = spec.example()
    make_16bit_traceable(module)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            shapes = [ov.PartialShape(list(shape)) for shape in spec.shapes]
            module(*example)  # whatever the module caches is then a constant in the trace
            # Checking the trace takes longer than making it, and the self-check compares the result with torch anyway.
            traced = TorchScriptPythonDecoder(module, example_input=example, trace_kwargs={"check_trace": False})
            model = ov.convert_model(traced, example_input=example, input=shapes)
    finally:  # without this, `torch.bmm` would return placeholders for the rest of the process
        unpatch_model(module, "_openvino_module_extension_patch_orig_forward")
    if form.weights == "int8":
        rotated = [node.get_friendly_name() for node in find_large_matmuls(model)] if form.rotated else []
        compress_to_int8(model, form.symmetric, rotated)
    elif form.weights == "int4":
        model = _compress_to_int4(model, form)
    _add_lora_inputs(model, spec.lora_targets)
    rewrite_slow_operations(model, form.for_gpu)
    if form.fourier:
        convolve_by_fourier(model, form.fourier)
    if form.rotated:
        multiply_in_integers(model, form.for_vnni)
    _narrow_open_ends(model)
    return model


def convert_graph(spec: GraphSpec, form: ConversionFormat) -> ConvertedModels:
    model = read_graph(spec)
    rewrite_slow_operations(model, form.for_gpu)
    if form.fourier:
        convolve_by_fourier(model, form.fourier)
    _narrow_open_ends(model)
    model.validate_nodes_and_infer_types()
    return {"model": model}


def split_off_tables(model: ov.Model, form: ConversionFormat, inputs: int) -> ConvertedModels:
    """Move the sines and cosines into a model of their own, if the format asks for that.

    The new model takes the first `inputs` inputs of the original.
    """
    waves = [node.output(0) for node in model.get_ordered_ops() if node.get_type_name() in ("Sin", "Cos")]
    if not (form.separate_tables and waves):
        return {"model": model}
    tables = ov.Model(waves, model.get_parameters()[:inputs]).clone()
    for index, wave in enumerate(waves):
        table = _add_input(model, f"table{index}", wave.get_partial_shape())
        for reader in wave.get_target_inputs():
            reader.replace_source_output(table.output(0))
    model.validate_nodes_and_infer_types()
    return {"model": model, "tables": tables}


def _narrow_open_ends(model: ov.Model) -> None:
    """Clip int64 constants to the range of int32.

    A slice such as `x[2:]` ends at the largest int64, which a weightless cached blob truncates to -1 when it is loaded.
    """
    limits = np.iinfo(np.int32)
    for node in model.get_ops():
        if node.get_type_name() == "Constant" and node.get_element_type() == ov.Type.i64:
            narrowed = np.asarray(node.data.clip(limits.min, limits.max))
            if (narrowed != node.data).any():
                node.output(0).replace(op.constant(narrowed).output(0))


def _compress_to_int4(model: ov.Model, form: ConversionFormat) -> ov.Model:
    import nncf

    kind = "SYM" if form.symmetric else "ASYM"
    fallback = nncf.AdvancedCompressionParameters(group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST)
    return nncf.compress_weights(
        model,
        mode=nncf.CompressWeightsMode[f"INT4_{kind}"],
        group_size=INT4_GROUP_SIZE,
        backup_mode=nncf.BackupMode[f"INT8_{kind}"],
        advanced_parameters=fallback,
    )


def _add_lora_inputs(model: ov.Model, paths: Sequence[str]) -> None:
    """Give each named Linear inputs A and B of any rank, so that changing the LoRA never compiles again."""
    unmatched = set(paths)
    for node in model.get_ordered_ops():
        path = node.get_friendly_name().removeprefix("__module.").split("/")[0]
        if node.get_type_name() != "MatMul" or path not in unmatched:
            continue
        unmatched.remove(path)
        outputs, inputs = node.input_value(1).get_shape()
        down, up = _add_input(model, f"{path}.A", [-1, inputs]), _add_input(model, f"{path}.B", [outputs, -1])
        change = op.matmul(op.matmul(node.input_value(0), down, node.get_transpose_a(), True), up, False, True)
        layer = _find_biased_output(node, path)
        readers = layer.get_target_inputs()
        adapted = op.add(layer, change).output(0)
        for reader in readers:
            reader.replace_source_output(adapted)
    if unmatched:
        raise RuntimeError(f"the traced graph has no matrix multiplication for {min(unmatched)}")
    model.validate_nodes_and_infer_types()


def _find_biased_output(matmul_node: ov.Node, path: str) -> ov.Output:
    """Return a layer's output after its bias. Adding a LoRA there keeps the bias fused with the multiplication."""
    reader = next(iter(matmul_node.output(0).get_target_inputs())).get_node()
    is_bias = reader.get_type_name() == "Add" and reader.get_friendly_name().startswith(f"__module.{path}/")
    return (reader if is_bias else matmul_node).output(0)


def _add_input(model: ov.Model, name: str, shape: list[int] | ov.PartialShape) -> ov.Node:
    parameter = op.parameter(shape, np.float32)
    parameter.output(0).set_names({name})
    model.add_parameters([parameter])
    return parameter

"""Turning a torch module or an ONNX graph into an OpenVINO model."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.core.errors import DamagedFileError
from studio.engines.base import Spec
from studio.engines.openvino.int8_matmul import large_products, multiply_in_integers
from studio.engines.openvino.placement import ConversionFormat
from studio.engines.openvino.rewrites import rewrite_slow_operations

INT4_GROUP = 128
Converted = dict[str, ov.Model]  # "model", and its "tables" if they are apart


def convert_stage(spec: Spec, form: ConversionFormat) -> Converted:
    return with_tables(convert_module(spec, form), form, len(spec.shapes))


def convert_module(spec: Spec, form: ConversionFormat) -> ov.Model:
    """Trace with 16-bit weights left in their mapped file, then compress them if the form has integers."""
    import torch
    from openvino.frontend.pytorch.patch_model import __make_16bit_traceable as make_16bit_traceable
    from openvino.frontend.pytorch.patch_model import unpatch_model

    module, example = spec.module(), spec.example()
    make_16bit_traceable(module)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            shapes = [ov.PartialShape(list(shape)) for shape in spec.shapes]
            module(*example)  # two traces are compared, so whatever it keeps from a first call must precede both
            model = ov.convert_model(module, example_input=example, input=shapes)
    finally:  # or `torch.bmm` would give placeholders for the rest of the process
        unpatch_model(module, "_openvino_module_extension_patch_orig_forward")
    if form.weights != "float":
        model = _compressed(model, form)
    _add_lora_inputs(model, spec.lora_targets)
    rewrite_slow_operations(model)
    if form.rotated:
        multiply_in_integers(model)
    _narrow_open_ends(model)
    return model


def convert_graph(path: Path) -> Converted:
    """Read an ONNX graph, and feed each of its normal draws from a new input, which repeats if it runs out."""
    try:
        model = ov.Core().read_model(path)
    except RuntimeError as error:
        raise DamagedFileError.at(path, "it is not an ONNX graph") from error
    for node in model.get_ordered_ops():
        if node.get_friendly_name().endswith("RandomNormalLike"):
            pool, shape = op.parameter([-1], np.float32), _drawn_shape(node)
            positions = op.range(np.int64(0), op.reduce_prod(shape, np.int64(0)), np.int64(1), "i64")
            noise = op.gather(pool, op.floor_mod(positions, op.shape_of(pool)), np.int64(0))
            node.output(0).replace(op.reshape(noise, shape, False).output(0))
            model.add_parameters([pool])
    rewrite_slow_operations(model)
    _narrow_open_ends(model)
    model.validate_nodes_and_infer_types()
    return {"model": model}


def with_tables(model: ov.Model, form: ConversionFormat, inputs: int) -> Converted:
    """If the form asks, move the sines and cosines to a model of their own, which takes the first `inputs` inputs."""
    waves = [node.output(0) for node in model.get_ordered_ops() if node.get_type_name() in ("Sin", "Cos")]
    if not (form.tables_apart and waves):
        return {"model": model}
    tables = ov.Model(waves, model.get_parameters()[:inputs]).clone()
    for index, wave in enumerate(waves):
        table = _input(model, f"table{index}", wave.get_partial_shape())
        for reader in wave.get_target_inputs():
            reader.replace_source_output(table.output(0))
    model.validate_nodes_and_infer_types()
    return {"model": model, "tables": tables}


def _narrow_open_ends(model: ov.Model) -> None:
    """`x[2:]` ends at the largest int64, which a weightless cached blob truncates to -1 when it is loaded again."""
    limits = np.iinfo(np.int32)
    for node in model.get_ops():
        if node.get_type_name() == "Constant" and node.get_element_type() == ov.Type.i64:
            narrowed = np.asarray(node.data.clip(limits.min, limits.max))
            if (narrowed != node.data).any():
                node.output(0).replace(op.constant(narrowed).output(0))


def _drawn_shape(node: ov.Node) -> ov.Output:
    """The importer spells a normal draw as arithmetic on uniform ones, whose first input is the shape."""
    while node.get_type_name() != "RandomUniform":
        node = next(v.get_node() for v in node.input_values() if v.get_partial_shape().is_dynamic)
    return node.input_value(0)


def _compressed(model: ov.Model, form: ConversionFormat) -> ov.Model:
    import nncf

    kind = "SYM" if form.symmetric else "ASYM"
    mode = nncf.CompressWeightsMode[f"{form.weights.upper()}_{kind}"]
    if form.weights == "int8":
        left = [node.get_friendly_name() for node in large_products(model)] if form.rotated else []
        return nncf.compress_weights(model, mode=mode, ignored_scope=nncf.IgnoredScope(names=left))
    fallback = nncf.AdvancedCompressionParameters(group_size_fallback_mode=nncf.GroupSizeFallbackMode.ADJUST)
    return nncf.compress_weights(
        model,
        mode=mode,
        group_size=INT4_GROUP,
        backup_mode=nncf.BackupMode[f"INT8_{kind}"],
        advanced_parameters=fallback,
    )


def _add_lora_inputs(model: ov.Model, paths: Sequence[str]) -> None:
    """Give each named Linear inputs A and B of any rank, so that changing the LoRA never compiles again."""
    waiting = set(paths)
    for node in model.get_ordered_ops():
        path = node.get_friendly_name().removeprefix("__module.").split("/")[0]
        if node.get_type_name() != "MatMul" or path not in waiting:
            continue
        waiting.remove(path)
        outputs, inputs = node.input_value(1).get_shape()
        down, up = _input(model, f"{path}.A", [-1, inputs]), _input(model, f"{path}.B", [outputs, -1])
        change = op.matmul(op.matmul(node.input_value(0), down, node.get_transpose_a(), True), up, False, True)
        layer = _with_bias(node, path)
        readers = layer.get_target_inputs()
        adapted = op.add(layer, change).output(0)
        for reader in readers:
            reader.replace_source_output(adapted)
    if waiting:
        raise RuntimeError(f"the traced graph has no matrix product for {sorted(waiting)[0]}")
    model.validate_nodes_and_infer_types()


def _with_bias(product: ov.Node, path: str) -> ov.Output:
    """The layer's output after its bias: adding there keeps the bias fused into the product."""
    reader = next(iter(product.output(0).get_target_inputs())).get_node()
    is_bias = reader.get_type_name() == "Add" and reader.get_friendly_name().startswith(f"__module.{path}/")
    return (reader if is_bias else product).output(0)


def _input(model: ov.Model, name: str, shape: list[int] | ov.PartialShape) -> ov.Node:
    parameter = op.parameter(shape, np.float32)
    parameter.output(0).set_names({name})
    model.add_parameters([parameter])
    return parameter

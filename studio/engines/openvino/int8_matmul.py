"""This module rewrites large matrix multiplications in int8 arithmetic, with one scale for each row of the input.

Without VNNI, OpenVINO would widen int8 weights to floats. With it, OpenVINO scales small groups of values as it goes,
which takes a third of the time. Its fast int8 kernels take a single scale for their whole input, so each row is scaled
to fit beforehand. A few outlier channels would leave the others no bits, so both the rows and the weights first get a
Hadamard rotation. That spreads the outliers and leaves the product unchanged.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.engines.openvino.rewrites import find_constant

MIN_WEIGHTS = 2**20  # a smaller matrix does not repay the steps around it
ROTATION_BLOCK = 64  # channels that are rotated together
MAX_VALUE = 127  # the largest magnitude of one quantised value
MAX_PAIR_SUM = 128  # without VNNI, neighbours' products are added in 16 bits, which saturate past 254 * 129


def find_large_matmuls(model: ov.Model) -> list[ov.Node]:
    """Return the matrix multiplications whose constant weights are large enough to be rewritten."""

    def is_large(node: ov.Node) -> bool:
        is_layer = node.get_type_name() == "MatMul" and node.get_transpose_b()
        weights = find_constant(node.input_value(1)) if is_layer else None
        shape = list(weights.get_output_shape(0)) if weights else []
        return len(shape) == 2 and shape[0] * shape[1] >= MIN_WEIGHTS and shape[1] % ROTATION_BLOCK == 0

    return [node for node in model.get_ordered_ops() if is_large(node)]


def multiply_in_integers(model: ov.Model, for_vnni: bool) -> None:
    """Replace each large matrix multiplication with one in int8."""
    # Multiplications that read the same rows share one quantised copy of them.
    prepared = dict[tuple[str, int, bool], tuple[ov.Node, ov.Node]]()
    for layer in find_large_matmuls(model):
        x = layer.input_value(0)
        constant = find_constant(layer.input_value(1))
        assert constant
        weights = constant.get_data(dtype=np.float32, copy=True)
        key = x.get_node().get_name(), x.get_index(), layer.get_transpose_a()
        if layer.get_transpose_a():  # the converter folds a preceding transpose into the MatMul
            x = _transpose(x)
        if key not in prepared:
            rows, scales = _quantise_rows(x)
            prepared[key] = rows if for_vnni else _as_image(rows, weights.shape[1]), scales
        rows, scales = prepared[key]
        if for_vnni:
            product = op.matmul(rows, _quantise_weights(weights, limit_pairs=False), False, True)
        else:
            product = _convolve(rows, _quantise_weights(weights[..., None, None], limit_pairs=True), x)
        layer.output(0).replace(op.multiply(product, scales).output(0))
    _protect_rotary_embeddings(model)
    model.validate_nodes_and_infer_types()


def _protect_rotary_embeddings(model: ov.Model) -> None:
    """Hide the constant weights of a norm whose output is sliced, as a rotary embedding's input is.

    In a model with integers, OpenVINO takes them for a quantisation's scales and moves them past the slices. It then no
    longer recognises the rotary embedding, which costs a tenth of the time.
    """
    length = op.convert(op.gather(op.shape_of(model.input(0)), np.int64(0), np.int64(0)), "f32")
    far_below = op.multiply(length, np.float32(-1e20))  # it is not known until the model runs
    for node in model.get_ordered_ops():
        readers = {
            reader.get_node().get_type_name() for output in node.outputs() for reader in output.get_target_inputs()
        }
        if node.get_type_name() == "Multiply" and "Slice" in readers:
            for port in node.inputs():
                if find_constant(weights := port.get_source_output()) and weights.get_element_type() == ov.Type.f32:
                    port.replace_source_output(op.maximum(weights, far_below).output(0))


def _as_image(rows: ov.Node, width: int) -> ov.Node:
    """Turn rows [..., width] into an image [1, width, 1, rows]."""
    return op.transpose(op.reshape(rows, np.array([1, 1, -1, width]), False), np.array([0, 3, 1, 2]))


def _convolve(image: ov.Node, filters: ov.Node, x: ov.Output) -> ov.Node:
    """Multiply by a pointwise convolution, the only fast int8 kernel without VNNI. The result has the rows of `x`."""
    convolved = op.convolution(image, filters, [1, 1], [0, 0], [0, 0], [1, 1])
    rows = op.transpose(convolved, np.array([3, 1, 2, 0]))  # of all orders, only this one is a plain copy
    leading = op.gather(op.shape_of(x), np.arange(len(x.get_partial_shape()) - 1), np.int64(0))
    outputs = op.constant(np.array([filters.get_output_shape(0)[0]], np.int64))
    return op.reshape(rows, op.concat([leading, outputs], 0), False)


def _transpose(x: ov.Output) -> ov.Output:
    *leading, rows, columns = range(len(x.get_partial_shape()))
    return op.transpose(x, np.array([*leading, columns, rows])).output(0)


def _hadamard_matrix() -> np.ndarray:
    """Return the Hadamard matrix, scaled to be its own inverse."""
    signs = np.ones((1, 1), np.float32)
    while len(signs) < ROTATION_BLOCK:
        signs = np.block([[signs, signs], [signs, -signs]])
    return signs * np.float32(ROTATION_BLOCK**-0.5)


def _quantise_rows(x: ov.Output) -> tuple[ov.Node, ov.Node]:
    """Rotate and quantise x [..., width]. Return it with its rows' scales [..., 1]."""
    blocks = op.matmul(op.reshape(x, np.array([-1, ROTATION_BLOCK]), False), _hadamard_matrix(), False, True)
    rotated = op.reshape(blocks, op.shape_of(x), False)
    highest, lowest = (reduce(rotated, np.array([-1]), True) for reduce in (op.reduce_max, op.reduce_min))
    scales = op.maximum(op.maximum(highest, op.negative(lowest)), np.float32(1e-20))
    span = np.float32(-1), np.float32((MAX_VALUE + 1) / MAX_VALUE)  # asymmetric, so it is read as unsigned
    return op.fake_quantize(op.divide(rotated, scales), *span, *span, 256), scales


def _quantise_weights(weights: np.ndarray, limit_pairs: bool) -> ov.Node:
    """Rotate and quantise weights [outputs, inputs, ...]."""
    rotated = (weights.reshape(-1, ROTATION_BLOCK) @ _hadamard_matrix()).reshape(weights.shape)
    scales = np.abs(rotated).max(1, keepdims=True, initial=1e-20) / MAX_VALUE
    if limit_pairs:
        scales = np.maximum(scales, np.abs(rotated[:, ::2] + rotated[:, 1::2]).max(1, keepdims=True) / MAX_PAIR_SUM)
    return op.multiply(op.convert(op.constant(np.rint(rotated / scales).astype(np.int8)), "f32"), scales)

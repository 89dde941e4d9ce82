"""Large matrix products in int8 arithmetic, for a CPU without VNNI, where OpenVINO would widen the weights instead.

Its one quick kernel there is the pointwise convolution, which takes a single scale for all of its input. So each row is
scaled to fit beforehand. A few huge channels would leave the others no bits, so rows and weights alike are first
rotated, which spreads those channels and leaves the product as it is.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.engines.openvino.rewrites import constant_of

MIN_WEIGHTS = 2**20  # a smaller matrix does not repay the steps around it
BLOCK = 32  # channels that are rotated together
TOP = 127
PAIR_TOP = 128  # the kernel adds neighbours' products in 16 bits, which saturate past 254 * 129


def large_products(model: ov.Model) -> list[ov.Node]:
    def is_large(node: ov.Node) -> bool:
        is_layer = node.get_type_name() == "MatMul" and node.get_transpose_b()
        weights = constant_of(node.input_value(1)) if is_layer else None
        shape = list(weights.get_output_shape(0)) if weights else []
        return len(shape) == 2 and shape[0] * shape[1] >= MIN_WEIGHTS and shape[1] % BLOCK == 0

    return [node for node in model.get_ordered_ops() if is_large(node)]


def multiply_in_integers(model: ov.Model) -> None:
    prepared = dict[tuple[str, int, bool], tuple[ov.Node, ov.Node]]()  # once for all products that read the same rows
    for product in large_products(model):
        x, weights = product.input_value(0), constant_of(product.input_value(1))
        assert weights
        outputs, inputs = weights.get_output_shape(0)
        key = x.get_node().get_name(), x.get_index(), product.get_transpose_a()
        if product.get_transpose_a():  # the converter folds a transpose that precedes a layer into its product
            x = _transposed(x)
        if key not in prepared:
            prepared[key] = _image_and_scales(x, inputs)
        image, scales = prepared[key]
        filters = _filters(weights.get_data(dtype=np.float32, copy=True))
        convolved = op.convolution(image, filters, [1, 1], [0, 0], [0, 0], [1, 1])
        rows = op.transpose(convolved, np.array([3, 1, 2, 0]))  # of all orders, only this one is a plain copy
        leading = op.gather(op.shape_of(x), np.arange(len(x.get_partial_shape()) - 1), np.int64(0))
        rows = op.reshape(rows, op.concat([leading, op.constant(np.array([outputs], np.int64))], 0), False)
        product.output(0).replace(op.multiply(rows, scales).output(0))
    model.validate_nodes_and_infer_types()


def _transposed(x: ov.Output) -> ov.Output:
    *leading, rows, columns = range(len(x.get_partial_shape()))
    return op.transpose(x, np.array([*leading, columns, rows])).output(0)


def _rotation() -> np.ndarray:
    """Hadamard's matrix, scaled to be its own inverse."""
    signs = np.ones((1, 1), np.float32)
    while len(signs) < BLOCK:
        signs = np.block([[signs, signs], [signs, -signs]])
    return signs * np.float32(BLOCK**-0.5)


def _image_and_scales(x: ov.Output, width: int) -> tuple[ov.Node, ov.Node]:
    """[..., width] to bytes [1, width, 1, rows], and each row's scale [..., 1]."""
    blocks = op.matmul(op.reshape(x, np.array([-1, BLOCK]), False), _rotation(), False, True)
    rotated = op.reshape(blocks, op.shape_of(x), False)
    scales = op.maximum(op.reduce_max(op.abs(rotated), np.array([-1]), True), np.float32(1e-20))
    span = np.float32(-1), np.float32((TOP + 1) / TOP)  # lopsided, so that it is read as unsigned, with 0 at 127
    quantised = op.fake_quantize(op.divide(rotated, scales), *span, *span, 256)
    return op.transpose(op.reshape(quantised, np.array([1, 1, -1, width]), False), np.array([0, 3, 1, 2])), scales


def _filters(weights: np.ndarray) -> ov.Node:
    rotated = (weights.reshape(-1, BLOCK) @ _rotation()).reshape(*weights.shape, 1, 1)
    singles, pairs = (np.abs(part).max(1, keepdims=True) for part in (rotated, rotated[:, ::2] + rotated[:, 1::2]))
    scales = np.maximum(singles / TOP, pairs / PAIR_TOP).clip(min=1e-20)
    return op.multiply(op.convert(op.constant(np.rint(rotated / scales).astype(np.int8)), "f32"), scales)

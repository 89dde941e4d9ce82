"""This module stores a model's matrices as int8, with a scale for each output channel or embedding row.

NNCF gives the same graph, but compiles a model for each 16-bit matrix, which takes most of a conversion's time.
"""

from collections.abc import Collection, Iterator

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.engines.openvino.rewrites import find_constant

BLOCK_VALUES = 2**20  # widened to float32 at a time
MIN_SCALE = 2.0**-24  # the least that float16 holds


def compress_to_int8(model: ov.Model, symmetric: bool, skipped: Collection[str] = ()) -> None:
    """Compress, in place, the weights of every matrix multiplication and embedding whose name is not `skipped`."""
    compressed = dict[tuple[str, bool], ov.Output]()  # tied weights stay tied
    for node in model.get_ordered_ops():
        if node.get_friendly_name() in skipped:
            continue
        for port, by_rows in _weight_ports(node):
            weights = find_constant(node.input_value(port))
            if weights and weights.get_element_type().is_real() and len(weights.get_output_shape(0)) == 2:
                if (key := (weights.get_name(), by_rows)) not in compressed:
                    compressed[key] = _compress(weights, by_rows, symmetric)
                wanted_type = node.get_input_element_type(port)
                node.input(port).replace_source_output(op.convert(compressed[key], wanted_type).output(0))
    model.validate_nodes_and_infer_types()


def _weight_ports(node: ov.Node) -> Iterator[tuple[int, bool]]:
    """Yield each input of a node that could be weights, and whether its rows or its columns would share a scale."""
    if node.get_type_name() == "MatMul":
        yield 0, not node.get_transpose_a()
        yield 1, node.get_transpose_b()
    elif node.get_type_name() == "Gather":
        yield 0, True


def _compress(weights: ov.Node, by_rows: bool, symmetric: bool) -> ov.Output:
    """Return the weights as float16, computed from integers in the pattern that OpenVINO fuses into its kernels."""
    matrix = weights.data if by_rows else weights.data.T
    integers = np.empty(matrix.shape, np.int8 if symmetric else np.uint8)
    scales = np.empty((len(matrix), 1), np.float16)
    zeros = np.zeros((len(matrix), 1), np.uint8)
    block_rows = max(BLOCK_VALUES // matrix.shape[1], 1)
    for start in range(0, len(matrix), block_rows):
        rows = slice(start, start + block_rows)
        values = _widen(matrix[rows], weights.get_element_type())
        lowest, highest = values.min(1, keepdims=True, initial=0), values.max(1, keepdims=True, initial=0)
        steps = np.maximum(-lowest, highest) / 127 if symmetric else (highest - lowest) / 255
        scales[rows] = _round_up_to_float16(steps)
        if not symmetric:
            zeros[rows] = np.rint(-lowest / scales[rows])
        limits = np.iinfo(integers.dtype)
        integers[rows] = (np.rint(values / scales[rows].astype(np.float32)) + zeros[rows]).clip(limits.min, limits.max)

    def constant(array: np.ndarray) -> ov.Node:
        return op.constant(np.ascontiguousarray(array if by_rows else array.T), shared_memory=True)

    levels = op.convert(constant(integers), "f16")
    if not symmetric:
        levels = op.subtract(levels, op.convert(constant(zeros), "f16"))
    return op.multiply(levels, constant(scales)).output(0)


def _widen(values: np.ndarray, element_type: ov.Type) -> np.ndarray:
    """Return the values as float32. NumPy has no bfloat16, which is the upper half of a float32."""
    if element_type == ov.Type.bf16:
        return (values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _round_up_to_float16(steps: np.ndarray) -> np.ndarray:
    """Round up, since a small scale has few bits in float16, and one that was rounded down would clip its row."""
    rounded = np.maximum(steps, MIN_SCALE).astype(np.float16)
    return np.where(rounded < steps, np.nextafter(rounded, np.float16(np.inf)), rounded)

"""This module replaces operations that OpenVINO runs slowly on a CPU with equivalent ones that it runs quickly."""

from math import factorial

import numpy as np
import openvino as ov
import openvino.opset13 as op

SINE_TERMS = 6  # terms of the Taylor series, enough for float32 over half a period


def rewrite_slow_operations(model: ov.Model) -> None:
    for node in model.get_ordered_ops():
        if _is_squared_sine(node):
            node.output(0).replace(_squared_sine(node.input_value(0).get_node().input_value(0)).output(0))
        elif _is_upsampler(node):
            node.output(0).replace(_polyphase_convolution(node).output(0))
    model.validate_nodes_and_infer_types()


def find_constant(value: ov.Output) -> ov.Node | None:
    """Return the constant behind a value, looking through type conversions, or None if it is not constant."""
    node = value.get_node()
    while node.get_type_name() in ("Convert", "ConvertLike"):
        node = node.input_value(0).get_node()
    return node if node.get_type_name() == "Constant" else None


def _is_squared_sine(node: ov.Node) -> bool:
    if node.get_type_name() != "Power" or node.input_value(0).get_node().get_type_name() != "Sin":
        return False
    exponent = find_constant(node.input_value(1))
    return exponent is not None and exponent.get_vector().tolist() == [2]


def _squared_sine(x: ov.Output) -> ov.Node:
    """Compute sin(x)² for the snake activation as a polynomial, which unlike a sine is fused and vectorised."""
    periods = op.multiply(x, np.float32(1 / np.pi))
    rest = op.subtract(periods, op.floor(op.add(periods, np.float32(0.5))))
    *lower, highest = (np.float32((-1) ** n * np.pi ** (2 * n + 1) / factorial(2 * n + 1)) for n in range(SINE_TERMS))
    square = op.multiply(rest, rest)
    series = op.constant(highest)
    for coefficient in reversed(lower):
        series = op.add(op.multiply(square, series), coefficient)
    return op.multiply(op.multiply(series, series), square)


def _is_upsampler(node: ov.Node) -> bool:
    if node.get_type_name() != "ConvolutionBackpropData" or node.get_input_size() != 2:
        return False
    return node.get_attributes()["dilations"] == [1] and find_constant(node.input_value(1)) is not None


def _polyphase_convolution(node: ov.Node) -> ov.Node:
    """Compute a transposed convolution as a plain one that gives each step's `stride` outputs side by side."""
    attributes = node.get_attributes()
    constant = find_constant(node.input_value(1))
    assert constant
    (stride,) = attributes["strides"]
    (first,) = attributes["pads_begin"]
    (cut,) = attributes["pads_end"]
    (added,) = attributes["output_padding"]
    weights = constant.get_data(dtype=np.float32, copy=True)
    inputs, outputs, kernel = weights.shape
    taps = -(-(kernel + added) // stride)
    phases = np.pad(weights, [(0, 0), (0, 0), (0, taps * stride - kernel)]).reshape(inputs, outputs, taps, stride)
    filters = np.ascontiguousarray(phases[:, :, ::-1].transpose(3, 1, 0, 2)).reshape(-1, inputs, taps)
    steps = op.convolution(node.input_value(0), filters, [1], [taps - 1], [taps - 1], [1])
    swap = np.array([0, 2, 1])
    samples = op.reshape(op.transpose(steps, swap), np.array([0, -1, outputs]), True)
    last = kernel + added - cut - taps * stride or np.iinfo(np.int32).max
    return op.transpose(op.slice(samples, [first], [last], [1], [1]), swap)

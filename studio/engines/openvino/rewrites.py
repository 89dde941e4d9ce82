"""This module replaces operations that OpenVINO runs slowly on a CPU with equivalent ones that it runs quickly."""

import numpy as np
import openvino as ov
import openvino.opset13 as op

# A least-squares fit to cos(pi * u)² for |u| <= 1/2, to within 1.1e-6, of this function of u:
# scale * ((hswish(gain * u²) + first shift)² + second shift)² + offset
COSINE_GAIN = -0.6577992
COSINE_SHIFTS = (0.27293235, -0.038109966)
COSINE_SCALE = 755.4809
COSINE_OFFSET = 1.0655523e-6


def rewrite_slow_operations(model: ov.Model, for_gpu: bool) -> None:
    """Rewrite a model in place. A GPU keeps its transposed convolutions, since its DepthToSpace is for images."""
    for node in model.get_ordered_ops():
        if _is_squared_sine(node):
            node.output(0).replace(_squared_sine(node.input_value(0).get_node().input_value(0)).output(0))
        elif _is_upsampler(node) and not for_gpu:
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
    """Compute sin(x)² for the snake activation as a polynomial, which unlike a sine is vectorised.

    OpenVINO fuses steps into one float32 pass over memory only if no value is read twice, which rules out Horner's
    rule. So the polynomial is a chain of quadratics. The first is an hswish, y * (y + 3) / 6, which rounds less than a
    shifted square would.
    """
    phase = op.floor_mod(op.multiply(x, np.float32(1 / np.pi)), np.float32(1))
    y = op.power(op.add(phase, np.float32(-0.5)), np.float32(2))
    y = op.hswish(op.multiply(y, np.float32(COSINE_GAIN)))
    for shift in COSINE_SHIFTS:
        y = op.power(op.add(y, np.float32(shift)), np.float32(2))
    return op.add(op.multiply(y, np.float32(COSINE_SCALE)), np.float32(COSINE_OFFSET))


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
    samples = op.depth_to_space(steps, "blocks_first", stride)  # unlike transposes, this keeps the channels last
    last = kernel + added - cut - taps * stride or np.iinfo(np.int32).max
    return op.slice(samples, [first], [last], [1], [2])

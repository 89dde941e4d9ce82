"""This module lets a rewrite of convolutions work on [batch, steps, channels] without a transpose around each one.

OpenVINO removes such transposes only when shapes are fixed. So the operations between two rewritten convolutions are
moved to that layout too, wherever they do not depend on the order of the axes.
"""

from collections.abc import Callable, Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.engines.openvino.rewrites import find_constant

ELEMENTWISE = {"Add", "Subtract", "Multiply", "Divide", "Power", "Sqrt", "FloorMod", "HSwish", "PRelu"}
SWAPPED_AXES = np.array([0, 2, 1])
Rewrite = Callable[[ov.Node, ov.Output], ov.Node]  # it maps a node and its input to its output, with channels last


def rewrite_channels_last(model: ov.Model, is_chosen: Callable[[ov.Node], bool], rewrite: Rewrite) -> None:
    """Replace each chosen node, in place, with what `rewrite` builds for it."""
    moved = set[str]()  # the nodes whose output now has its channels last
    transposes = dict[tuple[str, int], ov.Output]()

    def in_layout(value: ov.Output, channels_last: bool) -> ov.Output:
        key = value.get_node().get_name(), value.get_index()
        if (key[0] in moved) == channels_last or _is_scalar(value):
            return value
        if key not in transposes:
            transposes[key] = op.transpose(value, SWAPPED_AXES).output(0)
        return transposes[key]

    def move(node: ov.Node, inputs: Sequence[ov.Output]) -> None:
        node.set_arguments(inputs)
        node.validate_and_infer_types()
        moved.add(node.get_name())

    for node in model.get_ordered_ops():
        inputs = node.input_values()
        if is_chosen(node):
            replacement = rewrite(node, in_layout(inputs[0], True))
            node.output(0).replace(replacement.output(0))
            moved.add(replacement.get_name())
        elif not any(value.get_node().get_name() in moved for value in inputs):
            continue
        elif _is_elementwise(node):
            move(node, [in_layout(value, True) for value in inputs])
        elif _is_mean_over_steps(node):
            move(node, [inputs[0], op.constant(np.array([1])).output(0)])
        else:
            node.set_arguments([in_layout(value, False) for value in inputs])
    model.validate_nodes_and_infer_types()


def _is_scalar(value: ov.Output) -> bool:
    shape = value.get_partial_shape()
    return shape.is_static and np.prod(shape.to_shape()) == 1


def _is_elementwise(node: ov.Node) -> bool:
    has_all_axes = all(len(value.get_partial_shape()) == 3 or _is_scalar(value) for value in node.input_values())
    return node.get_type_name() in ELEMENTWISE and has_all_axes


def _is_mean_over_steps(node: ov.Node) -> bool:
    if node.get_type_name() != "ReduceMean" or not node.get_attributes()["keep_dims"]:
        return False
    axes = find_constant(node.input_value(1))
    return axes is not None and axes.get_vector().tolist() in ([2], [-1])

"""This module reads an ONNX graph, cuts out the part that a spec names, and turns its random draws into inputs."""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.core.errors import DamagedFileError
from studio.engines.base import ConvolutionInput, GraphSpec, GraphTensor, OperationOutput


def read_graph(spec: GraphSpec) -> ov.Model:
    try:
        whole = ov.Core().read_model(spec.path)
    except RuntimeError as error:
        raise DamagedFileError.at(spec.path, "it is not an ONNX graph") from error
    try:
        model = _cut(whole, spec)
    except StopIteration:
        raise DamagedFileError.at(spec.path, "it is the graph of another network") from None
    _feed_noise_from_inputs(model)
    return model


def _cut(whole: ov.Model, spec: GraphSpec) -> ov.Model:
    nodes = whole.get_ordered_ops()
    outputs = [_find_tensor(nodes, tensor) for tensor in spec.outputs] or [whole.get_results()[0].input_value(0)]
    parameters = []
    for value in [_find_tensor(nodes, tensor) for tensor in spec.inputs]:
        parameters.append(op.parameter(value.get_partial_shape(), value.get_element_type()))
        for reader in value.get_target_inputs():
            reader.replace_source_output(parameters[-1].output(0))
    model = ov.Model(outputs, [*parameters, *whole.get_parameters()])
    read = {value.get_node().get_name() for node in model.get_ops() for value in node.input_values()}
    for parameter in whole.get_parameters():
        if parameter.get_name() not in read:
            model.remove_parameter(parameter)
    return model


def _find_tensor(nodes: Sequence[ov.Node], tensor: GraphTensor) -> ov.Output:
    match tensor:
        case OperationOutput():
            return next(node.output(0) for node in nodes if node.get_type_name() == tensor.type)
        case ConvolutionInput():
            convolutions = (node for node in nodes if node.get_type_name() == "Convolution")
            return next(node for node in convolutions if node.get_input_shape(1)[-1] == tensor.kernel).input_value(0)
    return next(value for node in nodes for value in node.outputs() if tensor in value.get_names())


def _feed_noise_from_inputs(model: ov.Model) -> None:
    """Replace each normal draw by a new input of noise, which wraps around.

    The importer builds a normal draw as the product of a root and a cosine of two uniform ones.
    """
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Cos" and (uniform := _find_uniform_draw(node)):
            pool = op.parameter([-1], np.float32)
            shape = uniform.input_value(0)
            positions = op.range(np.int64(0), op.reduce_prod(shape, np.int64(0)), np.int64(1), "i64")
            noise = op.gather(pool, op.floor_mod(positions, op.shape_of(pool)), np.int64(0))
            (product,) = node.output(0).get_target_inputs()
            product.get_node().output(0).replace(op.reshape(noise, shape, False).output(0))
            model.add_parameters([pool])


def _find_uniform_draw(cosine: ov.Node) -> ov.Node | None:
    factors = (value.get_node() for value in cosine.input_value(0).get_node().input_values())
    return next((node for node in factors if node.get_type_name() == "RandomUniform"), None)

"""These tests check the int8 weights against the matrices that they stand for."""

import numpy as np
import openvino as ov
import openvino.opset13 as op
import pytest
import torch

from studio.engines.openvino.int8_weights import compress_to_int8
from tests.support.checkpoint import noise

ROW_SIZES = torch.tensor([[1], [0], [1e-5], [300], [1], [1]])


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("use", ["rows", "columns", "embedding"])
@pytest.mark.parametrize("dtype", [ov.Type.f32, ov.Type.f16, ov.Type.bf16])
def test_each_output_channel_keeps_its_own_precision(dtype, use, symmetric):
    matrix = noise("w", (6, 64)) * ROW_SIZES
    matrix[4], matrix[5] = matrix[4].abs() + 1, -matrix[5].abs() - 1
    stored = op.constant(np.ascontiguousarray(matrix.T if use == "columns" else matrix), dtype)
    exact = stored.get_data(dtype=np.float32, copy=True)
    x = op.parameter([-1], np.int64) if use == "embedding" else op.parameter([-1, 64], np.float32)
    weights = op.convert(stored, "f32")
    y = op.gather(weights, x, np.int64(0)) if use == "embedding" else op.matmul(x, weights, False, use == "rows")
    compress_to_int8(model := ov.Model(y.outputs(), [x]), symmetric)

    settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    found = ov.compile_model(model, "CPU", settings)(np.arange(6) if use == "embedding" else np.eye(64))[0]
    found, exact = found if use == "embedding" else found.T, exact.T if use == "columns" else exact
    assert (abs(found - exact).max(1) <= abs(exact).max(1) / 127 * 0.6 + 2**-24).all()
    assert sum(node.get_byte_size() for node in model.get_ops() if node.get_type_name() == "Constant") < 7 * 64

"""These tests check that the OpenVINO rewrites of slow operations give the same results as torch."""

import platform

import openvino as ov
import pytest
import torch
from torch import nn

from studio.engines.base import Spec
from studio.engines.openvino.convert import convert_module
from studio.engines.openvino.placement import ConversionFormat, Placement
from tests.support.checkpoint import noise
from tests.support.helpers import error


class SquaredSine(nn.Module):
    def forward(self, x):
        return x.sin().pow(2)


def convert_and_compile(module, x, for_gpu=False):
    form = ConversionFormat(for_gpu=for_gpu)
    model = convert_module(Spec("net", lambda: module, lambda: (x[..., :3],), [(-1, 4, -1)], []), form)
    return model, ov.Core().compile_model(model, "CPU", Placement("CPU", "f32", form).settings())


def converted(module, x, for_gpu=False):
    model, compiled = convert_and_compile(module, x, for_gpu)
    return torch.from_numpy(compiled(x.numpy())[0]), {node.get_type_name() for node in model.get_ops()}


def test_a_squared_sine():
    x = torch.linspace(-20, 20, 4000).reshape(1, 4, -1)
    output, kinds = converted(SquaredSine(), x)
    assert "Sin" not in kinds
    assert (output - SquaredSine()(x)).abs().max() < 3e-6


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "added"), [(8, 4, 2, 0), (16, 10, 3, 0), (10, 5, 3, 1), (2, 2, 0, 0), (4, 2, 0, 1)]
)
def test_a_transposed_convolution(kernel, stride, padding, added):
    layer, x = nn.ConvTranspose1d(4, 3, kernel, stride, padding, added).requires_grad_(False), noise("x", (2, 4, 7))
    layer.load_state_dict({name: noise(name, value.shape) for name, value in layer.state_dict().items()})
    output, kinds = converted(layer, x)
    assert "ConvolutionBackpropData" not in kinds
    assert error(output, layer(x)) < 1e-6


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="other processors fuse other steps")
def test_a_squared_sine_is_one_pass_over_memory():
    _, compiled = convert_and_compile(SquaredSine(), torch.ones(1, 4, 8))
    kinds = [node.get_rt_info()["layerType"].astype(str) for node in compiled.get_runtime_model().get_ops()]
    assert len([kind for kind in kinds if kind not in ("Input", "Const", "Output")]) == 1


def test_a_gpu_keeps_its_transposed_convolution():
    _, kinds = converted(nn.ConvTranspose1d(4, 3, 4, 2).requires_grad_(False), torch.ones(1, 4, 7), for_gpu=True)
    assert "ConvolutionBackpropData" in kinds

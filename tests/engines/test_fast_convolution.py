"""These tests check that convolutions in the frequency domain give what torch's do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from studio.engines.base import Numerics, Spec
from studio.engines.openvino.fast_convolution import TILE_BY_KERNEL, fourier_matrices
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error

WIDTH = 96  # just wide enough to be rewritten


class Vocoder(nn.Module):
    """It has each kernel, odd and even dilations, uneven padding, and what vocoders put between convolutions."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv1d(WIDTH, WIDTH, 7, dilation=12, padding=36)
        self.second = nn.Conv1d(WIDTH, WIDTH, 11, dilation=5, padding=25)
        self.short = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.causal = nn.Conv1d(WIDTH, WIDTH + 8, 11)
        self.alpha = nn.Parameter(torch.ones(1, WIDTH, 1))
        self.load_state_dict({name: noise(name, value.shape) / 30 for name, value in self.state_dict().items()})
        self.requires_grad_(False)

    def forward(self, x):
        y = self.first(F.leaky_relu(x, 0.1))
        y = y - y.mean(2, keepdim=True) / 2
        y = x + self.second(y + (self.alpha * y).sin().pow(2))
        return self.causal(F.pad(y + self.short(y), (10, 0))), y.amax(1)


@pytest.mark.parametrize(("kernel", "tile"), TILE_BY_KERNEL.items())
def test_the_matrices_slide_a_kernel_along_a_tile(kernel, tile):
    for_signal, for_kernel, back = fourier_matrices(tile, kernel)
    x, w = noise("x", (tile,)).numpy(), noise("w", (kernel,)).numpy()
    np.testing.assert_allclose(back @ ((for_signal @ x) * (for_kernel @ w)), np.correlate(x, w), atol=1e-5)
    assert len(for_signal) / len(back) < kernel / 3  # multiplications for each output


@pytest.mark.parametrize(("engine", "precision", "most"), [("openvino", "fp32", 5e-6), ("openvino", "bf16", 1.5e-2)])
def test_any_length_and_batch_gives_torchs_result_cold_and_warm(tmp_path, engine, precision, most):
    spec = Spec("net", Vocoder, lambda: (torch.ones(2, WIDTH, 5),), [(-1, WIDTH, -1)], [], Numerics.HALF)
    spec = replace(spec, long_convolutions=True)
    cold, warm = (engine_for(engine, precision, tmp_path).stage(spec) for _ in range(2))
    (xml,) = tmp_path.rglob("model.xml")
    assert xml.read_text(encoding="utf-8").count('type="Convolution"') == 1
    for batch, length in [(1, 1), (1, 69), (2, 70), (1, 120), (3, 121), (1, 1000)]:
        x = noise("x", (batch, WIDTH, length))
        for ours, again, expected in zip(cold(x), warm(x), Vocoder()(x), strict=True):
            assert error(ours, expected) < most
            assert torch.equal(ours, again)

"""These tests compare the Numba kernels with plain arithmetic."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from studio.nn.numba_attention import STEP_BLOCK, append_and_attend
from studio.nn.numba_matmul import ROWS_PER_PASS, multiply, pack_matrix
from tests.support.checkpoint import noise
from tests.support.helpers import error


def product(x, matrix, dtype):
    return multiply(x, *pack_matrix(matrix, dtype), np.zeros(len(matrix), np.float32))


@pytest.mark.parametrize(("dtype", "bound"), [(np.int8, 1e-2), (np.int16, 5e-4)])
@pytest.mark.parametrize(("outputs", "inputs"), [(1, 1), (31, 7), (33, 64), (100, 301)])
def test_a_product_is_right_at_every_edge_of_a_tile(dtype, bound, outputs, inputs):
    matrix, bias = noise("matrix", (outputs, inputs)).numpy(), noise("bias", (outputs,)).numpy()
    packed = pack_matrix(matrix, dtype)
    for rows in [*range(1, 20), ROWS_PER_PASS, ROWS_PER_PASS + 1]:
        x = noise("x", (rows, inputs)).numpy()
        assert error(multiply(x, *packed, bias) - bias, x @ matrix.T) < bound


def test_a_row_does_not_depend_on_its_neighbours():
    matrix, x = noise("matrix", (40, 50)).numpy(), noise("x", (13, 50)).numpy()
    x *= 10.0 ** np.arange(-6, 7)[:, None]
    alone = np.concatenate([product(row[None], matrix, np.int8) for row in x])
    assert all(error(*pair) < 1e-6 for pair in zip(product(x, matrix, np.int8), alone, strict=True))


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize("inputs", [1, 2, 4, 12_288])
def test_the_largest_sums_do_not_overflow(dtype, inputs):
    matrix = np.repeat(np.float32([[3], [-3]]), inputs, 1)
    assert error(product(matrix, matrix, dtype), matrix @ matrix.T) < 5e-3


def test_zeros_give_zeros_and_a_nan_is_kept_in_its_row():
    matrix, x = noise("matrix", (5, 8)).numpy(), np.zeros((3, 8), np.float32)
    matrix[0], x[1, 3], x[2, 3] = 0, np.nan, np.inf
    found = product(x, matrix, np.int8)
    assert not found[0].any()
    assert not np.isfinite(found[1:]).any()


def test_an_input_of_the_wrong_width_is_refused():
    with pytest.raises(ValueError, match="as wide"):
        product(np.ones((1, 6), np.float32), np.ones((4, 8), np.float32), np.int8)


@pytest.mark.parametrize(("heads", "key_heads", "width"), [(1, 1, 6), (4, 2, 32)])
@pytest.mark.parametrize("sharpness", [1, 100])
def test_attention_is_torchs_across_the_blocks_of_a_cache(heads, key_heads, width, sharpness):
    steps = STEP_BLOCK + 6
    queries = sharpness * noise("queries", (2, steps, heads, width))
    keys, values = (noise(name, (2, steps, key_heads, width)).half().float() for name in ("keys", "values"))
    hidden = (noise("hidden", (2, steps, steps)) > 0.5) & ~torch.eye(steps, dtype=torch.bool)
    mask = torch.where(hidden | torch.ones(steps, steps, dtype=torch.bool).triu(1), -1e4, 0.0)
    by_head = (tensor.transpose(1, 2) for tensor in (queries, keys, values))
    expected = F.scaled_dot_product_attention(*by_head, mask[:, None], enable_gqa=True).transpose(1, 2)
    caches = np.zeros((2, 2, key_heads, width, 2 * STEP_BLOCK), np.uint16)
    for start, end in (0, STEP_BLOCK - 1), (STEP_BLOCK - 1, STEP_BLOCK), (STEP_BLOCK, steps):
        new = (tensor[:, start:end].numpy() for tensor in (queries, keys, values))
        found = append_and_attend(*new, *caches, mask[:, start:end, :end].contiguous().numpy())
        assert error(found, expected[:, start:end]) < 2e-5


@pytest.mark.slow
@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 CPU")
def test_the_narrower_tiles_of_avx2_are_right_too(tmp_path):
    script = (
        "import numpy as np; from studio.nn.numba_matmul import PANEL, multiply, pack_matrix\n"
        "x, matrix = np.split(np.random.default_rng(0).standard_normal((60, 45), np.float32), [11])\n"
        "for dtype in np.int8, np.int16:\n"
        "    found = multiply(x, *pack_matrix(matrix, dtype), np.zeros(49, np.float32))\n"
        "    assert PANEL == 16 and np.linalg.norm(found - x @ matrix.T) < 1e-2 * np.linalg.norm(found)\n"
    )
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | older | {"NUMBA_CACHE_DIR": tmp_path}, check=True)

"""Between torch's tensors and MLX's arrays, and from a torch module to its twin's weights."""

import re

import mlx.core as mx
import numpy as np
import torch
from torch import Tensor, nn

GROUPS = (64, 32)  # inputs that share a scale; the first that divides the width is used
IN_A_STACK = re.compile(r"\.\d+\.")  # the matrices at a network's two ends are small, and the most sensitive


def to_mlx(tensor: Tensor) -> mx.array:
    """A copy. Floats of any width become float32, since NumPy has no bf16."""
    tensor = tensor.detach().cpu()
    return mx.array((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def to_torch(*arrays: mx.array) -> tuple[Tensor, ...]:
    """Computes them together, and gives float32 on the CPU."""
    mx.eval(floats := [mx.contiguous(array.astype(mx.float32)) for array in arrays])
    return tuple(torch.from_numpy(np.array(array)) for array in floats)


def converted(module: nn.Module, dtype: mx.Dtype, bits: int | None) -> dict[str, mx.array]:
    """A tensor at a time, so that no more than one is ever held in float32."""
    linears = {path for path, layer in module.named_modules() if isinstance(layer, nn.Linear)}
    tensors: dict[str, mx.array] = {}
    for name, tensor in module.state_dict().items():
        path, array = name.rpartition(".")[0], to_mlx(tensor)
        group = next((size for size in GROUPS if array.ndim == 2 and array.shape[1] % size == 0), None)
        if path not in linears:
            parts = {name: array}
        elif bits and group and IN_A_STACK.search(path):
            packed, scales, offsets = mx.quantize(array, group, bits)
            parts = {name: packed, f"{path}.scales": scales.astype(dtype), f"{path}.offsets": offsets.astype(dtype)}
        else:
            parts = {name: array.astype(dtype)}
        mx.eval(parts)
        tensors |= parts
    return tensors

"""This module converts between torch tensors and MLX arrays, and prepares a torch module's weights for its MLX port."""

import re

import mlx.core as mx
import numpy as np
import torch
from torch import Tensor, nn

GROUP_SIZES = (64, 32)  # quantisation group sizes; the first that divides the width is used
# Only numbered layers are quantised. The matrices at a network's two ends are small, and the most sensitive.
NUMBERED_LAYER = re.compile(r"\.\d+\.")


def to_mlx(tensor: Tensor) -> mx.array:
    """Copy a tensor to MLX. Floats of any width become float32, since NumPy has no bf16."""
    tensor = tensor.detach().cpu()
    return mx.array((tensor.float() if tensor.is_floating_point() else tensor).numpy())


def to_torch(*arrays: mx.array) -> tuple[Tensor, ...]:
    """Evaluate the arrays together, and return them as float32 tensors on the CPU."""
    floats = [mx.contiguous(array.astype(mx.float32)) for array in arrays]
    mx.eval(floats)
    return tuple(torch.from_numpy(np.array(array)) for array in floats)


def convert_weights(module: nn.Module, dtype: mx.Dtype, bits: int | None) -> dict[str, mx.array]:
    """Return a module's weights as MLX arrays, with its matrices cast to `dtype` or quantised to `bits`.

    Tensors are converted one at a time, so that only one is ever held in float32.
    """
    linears = {path for path, layer in module.named_modules() if isinstance(layer, nn.Linear)}
    tensors: dict[str, mx.array] = {}
    for name, tensor in module.state_dict().items():
        path = name.rpartition(".")[0]
        array = to_mlx(tensor)
        group = next((size for size in GROUP_SIZES if array.ndim == 2 and array.shape[1] % size == 0), None)
        if path not in linears:
            parts = {name: array}
        elif bits and group and NUMBERED_LAYER.search(path):
            packed, scales, offsets = mx.quantize(array, group, bits)
            parts = {name: packed, f"{path}.scales": scales.astype(dtype), f"{path}.offsets": offsets.astype(dtype)}
        else:
            parts = {name: array.astype(dtype)}
        mx.eval(parts)
        tensors |= parts
    return tensors

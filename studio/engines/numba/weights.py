"""This module writes a module's weights in the layout of the Numba kernels, and maps them back with no copy."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from studio.nn.numba_layers import Weights
from studio.nn.numba_matmul import pack_matrix

DATA_FILE = "weights.bin"
INDEX_FILE = "weights.json"
ALIGNMENT = 64  # a cache line


def write_weights(module: nn.Module, dtype: type[np.signedinteger], folder: Path) -> None:
    """Write the matrices as `dtype`, one at a time, so that only one is ever held in float32."""
    index = {}
    with (folder / DATA_FILE).open("wb") as file:
        for tensor_name, tensor in module.state_dict().items():
            for name, array in _pack(tensor_name, tensor, dtype):
                file.write(bytes(-file.tell() % ALIGNMENT))
                index[name] = file.tell(), array.dtype.name, array.shape
                file.write(array.data)
    (folder / INDEX_FILE).write_text(json.dumps(index), encoding="utf-8")


def map_weights(folder: Path) -> Weights:
    data = np.memmap(folder / DATA_FILE, mode="r")
    index = json.loads((folder / INDEX_FILE).read_bytes())
    return Weights({name: np.ndarray(shape, dtype, data, start) for name, (start, dtype, shape) in index.items()})


def _pack(name: str, tensor: Tensor, dtype: type[np.signedinteger]) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a vector as it is, a matrix as panels and scales, and a stack of matrices as numbered ones."""
    if tensor.ndim > 2:
        for number, matrix in enumerate(tensor):
            yield from _pack(f"{name}.{number}", matrix, dtype)
    elif tensor.ndim == 2:
        panels, scales = pack_matrix(tensor.float().numpy(), dtype)
        layer = name.removesuffix(".weight")
        yield from ((f"{layer}.panels", panels), (f"{layer}.scales", scales))
    else:
        yield name, tensor.float().contiguous().numpy()

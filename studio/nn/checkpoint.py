"""This module loads published safetensors files into modules without copying the weights.

Each file is memory-mapped once, read-only. The usual loaders map copy-on-write at every call, and Windows charges each
such mapping in full against its memory. Torch has no read-only tensors, so writing to one of these in place crashes the
process: clone it first.
"""

import json
import math
import mmap
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from studio.nn.model_files import translate_read_errors

HEADER_START = 8  # a safetensors file begins with its header's length
MAX_HEADER_BYTES = 100_000_000  # the format's own limit
DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}
M = TypeVar("M", bound=nn.Module)
_mappings = WeakValueDictionary[tuple[Path, int, int, int], mmap.mmap]()


def map_file(path: Path) -> mmap.mmap:
    """Return the file's shared mapping, which lives as long as a tensor uses it. A changed file gets a new one."""
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        key = (path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns)
        if (mapping := _mappings.get(key)) is None:
            mapping = _mappings[key] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return mapping


def view_tensor(buffer: mmap.mmap | bytes, dtype: torch.dtype, start: int, count: int) -> Tensor:
    """Return a tensor of `count` values from byte `start` on, without copying them."""
    if not count:
        return torch.empty(0, dtype=dtype)
    # Torch warns that the buffer is not writable.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.frombuffer(buffer, dtype=dtype, offset=start, count=count)


def map_safetensors(path: Path) -> dict[str, Tensor]:
    """Return every tensor in a safetensors file. No value is read from disk until it is used."""
    mapping = map_file(path)
    data_start = HEADER_START + int.from_bytes(mapping[:HEADER_START], "little")
    if data_start > min(len(mapping), MAX_HEADER_BYTES):
        raise ValueError("it has no safetensors header")
    try:
        header = json.loads(mapping[HEADER_START:data_start])
        return {name: _view(mapping, data_start, entry) for name, entry in header.items() if name != "__metadata__"}
    except (AttributeError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError("its header does not describe tensors") from error


def _view(mapping: mmap.mmap, data_start: int, entry: dict) -> Tensor:
    dtype = DTYPES[entry["dtype"]]
    count = math.prod(entry["shape"])
    start, end = entry["data_offsets"]
    if data_start + end > len(mapping):
        raise ValueError("it is cut short")
    if not 0 <= start <= end or end - start != count * dtype.itemsize:
        raise ValueError("its header gives a tensor the wrong size")
    return view_tensor(mapping, dtype, data_start + start, count).view(entry["shape"])


class _SkipInitialisation(TorchFunctionMode):
    """This mode leaves new parameters unfilled. On the meta device, a random fill imports torch's whole compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", "") == nn.init.__name__:
            return kwargs["tensor"]
        return func(*args, **kwargs or {})


def build_empty(build: Callable[[], M]) -> M:
    """Build a module whose parameters have shapes but no values, ready to be given a checkpoint's."""
    with torch.device("meta"), _SkipInitialisation():
        return build()


def load_module(build: Callable[[], M], path: Path, prefix: str = "") -> M:
    """Build a module whose parameters all come from the mapped file. Tensors that it does not name are never read."""
    module = build_empty(build)
    with translate_read_errors(path):
        tensors = map_safetensors(path)
        state = {name: _fit_tensor(tensors, prefix + name, slot) for name, slot in module.state_dict().items()}
    module.load_state_dict(state, assign=True)
    return module.eval().requires_grad_(False)


def read_tensor(path: Path, name: str, rows: list[int] | slice = slice(None)) -> Tensor:
    """Return one tensor, or a few rows of a large one, as float32."""
    with translate_read_errors(path):
        return find_tensor(map_safetensors(path), name)[rows].float()


def find_tensor(tensors: dict[str, Tensor], name: str) -> Tensor:
    if name not in tensors:
        raise ValueError(f"it lacks the tensor {name}")
    return tensors[name]


def _fit_tensor(tensors: dict[str, Tensor], name: str, slot: Tensor) -> Tensor:
    """Return the tensor that belongs in a module's `slot`, folding weight norm and checking its shape."""
    if name not in tensors and f"{name}_v" in tensors:  # weight norm
        direction = tensors[f"{name}_v"].float()
        length = find_tensor(tensors, f"{name}_g").float()
        tensor = direction * length / direction.flatten(1).norm(dim=1).view_as(length)
    else:
        tensor = find_tensor(tensors, name)
    if tensor.ndim > slot.ndim == 2:  # a convolution that we run as a matrix
        tensor = tensor.flatten(1)
    if tensor.shape != slot.shape:
        raise ValueError(f"{name} has shape {list(tensor.shape)}, where its config implies {list(slot.shape)}")
    return tensor

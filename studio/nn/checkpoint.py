"""Filling modules from published safetensors files, without copying the weights."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from studio.nn.mapping import map_safetensors
from studio.nn.model_files import reading

M = TypeVar("M", bound=nn.Module)


def load_module(build: Callable[[], M], path: Path, prefix: str = "") -> M:
    """Build a module whose parameters all come from the mapped file. Tensors that it does not name are never read."""
    with torch.device("meta"):
        module = build()
    with reading(path):
        tensors = map_safetensors(path)
        state = {name: _fit_tensor(tensors, prefix + name, slot) for name, slot in module.state_dict().items()}
    module.load_state_dict(state, assign=True)
    return module.eval().requires_grad_(False)


def read_tensor(path: Path, name: str, rows: list[int] | slice = slice(None)) -> Tensor:
    """One tensor, or a few rows of a large one, as float32."""
    with reading(path):
        return find_tensor(map_safetensors(path), name)[rows].float()


def find_tensor(tensors: dict[str, Tensor], name: str) -> Tensor:
    if name not in tensors:
        raise ValueError(f"it lacks the tensor {name}")
    return tensors[name]


def _fit_tensor(tensors: dict[str, Tensor], name: str, slot: Tensor) -> Tensor:
    if name not in tensors and f"{name}_v" in tensors:  # weight norm, folded once
        direction, length = tensors[f"{name}_v"].float(), find_tensor(tensors, f"{name}_g").float()
        tensor = direction * length / direction.flatten(1).norm(dim=1).view_as(length)
    else:
        tensor = find_tensor(tensors, name)
    if tensor.ndim > slot.ndim == 2:  # a convolution that we run as a matrix
        tensor = tensor.flatten(1)
    if tensor.shape != slot.shape:
        raise ValueError(f"{name} has shape {list(tensor.shape)}, where its config implies {list(slot.shape)}")
    return tensor

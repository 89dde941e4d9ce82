"""Loads networks from torch checkpoints. Loading is strict, and runs no code, since people trade these files."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TypeVar
from zipfile import ZIP_STORED

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.pickles import LOCAL_HEADER, StorageStub, TensorStub, open_checkpoint
from studio.nn.checkpoint import build_empty, find_tensor, map_file, view_tensor

Tensors = dict[str, Tensor]


class CheckpointNetwork(nn.Module):
    """A module that takes some of a checkpoint's tensors, chosen and renamed by regular expressions.

    `owns` matches the names of its tensors, `unused` those among them to drop, and `renames` maps them to its own keys.
    """

    owns = ""
    unused = "$^"
    renames: Sequence[tuple[str, str]] = ()

    def own_tensors(self, tensors: Tensors) -> Tensors:
        own = {name: tensor for name, tensor in tensors.items() if re.match(self.owns, name)}
        own = {name: tensor for name, tensor in own.items() if not re.search(self.unused, name)}
        for pattern, replacement in self.renames:
            own = {re.sub(pattern, replacement, name): tensor for name, tensor in own.items()}
        return _fold_weight_norm(own)


N = TypeVar("N", bound=CheckpointNetwork)


def load_network(build: Callable[[], N], file: WeightsFile) -> N:
    """Build the network and load its weights.

    Matrices stay as the file has them, for the engine to cast or compress, and the rest becomes float32.
    """
    with file.reading():
        network = build_empty(build)
        for layer in filter(parametrize.is_parametrized, list(network.modules())):
            parametrize.remove_parametrizations(layer, "weight")
        tensors = network.own_tensors(read_tensors(file.path))
        slots = network.state_dict()
        if extra := tensors.keys() - slots.keys():
            raise ValueError(f"its tensor {min(extra)} belongs to no layer")
        state = {name: _match_parameter(tensors, name, slot) for name, slot in slots.items()}
    network.load_state_dict(state, assign=True)
    return network.eval().requires_grad_(False)


def read_tensors(path: Path) -> Tensors:
    """Return the checkpoint's tensors, which stay in the mapped file unless its archive is compressed."""
    with open_checkpoint(path) as (contents, archive):
        mapping = map_file(path)

        @cache
        def values(storage: StorageStub) -> Tensor:
            entry = storage.entry
            dtype = getattr(torch, storage.dtype)
            count = entry.file_size // dtype.itemsize
            if entry.compress_type != ZIP_STORED:
                return view_tensor(archive.read(entry), dtype, 0, count)
            header_bytes = LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack_from(mapping, entry.header_offset))
            return view_tensor(mapping, dtype, entry.header_offset + header_bytes, count)

        stubs: dict[str, TensorStub] = contents.get("weight", contents)
        return {name: values(s.storage).as_strided(s.shape, s.strides, s.offset) for name, s in stubs.items()}


def _fold_weight_norm(tensors: Tensors) -> Tensors:
    for name in [name.removesuffix("_v") for name in tensors if name.endswith(".weight_v")]:
        direction = tensors[f"{name}_v"].float()
        length = find_tensor(tensors, f"{name}_g").float()
        across = [axis for axis, size in enumerate(length.shape) if size == 1]
        norm = torch.linalg.vector_norm(direction, dim=across, keepdim=True)
        if length.shape != norm.shape:
            raise ValueError(f"{name}_g does not fit {name}_v")
        tensors[name] = direction * (length / norm)
        del tensors[f"{name}_v"], tensors[f"{name}_g"]
    return tensors


def _match_parameter(tensors: Tensors, name: str, slot: Tensor) -> Tensor:
    tensor = find_tensor(tensors, name)
    if tensor.ndim > slot.ndim == 2:  # a convolution that we run as a matrix
        tensor = tensor.flatten(1)
    if tensor.shape != slot.shape:
        raise ValueError(f"{name} has shape {list(tensor.shape)}, where its config implies {list(slot.shape)}")
    return tensor if tensor.ndim == 2 else tensor.float()

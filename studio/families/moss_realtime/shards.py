"""Loads the codec's weights, which lie in several files, under any of the names that copies of it use."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from torch import Tensor, nn

from studio.nn.checkpoint import build_empty, map_safetensors
from studio.nn.model_files import read_config, translate_read_errors

M = TypeVar("M", bound=nn.Module)
SPELLINGS = {
    r"self_attn\.(in|out)_proj[._]weight": r"self_attn.\1_projs.0.weight",
    r"\.ffn\.0\.": ".linear1.",
    r"\.ffn\.2\.": ".linear2.",
    r"parametrizations\.weight\.original0": "weight_g",
    r"parametrizations\.weight\.original1": "weight_v",
}


def canonical_name(name: str) -> str:
    for pattern, replacement in SPELLINGS.items():
        name = re.sub(pattern, replacement, name)
    return name


class ShardedCheckpoint:
    """A safetensors checkpoint in several files, from which modules are loaded by key prefix."""

    def __init__(self, folder: Path) -> None:
        self._index = folder / "model.safetensors.index.json"
        self.files = [folder / name for name in sorted(set(read_config(self._index)["weight_map"].values()))]

    def module(self, build: Callable[[], M], prefix: str) -> M:
        """Build a module whose parameters stay in the mapped files."""
        module = build_empty(build)
        tensors = self._read_tensors(prefix)
        with translate_read_errors(self._index):
            state = {name: _match_parameter(tensors, prefix + name, slot) for name, slot in module.state_dict().items()}
        module.load_state_dict(state, assign=True)
        return module.eval().requires_grad_(False)

    def _read_tensors(self, prefix: str) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for path in self.files:
            with translate_read_errors(path):
                shard = map_safetensors(path)
            tensors |= {canonical_name(name): tensor for name, tensor in shard.items() if name.startswith(prefix)}
        return tensors


def _match_parameter(tensors: dict[str, Tensor], name: str, slot: Tensor) -> Tensor:
    if f"{name}_v" in tensors:  # a weight-normed 1x1 convolution, which we run as a matrix
        direction, length = (tensors[f"{name}_{part}"].float().flatten(1) for part in "vg")
        tensors[name] = direction * length / direction.norm(dim=1, keepdim=True)
    if name not in tensors or tensors[name].shape != slot.shape:
        raise ValueError(f"its files have no {name} of shape {list(slot.shape)}")
    return tensors[name]

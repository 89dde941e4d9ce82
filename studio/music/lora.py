"""Reads a LoRA file's tensors for an engine."""

import math
from pathlib import Path

from studio.core.errors import InputError
from studio.engines.base import Lora
from studio.music.lora_layout import LoraTarget, read_layout
from studio.nn.checkpoint import map_safetensors


def read_lora(file: Path, weight: float, target: LoraTarget) -> Lora:
    """Return each adapted layer's down and up matrices and its scale. A file with NaN in it is refused."""
    layout = read_layout(file, target)
    tensors = map_safetensors(file)
    lora = {}
    for path, factors in layout.layers.items():
        scale = float(tensors[factors.alpha]) / factors.rank if factors.alpha else factors.scale
        if not math.isfinite(scale * sum(tensors[key].float().sum().item() for key in (factors.down, factors.up))):
            raise InputError(f"{file} holds invalid numbers (NaN), as after a failed training; choose another LoRA.")
        lora[path] = (tensors[factors.down], tensors[factors.up], weight * scale)
    return lora

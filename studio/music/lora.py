"""Reads a LoRA file's tensors for an engine."""

from pathlib import Path

from studio.engines.base import Lora
from studio.music.lora_layout import LoraTarget, read_layout
from studio.music.lora_values import require_finite_lora
from studio.nn.checkpoint import map_safetensors


def read_lora(file: Path, weight: float, target: LoraTarget) -> Lora:
    """Return each adapted layer's down and up matrices and its scale. A file with NaN in it is refused."""
    layout = read_layout(file, target)
    require_finite_lora(file)
    tensors = map_safetensors(file)
    lora = {}
    for path, factors in layout.layers.items():
        scale = float(tensors[factors.alpha]) / factors.rank if factors.alpha else factors.scale
        lora[path] = (tensors[factors.down], tensors[factors.up], weight * scale)
    return lora

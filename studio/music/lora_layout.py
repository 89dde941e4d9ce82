"""Works out which layers a LoRA file changes, and by what factor. It reads only the header, and needs no torch."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from studio.core.errors import ForeignLoraError, InputError
from studio.core.formatting import shorten

PREFIX = re.compile(
    r"(?:(?:base_model|model|_orig_mod|diffusion_model|transformer)\.|(?:lora_unet|lycoris|lora_transformer(?!_blocks)|lora)_)*"
)
KEY = re.compile(r"(?P<layer>.+?)\.(?:lora[._](?P<role>A|B|down|up)(?:\.\w+)?\.weight|(?P<alpha>alpha))")
ROLES = {"A": "down", "B": "up"}
# These adapters are not a product of two matrices, so no engine applies them.
OTHER_KINDS = {".lokr_": "LoKr", ".hada_": "LoHa"}
DORA_KEY = re.compile(r"\.(?:dora_scale|lora_magnitude_vector)")


@dataclass(frozen=True)
class LoraTarget:
    """What a model lets a LoRA change, and how to tell its layers from another model's.

    The patterns match the start of a layer's name, which has no trainer's prefix and has underscores for dots.
    """

    name: str  # of the model, for messages
    shapes: Mapping[str, tuple[int, int]]  # the outputs and inputs of each layer that may change, by module path
    own_layers: str  # any layer of this model, even one that cannot be changed
    other_versions: Mapping[str, str]  # the layers of related models, by the model's name
    unused_layers: str = ""  # layers that never affect a song
    parent: str = ""  # the module that holds the layers, which only some trainers put before their paths


@dataclass(frozen=True)
class LoraLayer:
    """Where one layer's LoRA matrices are in the file, with their rank and scale."""

    down: str  # the tensors' keys
    up: str
    alpha: str | None
    rank: int
    scale: float  # from the trainer's settings; a tensor's own alpha takes its place


@dataclass(frozen=True)
class LoraLayout:
    """The layers that a LoRA file changes, by module path, and warnings about parts that cannot be applied."""

    layers: dict[str, LoraLayer]
    warnings: list[str]


def read_layout(file: Path, target: LoraTarget) -> LoraLayout:
    """Match a LoRA file's tensors to the model's layers, or refuse a file that was made for another model."""
    try:
        with safe_open(file, "numpy") as lora:
            shapes = {key: lora.get_slice(key).get_shape() for key in lora.keys()}  # noqa: SIM118
            settings = _read_trainer_settings(file, lora.metadata() or {})
        return _match_layers(file, shapes, settings, target)
    except (SafetensorError, OSError, ValueError, TypeError, AttributeError):
        raise InputError(f"Cannot read {file} as a LoRA; choose a whole .safetensors file for {target.name}.") from None


def _match_layers(file: Path, shapes: dict[str, list[int]], settings: dict[str, Any], target: LoraTarget) -> LoraLayout:
    for marker, kind in OTHER_KINDS.items():
        if any(marker in key for key in shapes):
            raise InputError(f"{file} is a {kind} adapter, which the studio cannot apply; choose a plain LoRA.")
    paths = {path.replace(".", "_"): path for path in target.shapes}  # kohya's keys have no dots
    layers = {}
    skipped = []
    for full_name, keys in _group_by_layer(key for key in shapes if not DORA_KEY.search(key)).items():
        name = full_name.removeprefix(f"{target.parent}_")
        if target.unused_layers and re.match(target.unused_layers, name):
            continue
        _require_own_layer(file, name, target)
        path = paths.get(name)
        if not path or not {"down", "up"} <= set(keys):
            skipped.append(name)
            continue
        outputs, inputs = target.shapes[path]
        rank = math.prod(shapes[keys["down"]]) // inputs
        if not rank or (shapes[keys["down"]], shapes[keys["up"]]) != ([rank, inputs], [outputs, rank]):
            raise InputError(f"{file} was made for a model of another size; choose a LoRA for this {target.name}.")
        if "alpha" in keys and math.prod(shapes[keys["alpha"]]) != 1:
            raise ValueError("an alpha is one number")
        if not math.isfinite(scale := _layer_scale(settings, path, rank)):
            raise ValueError("an alpha is finite")
        layers[path] = LoraLayer(keys["down"], keys["up"], keys.get("alpha"), rank, scale)
    if not layers:
        raise InputError(f"{file} matches no layer of {target.name}; choose another LoRA.")
    warnings = [f"Parts of {file.name} cannot be applied, such as {shorten(name, 60)}." for name in skipped[:1]]
    if any(map(DORA_KEY.search, shapes)):
        warnings.append(f"{file.name} is a DoRA, whose magnitudes are not applied, so it may not sound as intended.")
    return LoraLayout(layers, warnings)


def _require_own_layer(file: Path, name: str, target: LoraTarget) -> None:
    advice = f"choose one for {target.name}"
    for version, pattern in target.other_versions.items():
        if re.match(pattern, name):
            raise ForeignLoraError(f"{file} is a LoRA for {version} or another model; {advice}.")
    if not re.match(target.own_layers, name):
        raise ForeignLoraError(f"{file} is for another model (it changes {shorten(name, 50)}); {advice}.")


def _group_by_layer(keys: Iterable[str]) -> dict[str, dict[str, str]]:
    layers: dict[str, dict[str, str]] = {}
    for key in keys:
        bare = PREFIX.sub("", key, count=1)
        found = KEY.fullmatch(bare)
        name, role = (found["layer"], found["role"] or found["alpha"]) if found else (bare, "other")
        layers.setdefault(name.replace(".", "_"), {})[ROLES.get(role, role)] = key
    return layers


def _read_trainer_settings(file: Path, metadata: Mapping[str, str]) -> dict[str, Any]:
    """Read the settings that diffusers keeps in the file, or PEFT beside it. The makers' own LoRA has none."""
    beside = file.with_name("adapter_config.json")
    text = metadata.get("lora_adapter_metadata") or (
        file.stem == "adapter_model" and beside.is_file() and beside.read_bytes()
    )
    try:
        return {key.removeprefix("transformer."): value for key, value in json.loads(text or "{}").items()}
    except (ValueError, AttributeError):
        if isinstance(text, bytes):
            raise InputError(f"{beside}, which holds the LoRA's scale, is damaged; get it again.") from None
        raise


def _layer_scale(settings: Mapping[str, Any], path: str, rank: int) -> float:
    special = (alpha for end, alpha in (settings.get("alpha_pattern") or {}).items() if f".{path}".endswith(f".{end}"))
    if (alpha := next(special, settings.get("lora_alpha"))) is None:
        return 1.0
    return float(alpha) / (math.sqrt(rank) if settings.get("use_rslora") else rank)

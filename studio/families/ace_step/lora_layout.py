"""Works out which layers a LoRA file changes, and by what factor. It reads only the header, and needs no torch."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from studio.core.errors import InputError
from studio.core.formatting import shorten

PUBLISHED_CONFIG = {"num_layers": 24, "inner_dim": 2560, "lyric_hidden_size": 1024}
LYRIC_LAYERS = 6
PREFIX = re.compile(
    r"(?:(?:base_model|model|_orig_mod|diffusion_model|transformer)\.|(?:lora_unet|lycoris|lora_transformer(?!_blocks)|lora)_)*"
)
KEY = re.compile(r"(?P<layer>.+?)\.(?:lora[._](?P<role>A|B|down|up)(?:\.\w+)?\.weight|(?P<alpha>alpha))")
ROLES = {"A": "down", "B": "up"}
# Layers that a trainer may touch but that never affect a song: the speaker's input is zero, and the rest never run.
UNUSED_LAYERS = re.compile(r"speaker_embedder|projectors_|.*_(?:add_[qkv]_proj|to_add_out)$")
VERSION_1_5 = re.compile(r"layers_\d+_(?:self|cross)_attn_[qkvo]_proj")
KNOWN_MODULES = (
    "text_encoder",
    "te_",
    "transformer_blocks_",
    "lyric_",
    "genre_embedder",
    "t_block",
    "timestep_embedder",
    "proj_in",
    "final_layer",
)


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


def adaptable_widths(config: Mapping[str, Any] = PUBLISHED_CONFIG) -> dict[str, int]:
    """Return the width of every layer that a LoRA may change. All of them are square."""
    projections = [
        f"{attention}.to_{name}" for attention in ("attn", "cross_attn") for name in ("q", "k", "v", "out.0")
    ]
    blocks = [f"transformer_blocks.{n}.{name}" for n in range(config["num_layers"]) for name in projections]
    lyrics = [f"lyric_encoder.encoders.{n}.self_attn.linear_{name}" for n in range(LYRIC_LAYERS) for name in "qkv"]
    return dict.fromkeys(blocks, config["inner_dim"]) | dict.fromkeys(lyrics, config["lyric_hidden_size"])


def read_layout(file: Path, widths: Mapping[str, int]) -> LoraLayout:
    """Match a LoRA file's tensors to the model's layers, or refuse a file that was made for another model."""
    try:
        with safe_open(file, "numpy") as lora:
            shapes = {key: lora.get_slice(key).get_shape() for key in lora.keys()}  # noqa: SIM118
            settings = _read_trainer_settings(file, lora.metadata() or {})
        return _match_layers(file, shapes, settings, widths)
    except (SafetensorError, OSError, ValueError, TypeError, AttributeError):
        raise InputError(f"Cannot read {file} as a LoRA; choose a whole .safetensors file for ACE-Step v1.") from None


def _match_layers(
    file: Path, shapes: dict[str, list[int]], settings: dict[str, Any], widths: Mapping[str, int]
) -> LoraLayout:
    paths = {path.replace(".", "_"): path for path in widths}  # kohya's keys have no dots, so compare without them
    layers = {}
    skipped = []
    for name, keys in _group_by_layer(shapes).items():
        if UNUSED_LAYERS.match(name):
            continue
        if VERSION_1_5.search(name):
            raise InputError(f"{file} is a LoRA for ACE-Step 1.5 or another model; choose one for ACE-Step v1.")
        if not name.startswith(KNOWN_MODULES):
            raise InputError(
                f"{file} is for another model (it changes {shorten(name, 50)}); choose one for ACE-Step v1."
            )
        path = paths.get(name)
        if not path or not {"down", "up"} <= set(keys):
            skipped.append(name)
            continue
        rank = math.prod(shapes[keys["down"]]) // widths[path]
        if not rank or (shapes[keys["down"]], shapes[keys["up"]]) != ([rank, widths[path]], [widths[path], rank]):
            raise InputError(f"{file} was made for a model of another size; choose a LoRA for this ACE-Step.")
        if "alpha" in keys and math.prod(shapes[keys["alpha"]]) != 1:
            raise ValueError("an alpha is one number")
        layers[path] = LoraLayer(keys["down"], keys["up"], keys.get("alpha"), rank, _layer_scale(settings, path, rank))
    if not layers:
        raise InputError(f"{file} matches no layer of ACE-Step v1; choose another LoRA.")
    warnings = [f"Parts of {file.name} cannot be applied, such as {shorten(name, 60)}." for name in skipped[:1]]
    return LoraLayout(layers, warnings)


def _group_by_layer(keys: Mapping[str, object]) -> dict[str, dict[str, str]]:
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
    return {key.removeprefix("transformer."): value for key, value in json.loads(text or "{}").items()}


def _layer_scale(settings: Mapping[str, Any], path: str, rank: int) -> float:
    special = (alpha for end, alpha in (settings.get("alpha_pattern") or {}).items() if f".{path}".endswith(f".{end}"))
    if (alpha := next(special, settings.get("lora_alpha"))) is None:
        return 1.0
    return float(alpha) / (math.sqrt(rank) if settings.get("use_rslora") else rank)

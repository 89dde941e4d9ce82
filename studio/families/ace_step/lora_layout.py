"""This module says which of ACE-Step's layers a LoRA may change. It needs no torch."""

from collections.abc import Mapping
from typing import Any

from studio.music.lora_layout import LoraTarget

PUBLISHED_CONFIG = {"num_layers": 24, "inner_dim": 2560, "lyric_hidden_size": 1024}
LYRIC_LAYERS = 6
OWN_LAYERS = r"text_encoder|te_|transformer_blocks_|lyric_|genre_embedder|t_block|timestep_embedder|proj_in|final_layer"
# Layers that a trainer may touch but that never affect a song: the speaker's input is zero, and the rest never run.
UNUSED_LAYERS = r"speaker_embedder|projectors_|.*_(?:add_[qkv]_proj|to_add_out)$"
VERSION_1_5_LAYERS = r".*layers_\d+_(?:self|cross)_attn_[qkvo]_proj|(?:decoder_)?layers_\d+_mlp_"


def lora_target(config: Mapping[str, Any] = PUBLISHED_CONFIG) -> LoraTarget:
    """Describe the layers that a LoRA may change, all of which are square."""
    projections = [
        f"{attention}.to_{name}" for attention in ("attn", "cross_attn") for name in ("q", "k", "v", "out.0")
    ]
    blocks = [f"transformer_blocks.{n}.{name}" for n in range(config["num_layers"]) for name in projections]
    lyrics = [f"lyric_encoder.encoders.{n}.self_attn.linear_{name}" for n in range(LYRIC_LAYERS) for name in "qkv"]
    widths = dict.fromkeys(blocks, config["inner_dim"]) | dict.fromkeys(lyrics, config["lyric_hidden_size"])
    shapes = {path: (width, width) for path, width in widths.items()}
    return LoraTarget("ACE-Step v1", shapes, OWN_LAYERS, {"ACE-Step 1.5": VERSION_1_5_LAYERS}, UNUSED_LAYERS)

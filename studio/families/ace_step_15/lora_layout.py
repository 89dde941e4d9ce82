"""This module says which of ACE-Step 1.5's layers a LoRA may change. It needs no torch."""

from collections.abc import Mapping
from typing import Any

from studio.music.lora_layout import LoraTarget

TRANSFORMER_FOLDER = "acestep-v15-turbo"
# A LoRA is checked against these sizes until the model has been downloaded.
PUBLISHED_CONFIG = {
    "num_hidden_layers": 24,
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
OWN_LAYERS = (
    r"layers_\d+_|time_embed|condition_embedder|proj_(?:in|out)_1|(?:de)?tokenizer_"
    r"|encoder_(?:lyric_encoder|timbre_encoder|text_projector)"
)
VERSION_1_LAYERS = r"transformer_blocks_\d+_(?:cross_)?attn_|lyric_encoder_encoders_|genre_embedder|speaker_embedder"


def lora_target(config: Mapping[str, Any] = PUBLISHED_CONFIG) -> LoraTarget:
    """Describe the layers that a LoRA may change, which are the projections of the DiT's two kinds of attention."""
    width = config["hidden_size"]
    queries = config["num_attention_heads"] * config["head_dim"]
    keys = config["num_key_value_heads"] * config["head_dim"]
    projections = {"q": (queries, width), "k": (keys, width), "v": (keys, width), "o": (width, queries)}
    shapes = {
        f"layers.{index}.{attention}.{name}_proj": shape
        for index in range(config["num_hidden_layers"])
        for attention in ("self_attn", "cross_attn")
        for name, shape in projections.items()
    }
    return LoraTarget("ACE-Step 1.5", shapes, OWN_LAYERS, {"ACE-Step v1": VERSION_1_LAYERS}, parent="decoder")

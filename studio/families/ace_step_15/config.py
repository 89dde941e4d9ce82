"""This module reads the sizes of ACE-Step 1.5's transformers from their shared config."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from studio.nn.qwen3 import Qwen3Config

# The makers found that these heads of the DiT's cross-attention follow the lyrics. The keys are the layers.
ALIGNMENT_HEADS = {2: (6,), 3: (10, 11), 4: (3,), 5: (8, 9), 6: (8,)}


@dataclass(frozen=True)
class StackConfig:
    """The sizes of one stack of bidirectional Qwen3 layers, some of which attend only within a sliding window."""

    sizes: Qwen3Config
    window: int  # a sliding layer sees this many steps on each side
    sliding: tuple[bool, ...]  # for each layer

    @classmethod
    def read(cls, config: Mapping[str, Any], layers_key: str = "num_hidden_layers") -> Self:
        """Read the stack whose number of layers is under `layers_key`. The default is the DiT's."""
        sizes = replace(Qwen3Config.read(config), layers=config[layers_key])
        sliding = tuple(kind == "sliding_attention" for kind in config["layer_types"][: sizes.layers])
        return cls(sizes, config["sliding_window"], sliding)

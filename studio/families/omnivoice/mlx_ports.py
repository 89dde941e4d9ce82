"""The MLX port of the backbone in `networks.py`."""

import mlx.core as mx

from studio.nn.mlx_layers import Weights
from studio.nn.mlx_qwen3 import Qwen3
from studio.nn.qwen3 import Qwen3Config


class Backbone:
    """The MLX port of the bidirectional Qwen3 and its audio heads."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.llm = Qwen3(weights / "llm", config)
        self.audio_heads = weights.linear("audio_heads")

    def __call__(self, x: mx.array, positions: mx.array, rows: mx.array, wanted: mx.array) -> mx.array:
        return self.audio_heads(
            self.llm.run_bidirectional(x[None], positions[None], wanted, mx.equal(rows[:, None], rows))[0]
        )

"""The MLX port of the transformer in `gpt.py`."""

import mlx.core as mx

from studio.families.gpt_sovits.checkpoint_info import GptSizes
from studio.nn.mlx_layers import Attend, Weights, join_heads, relu, split_heads


class GptLayer:
    """The MLX port of one layer of the GPT."""

    def __init__(self, weights: Weights, head_dim: int) -> None:
        self.head_dim = head_dim
        self.in_proj = weights.linear("in_proj")
        self.out_proj = weights.linear("out_proj")
        self.linear1 = weights.linear("linear1")
        self.linear2 = weights.linear("linear2")
        self.norm1 = weights.layer_norm("norm1")
        self.norm2 = weights.layer_norm("norm2")

    def __call__(self, x: mx.array, attend: Attend) -> mx.array:
        queries, keys, values = mx.split(split_heads(self.in_proj(x), self.head_dim), 3, 1)
        x = self.norm1(x + self.out_proj(join_heads(attend(queries, keys, values))))
        return self.norm2(x + self.linear2(relu(self.linear1(x))))


class GptTransformer:
    """The MLX port of the GPT's layers and output head."""

    def __init__(self, weights: Weights, model: GptSizes) -> None:
        head_dim = model.hidden_dim // model.head
        self.layers = [GptLayer(weights / "layers" / index, head_dim) for index in range(model.n_layer)]
        self.head = weights.linear("head")

    def __call__(self, x: mx.array, _positions: mx.array, attend: Attend) -> mx.array:
        for layer in self.layers:
            x = layer(x, attend)
        return self.head(x[:, -1])

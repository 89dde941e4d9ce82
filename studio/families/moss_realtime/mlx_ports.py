"""The MLX ports of the local transformer in `language_model.py`, and of the transformers in `codec_networks.py`."""

from collections.abc import Mapping
from typing import Any

import mlx.core as mx

from studio.nn.mlx_layers import Attend, Rotary, Weights, gelu, join_heads, split_heads
from studio.nn.mlx_qwen3 import Qwen3
from studio.nn.qwen3 import Qwen3Config


class LocalTransformer:
    """The MLX port of the transformer that predicts a frame's codes one by one."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.model = Qwen3(weights / "model", config)
        self.heads = weights["heads"]

    def __call__(self, x: mx.array, positions: mx.array, attend: Attend) -> mx.array:
        return self.model(x, positions, attend) @ self.heads[positions[0, 0]].T


class CodecLayer:
    """The MLX port of one transformer layer of the codec."""

    def __init__(self, weights: Weights, head_dim: int, rotate: Rotary) -> None:
        self.head_dim = head_dim
        self.rotate = rotate
        self.in_proj = weights.linear("self_attn.in_projs.0")
        self.out_proj = weights.linear("self_attn.out_projs.0")
        self.linear1 = weights.linear("linear1")
        self.linear2 = weights.linear("linear2")
        self.norm1 = weights.layer_norm("norm1")
        self.norm2 = weights.layer_norm("norm2")
        self.scale1 = weights["layer_scale_1.scale"]
        self.scale2 = weights["layer_scale_2.scale"]

    def __call__(self, x: mx.array, positions: mx.array, attend: Attend) -> mx.array:
        queries, keys, values = mx.split(split_heads(self.in_proj(self.norm1(x)), self.head_dim), 3, 1)
        attended = attend(self.rotate(queries, positions), self.rotate(keys, positions), values)
        x = x + self.scale1 * self.out_proj(join_heads(attended))
        return x + self.scale2 * self.linear2(gelu(self.linear1(self.norm2(x))))


class CodecTransformer:
    """The MLX port of one of the transformers in the codec's decoder."""

    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        width = config["d_model"]
        head_dim = config["d_model"] // config["num_heads"]
        rotate = Rotary(head_dim, float(config["max_period"]), neighbours=True)
        layers = weights / "transformer.layers"
        self.layers = [CodecLayer(layers / index, head_dim, rotate) for index in range(config["num_layers"])]
        self.input_proj = None if config["input_dimension"] == width else weights.linear("input_proj")
        self.output_proj = None if config["output_dimension"] == width else weights.linear("output_proj")

    def __call__(self, x: mx.array, positions: mx.array, attend: Attend) -> mx.array:
        x = self.input_proj(x).astype(mx.float32) if self.input_proj else x
        for layer in self.layers:
            x = layer(x, positions, attend)
        return self.output_proj(x) if self.output_proj else x

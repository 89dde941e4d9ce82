"""The Numba ports of the local transformer in `language_model.py`, and of the transformers in `codec_networks.py`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from studio.families.moss_realtime.prompt import CODEBOOKS
from studio.nn.numba_layers import Attend, Layer, Weights, gelu, rotary_embedding, split_in_three
from studio.nn.numba_qwen3 import Qwen3
from studio.nn.qwen3 import Qwen3Config


class LocalTransformer:
    """The Numba port of the transformer that predicts a frame's codes one by one."""

    def __init__(self, weights: Weights, config: Qwen3Config) -> None:
        self.model = Qwen3(weights / "model", config)
        self.heads = [weights.linear(f"heads.{codebook}") for codebook in range(CODEBOOKS)]

    def __call__(self, x: np.ndarray, positions: np.ndarray, attend: Attend) -> np.ndarray:
        hidden = self.model(x, positions, attend).reshape(x.shape)
        return self.heads[positions[0, 0]](hidden).reshape(*positions.shape, -1)


class CodecLayer:
    """The Numba port of one transformer layer of the codec."""

    def __init__(self, weights: Weights) -> None:
        self.in_proj, self.out_proj = map(weights.linear, ("self_attn.in_projs.0", "self_attn.out_projs.0"))
        self.linear1, self.linear2 = map(weights.linear, ("linear1", "linear2"))
        self.norm1, self.norm2 = map(weights.layer_norm, ("norm1", "norm2"))
        self.scale1, self.scale2 = weights["layer_scale_1.scale"], weights["layer_scale_2.scale"]

    def __call__(self, x: np.ndarray, rotate: Layer, attend: Attend) -> np.ndarray:
        queries, keys, values = split_in_three(self.in_proj(self.norm1(x)))
        x = x + self.scale1 * self.out_proj(attend(rotate(queries), rotate(keys), values))
        return x + self.scale2 * self.linear2(gelu(self.linear1(self.norm2(x))))


class CodecTransformer:
    """The Numba port of one of the transformers in the codec's decoder."""

    def __init__(self, weights: Weights, config: Mapping[str, Any]) -> None:
        width = config["d_model"]
        head_dim = width // config["num_heads"]
        self.rotation = partial(rotary_embedding, head_dim=head_dim, base=float(config["max_period"]), neighbours=True)
        self.layers = [CodecLayer(weights / "transformer.layers" / index) for index in range(config["num_layers"])]
        self.input_proj = None if config["input_dimension"] == width else weights.linear("input_proj")
        self.output_proj = None if config["output_dimension"] == width else weights.linear("output_proj")

    def __call__(self, x: np.ndarray, positions: np.ndarray, attend: Attend) -> np.ndarray:
        rotate = self.rotation(positions)
        x = self.input_proj(x) if self.input_proj else x
        for layer in self.layers:
            x = layer(x, rotate, attend)
        return (self.output_proj(x) if self.output_proj else x).reshape(*positions.shape, -1)

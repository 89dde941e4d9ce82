"""The Numba port of the transformer in `gpt.py`."""

import numpy as np

from studio.families.gpt_sovits.checkpoint_info import GptSizes
from studio.nn.numba_layers import Attend, Weights, split_in_three


class GptLayer:
    """The Numba port of one layer of the GPT."""

    def __init__(self, weights: Weights) -> None:
        self.in_proj, self.out_proj = map(weights.linear, ("in_proj", "out_proj"))
        self.linear1, self.linear2 = map(weights.linear, ("linear1", "linear2"))
        self.norm1, self.norm2 = map(weights.layer_norm, ("norm1", "norm2"))

    def __call__(self, x: np.ndarray, attend: Attend) -> np.ndarray:
        x = self.norm1(x + self.out_proj(attend(*split_in_three(self.in_proj(x)))))
        return self.norm2(x + self.linear2(np.maximum(self.linear1(x), 0)))


class GptTransformer:
    """The Numba port of the GPT's layers and output head."""

    def __init__(self, weights: Weights, model: GptSizes) -> None:
        self.layers = [GptLayer(weights / "layers" / index) for index in range(model.n_layer)]
        self.head = weights.linear("head")

    def __call__(self, x: np.ndarray, positions: np.ndarray, attend: Attend) -> np.ndarray:
        for layer in self.layers:
            x = layer(x, attend)
        return self.head(x.reshape(*positions.shape, -1)[:, -1].copy())

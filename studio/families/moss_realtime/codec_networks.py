"""The codec's networks, under their published names."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.families.moss_realtime.prompt import CODEBOOKS
from studio.nn.attention import Attend, Rotation, apply_rotary, join_heads, rotary_tables, split_heads


class Scale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.scale * x


class Attention(nn.Module):
    def __init__(self, width: int, head_dim: int) -> None:
        super().__init__()
        self.head_dim = head_dim
        self.in_projs = nn.ModuleList([nn.Linear(width, 3 * width, bias=False)])
        self.out_projs = nn.ModuleList([nn.Linear(width, width, bias=False)])

    def forward(self, x: Tensor, angles: Rotation, attend: Attend) -> Tensor:
        queries, keys, values = (split_heads(part, self.head_dim) for part in self.in_projs[0](x).chunk(3, -1))
        queries, keys = (apply_rotary(self._evens_then_odds(part), *angles) for part in (queries, keys))
        return self.out_projs[0](join_heads(attend(queries, keys, values)))

    def _evens_then_odds(self, x: Tensor) -> Tensor:
        """The codec rotates adjacent pairs. Scores do not change if queries and keys are reordered alike."""
        return x.index_select(3, torch.arange(self.head_dim, device=x.device).reshape(-1, 2).T.flatten())


class Layer(nn.Module):
    def __init__(self, width: int, head_dim: int, mlp_width: int) -> None:
        super().__init__()
        self.norm1, self.self_attn, self.layer_scale_1 = nn.LayerNorm(width), Attention(width, head_dim), Scale(width)
        self.norm2, self.layer_scale_2 = nn.LayerNorm(width), Scale(width)
        self.linear1, self.linear2 = nn.Linear(width, mlp_width, bias=False), nn.Linear(mlp_width, width, bias=False)

    def forward(self, x: Tensor, angles: Rotation, attend: Attend) -> Tensor:
        x = x + self.layer_scale_1(self.self_attn(self.norm1(x), angles, attend))
        return x + self.layer_scale_2(self.linear2(F.gelu(self.linear1(self.norm2(x)))))


class Transformer(nn.Module):
    """One of the four that the encoder and the decoder each have, at rates of 12.5 to 100 steps a second."""

    def __init__(self, config: Mapping[str, Any], layers: range) -> None:
        """With only some of its layers, it is one part of a chain."""
        super().__init__()
        width = config["d_model"]
        self.head_dim, self.base = width // config["num_heads"], float(config["max_period"])
        own = {str(index): Layer(width, self.head_dim, config["dim_feedforward"]) for index in layers}
        self.input_proj = _projection(input_width(config, layers), width)
        self.transformer = nn.ModuleDict({"layers": nn.ModuleDict(own)})
        is_last = layers.stop == config["num_layers"]
        self.output_proj = _projection(width, config["output_dimension"] if is_last else width)

    def forward(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        x, angles = self.input_proj(x).float(), rotary_tables(positions, self.head_dim, self.base)
        for layer in self.transformer["layers"].children():
            x = layer(x, angles, attend)
        return self.output_proj(x)


class Codebook(nn.Module):
    def __init__(self, width: int, size: int, entry_width: int) -> None:
        super().__init__()
        self.in_proj, self.out_proj = nn.Linear(width, entry_width), nn.Linear(entry_width, width)
        self.codebook = nn.Embedding(size, entry_width)

    def nearest(self, x: Tensor) -> Tensor:
        """By cosine."""
        return F.linear(self.in_proj(x), F.normalize(self.codebook.weight)).argmax(-1)

    def forward(self, codes: Tensor) -> Tensor:
        return self.out_proj(self.codebook(codes))


class Quantiser(nn.Module):
    """The first 16 of the published 32 codebooks, which are all that the language model uses."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width, size, entry_width = config["rvq_dim"], config["codebook_size"], config["codebook_dim"]
        self.input_proj, self.output_proj = (
            nn.Linear(config["input_dim"], width),
            nn.Linear(width, config["output_dim"]),
        )
        self.codebooks = [Codebook(width, size, entry_width) for _ in range(CODEBOOKS)]
        self.quantizers = nn.ModuleList(self.codebooks)

    def codes(self, latent: Tensor) -> Tensor:
        residual, codes = self.input_proj(latent), []
        for codebook in self.codebooks:
            codes.append(codebook.nearest(residual))
            residual = residual - codebook(codes[-1])
        return torch.stack(codes, -1)

    def latent(self, codes: Tensor) -> Tensor:
        return self.output_proj(sum(codebook(codes[..., index]) for index, codebook in enumerate(self.codebooks)))


def input_width(config: Mapping[str, Any], layers: range) -> int:
    return config["d_model"] if layers.start else config["input_dimension"]


def _projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs, bias=False)

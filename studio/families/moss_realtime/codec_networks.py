"""The codec's networks. Their attributes are named as the checkpoint's tensors are."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.families.moss_realtime.prompt import CODEBOOKS
from studio.nn.attention import Attend, Rotation, apply_rotary, join_heads, rotary_tables, split_heads


class LayerScale(nn.Module):
    """Multiplies each channel by a learned factor."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.scale * x


class CodecAttention(nn.Module):
    """The codec's causal self-attention, with rotary positions."""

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
        """Reorder the channels, since the codec rotates adjacent pairs.

        Scores do not change if queries and keys are reordered alike.
        """
        return x.index_select(3, torch.arange(self.head_dim, device=x.device).reshape(-1, 2).T.flatten())


class CodecLayer(nn.Module):
    """One pre-norm transformer layer of the codec."""

    def __init__(self, width: int, head_dim: int, mlp_width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.self_attn = CodecAttention(width, head_dim)
        self.layer_scale_1 = LayerScale(width)
        self.norm2 = nn.LayerNorm(width)
        self.layer_scale_2 = LayerScale(width)
        self.linear1 = nn.Linear(width, mlp_width, bias=False)
        self.linear2 = nn.Linear(mlp_width, width, bias=False)

    def forward(self, x: Tensor, angles: Rotation, attend: Attend) -> Tensor:
        x = x + self.layer_scale_1(self.self_attn(self.norm1(x), angles, attend))
        return x + self.layer_scale_2(self.linear2(F.gelu(self.linear1(self.norm2(x)))))


class CodecTransformer(nn.Module):
    """One of the four transformers in the codec's encoder or decoder, which run at 12.5 to 100 steps a second."""

    def __init__(self, config: Mapping[str, Any], layers: range) -> None:
        """Build the given `layers`. With only some of them, this is one part of a chain."""
        super().__init__()
        width = config["d_model"]
        self.head_dim = width // config["num_heads"]
        self.base = float(config["max_period"])
        own = {str(index): CodecLayer(width, self.head_dim, config["dim_feedforward"]) for index in layers}
        self.input_proj = _projection(input_width(config, layers), width)
        self.transformer = nn.ModuleDict({"layers": nn.ModuleDict(own)})
        is_last = layers.stop == config["num_layers"]
        self.output_proj = _projection(width, config["output_dimension"] if is_last else width)

    def forward(self, x: Tensor, positions: Tensor, attend: Attend) -> Tensor:
        x = self.input_proj(x).float()
        angles = rotary_tables(positions, self.head_dim, self.base)
        for layer in self.transformer["layers"].children():
            x = layer(x, angles, attend)
        return self.output_proj(x)


class Codebook(nn.Module):
    """One level of the residual quantiser, which maps between vectors and codes."""

    def __init__(self, width: int, size: int, entry_width: int) -> None:
        super().__init__()
        self.in_proj = nn.Linear(width, entry_width)
        self.out_proj = nn.Linear(entry_width, width)
        self.codebook = nn.Embedding(size, entry_width)

    def nearest(self, x: Tensor) -> Tensor:
        """Return the code whose entry has the highest cosine similarity to each vector."""
        return F.linear(self.in_proj(x), F.normalize(self.codebook.weight)).argmax(-1)

    def forward(self, codes: Tensor) -> Tensor:
        return self.out_proj(self.codebook(codes))


class ResidualQuantiser(nn.Module):
    """The residual vector quantiser, with the 16 of the published 32 codebooks that the language model uses."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        width = config["rvq_dim"]
        size = config["codebook_size"]
        entry_width = config["codebook_dim"]
        self.input_proj = nn.Linear(config["input_dim"], width)
        self.output_proj = nn.Linear(width, config["output_dim"])
        self.codebooks = [Codebook(width, size, entry_width) for _ in range(CODEBOOKS)]
        self.quantizers = nn.ModuleList(self.codebooks)

    def codes(self, latent: Tensor) -> Tensor:
        residual = self.input_proj(latent)
        codes = []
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

"""This module holds the networks that turn a caption, lyrics, a reference and codes into what the DiT reads."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.engines.context import MASKED_SCORE
from studio.families.ace_step_15.config import StackConfig
from studio.nn.attention import attend
from studio.nn.qwen3 import Qwen3, Qwen3Config


class TextEncoder(Qwen3):
    """Qwen3-Embedding, a causal model that maps a caption's embeddings [1, T, width] to hidden states."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(Qwen3Config.read(config))

    def forward(self, embeddings: Tensor) -> Tensor:  # type: ignore[override]
        positions = torch.arange(embeddings.shape[1], device=embeddings.device)
        mask = _additive_mask(positions[:, None] >= positions)
        return super().forward(embeddings, positions[None], partial(attend, mask=mask))


class TextProjector(nn.Module):
    """The matrix that brings the text encoder's hidden states to the DiT's width."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.text_projector = nn.Linear(config["text_hidden_dim"], config["hidden_size"], bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.text_projector(hidden)


class BidirectionalStack(Qwen3):
    """An input matrix and a stack of bidirectional Qwen3 layers, from which each of the other encoders is built.

    The inputs are short and run once a job, so the sliding window is a plain mask.
    """

    def __init__(self, config: dict[str, Any], layers_key: str, input_width: int) -> None:
        stack = StackConfig.read(config, layers_key)
        super().__init__(stack.sizes)
        self.stack = stack
        self.embed_tokens = nn.Linear(input_width, stack.sizes.width)

    def run_layers(self, x: Tensor, only_first: bool = False) -> Tensor:
        """Map [B, T, width] to the same shape, or with `only_first` to the first step alone, which saves work."""
        x = x.float()  # the residual stream stays in float32
        positions = torch.arange(x.shape[1], device=x.device)
        rotation = self.rotation(positions[None])
        window = _additive_mask((positions[:, None] - positions).abs() <= self.stack.window)
        for layer, is_sliding in zip(self.layers, self.stack.sliding, strict=True):
            wanted = None
            if only_first and layer is self.layers[-1]:
                wanted = positions[:1]
                window = window[:, :, :1]
            x = layer(x, rotation, partial(attend, mask=window if is_sliding else None), wanted)
        return self.norm(x)


class LyricEncoder(BidirectionalStack):
    """This network maps the lyrics' token embeddings [1, T, text width] to T rows of the DiT's context."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config, "num_lyric_encoder_hidden_layers", config["text_hidden_dim"])

    def forward(self, embeddings: Tensor) -> Tensor:  # type: ignore[override]
        return self.run_layers(self.embed_tokens(embeddings))


class TimbreEncoder(BidirectionalStack):
    """This network sums up a reference's latents [1, T, channels] in one row of the DiT's context."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config, "num_timbre_encoder_hidden_layers", config["timbre_hidden_dim"])

    def forward(self, latents: Tensor) -> Tensor:  # type: ignore[override]
        return self.run_layers(self.embed_tokens(latents), only_first=True)


class AttentionPooler(BidirectionalStack):
    """This network sums up each group of frames [N, group, width] in one vector, behind a learned first step."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config, "num_attention_pooler_hidden_layers", config["hidden_size"])
        self.special_token = nn.Parameter(torch.empty(1, 1, config["hidden_size"]))

    def forward(self, groups: Tensor) -> Tensor:  # type: ignore[override]
        first = self.special_token.expand(groups.shape[0], -1, -1)
        return self.run_layers(torch.cat([first, self.embed_tokens(groups)], 1), only_first=True)[:, 0]


class AudioTokenizer(nn.Module):
    """This network maps groups of frames [N, group, channels] to the values [N, digits] that `quantise` rounds."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.audio_acoustic_proj = nn.Linear(config["audio_acoustic_hidden_dim"], width)
        self.attention_pooler = AttentionPooler(config)
        self.quantizer = nn.ModuleDict({"project_in": nn.Linear(width, len(config["fsq_input_levels"]))})

    def forward(self, groups: Tensor) -> Tensor:
        return self.quantizer["project_in"](self.attention_pooler(self.audio_acoustic_proj(groups)))


class FrameExpander(BidirectionalStack):
    """This network turns each code's vector [N, width] into a group of latent frames [N, group, channels]."""

    def __init__(self, config: dict[str, Any]) -> None:
        width = config["hidden_size"]
        super().__init__(config, "num_attention_pooler_hidden_layers", width)
        self.special_tokens = nn.Parameter(torch.empty(1, config["pool_window_size"], width))
        self.proj_out = nn.Linear(width, config["audio_acoustic_hidden_dim"])

    def forward(self, vectors: Tensor) -> Tensor:  # type: ignore[override]
        return self.proj_out(self.run_layers(self.embed_tokens(vectors)[:, None] + self.special_tokens))


class AudioDetokenizer(nn.Module):
    """This network maps the values [N, digits] that `dequantise` gives to latent frames [N, group, channels]."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        project_out = nn.Linear(len(config["fsq_input_levels"]), config["hidden_size"])
        self.tokenizer = nn.ModuleDict({"quantizer": nn.ModuleDict({"project_out": project_out})})
        self.detokenizer = FrameExpander(config)

    def forward(self, values: Tensor) -> Tensor:
        return self.detokenizer(self.get_submodule("tokenizer.quantizer.project_out")(values))


def quantise(values: Tensor, levels: list[int]) -> Tensor:
    """Round each row of values [N, digits] to one code, by finite scalar quantisation."""
    highest = torch.tensor(levels) - 1
    bound = (highest + 1) / highest
    squashed = (bound * torch.tanh(values / bound)).clamp(-1, 1)
    digits = torch.floor(highest * (squashed + 1) / 2 + 0.5).long()
    return (digits * _place_values(levels)).sum(-1)


def dequantise(codes: Tensor, levels: list[int]) -> Tensor:
    """Return the digits of codes [N] as values from -1 to 1."""
    counts = torch.tensor(levels)
    digits = codes[:, None] // _place_values(levels) % counts
    return 2 * digits / (counts - 1) - 1


def _place_values(levels: list[int]) -> Tensor:
    """Return what each digit of a code is worth. The first is the least significant."""
    return F.pad(torch.tensor(levels[:-1]).cumprod(0), (1, 0), value=1)


def _additive_mask(sees: Tensor) -> Tensor:
    return torch.where(sees, 0.0, MASKED_SCORE)[None, None]

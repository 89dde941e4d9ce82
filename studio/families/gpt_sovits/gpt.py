"""The GPT that continues phonemes with semantic tokens. The original calls it T2S."""

import torch
from torch import Tensor, nn

from studio.families.gpt_sovits.checkpoint_info import GptSizes
from studio.families.gpt_sovits.encoders import BERT_WIDTH
from studio.families.gpt_sovits.weights import CheckpointNetwork
from studio.nn.attention import Attend, join_heads, split_heads

LAYERS_AND_HEAD = r"model\.(h|ar_predict_layer)\."


class GptEmbeddings(CheckpointNetwork):
    """The GPT's input embeddings of phonemes, BERT features and semantic tokens.

    They are mostly look-ups, so they stay on the CPU beside the sampler.
    """

    owns = f"(?!{LAYERS_AND_HEAD})"
    renames = ((r"^model\.(ar_)?|_embedding\.word_embeddings", ""), (r"_position\.", "_"))

    def __init__(self, model: GptSizes) -> None:
        super().__init__()
        self.text = nn.Embedding(model.phoneme_vocab_size, model.hidden_dim)
        self.audio = nn.Embedding(model.vocab_size, model.hidden_dim)
        self.bert_proj = nn.Linear(BERT_WIDTH, model.hidden_dim)
        self.text_alpha = nn.Parameter(torch.ones(1))
        self.audio_alpha = nn.Parameter(torch.ones(1))

    def embed_text(self, phonemes: Tensor, features: Tensor) -> Tensor:
        """Embed phonemes [T] and their features [T, 1024] as [T, width]."""
        return (
            self.text(phonemes) + self.bert_proj(features) + self.text_alpha * self._position_encoding(0, len(phonemes))
        )

    def embed_tokens(self, tokens: Tensor, start: int = 0) -> Tensor:
        """Embed tokens [..., T] as [..., T, width]. Their positions count from 0, as the text's do."""
        return self.audio(tokens) + self.audio_alpha * self._position_encoding(start, tokens.shape[-1])

    def _position_encoding(self, start: int, count: int) -> Tensor:
        width = self.audio.embedding_dim
        angles = torch.arange(start, start + count)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class GptLayer(nn.Module):
    """One post-norm transformer layer of the GPT."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_dim = width // heads
        self.in_proj = nn.Linear(width, 3 * width)
        self.out_proj = nn.Linear(width, width)
        self.linear1 = nn.Linear(width, 4 * width)
        self.linear2 = nn.Linear(4 * width, width)
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)

    def forward(self, x: Tensor, attend: Attend) -> Tensor:
        queries, keys, values = split_heads(self.in_proj(x), self.head_dim).chunk(3, 1)
        x = self.norm1(x + self.out_proj(join_heads(attend(queries, keys, values))))
        return self.norm2(x + self.linear2(self.linear1(x).relu()))


class GptTransformer(CheckpointNetwork):
    """The GPT's layers and output head, which predict the next semantic token."""

    owns = LAYERS_AND_HEAD
    renames = ((r"^model\.(h\.)?|self_attn\.", ""), ("in_proj_", "in_proj."), ("^ar_predict_layer", "head"))

    def __init__(self, model: GptSizes) -> None:
        super().__init__()
        self.layers = nn.ModuleList(GptLayer(model.hidden_dim, model.head) for _ in range(model.n_layer))
        self.head = nn.Linear(model.hidden_dim, model.vocab_size, bias=False)

    def forward(self, x: Tensor, _positions: Tensor, attend: Attend) -> Tensor:
        """Map embeddings [B, T, width], which already encode positions, to the next token's logits [B, 1025]."""
        for layer in self.layers:
            x = layer(x, attend)
        return self.head(x[:, -1])

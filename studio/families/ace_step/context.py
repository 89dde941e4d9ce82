"""The networks that make the DiT's cross-attention context: a speaker row, the encoded tags and the encoded lyrics."""

from collections import OrderedDict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.families.ace_step.lora_layout import LYRIC_LAYERS

DAMPED_TAG_BLOCKS = slice(8, 10)

# No config gives these; the original fixes them in code.
HEADS = 16
FFN_RATIO = 4
DAMPED_LAYERS = (4, 5)


class TagEncoder(nn.Module):
    """The UMT5 text encoder for the tags.

    Its embedding table, most of its size, stays in the file, since a job reads only a few rows.
    """

    def __init__(self, config: dict[str, Any]) -> None:
        from transformers import UMT5Config, UMT5EncoderModel  # slow, and not needed once the stage is cached

        super().__init__()
        self.encoder = UMT5EncoderModel(UMT5Config(**config, attn_implementation="eager")).encoder
        del self.encoder.embed_tokens

    def forward(self, embeddings: Tensor, damping: Tensor) -> Tensor:
        """Encode embeddings [B, tokens, width]. `damping` [B] scales each row's queries in the damped blocks."""
        queries = [block.layer[0].SelfAttention.q for block in self.encoder.block[DAMPED_TAG_BLOCKS]]
        hooks = [query.register_forward_hook(lambda _, __, q: q * damping[:, None, None]) for query in queries]
        try:
            return self.encoder(inputs_embeds=embeddings)[0]
        finally:
            for hook in hooks:
                hook.remove()


def offset_table(tokens: Tensor) -> Tensor:
    """Return sinusoidal embeddings [2T - 1, width] of each distance from -(T - 1) to T - 1."""
    _, length, width = tokens.shape
    offsets = torch.arange(1 - length, length, device=tokens.device).float()
    angles = offsets[:, None] * 10_000 ** (torch.arange(0, width, 2, device=tokens.device) / -width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class RelativeAttention(nn.Module):
    """Self-attention with Transformer-XL's relative position bias, for the lyric encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear_q, self.linear_k, self.linear_v, self.linear_out = (nn.Linear(width, width) for _ in range(4))
        self.linear_pos = nn.Linear(width, width, bias=False)
        self.pos_bias_u, self.pos_bias_v = (nn.Parameter(torch.empty(HEADS, width // HEADS)) for _ in range(2))
        self.head_width = width // HEADS

    def forward(self, x: Tensor, offsets: Tensor, damping: Tensor | float) -> Tensor:
        q, k, v, p = (
            projected.unflatten(-1, (HEADS, self.head_width)).transpose(1, 2)
            for projected in (self.linear_q(x) * damping, self.linear_k(x), self.linear_v(x), self.linear_pos(offsets))
        )
        by_offset = (q + self.pos_bias_v[:, None]) @ p.transpose(2, 3) * self.head_width**-0.5
        positions = torch.arange(x.shape[1], device=x.device)
        pairs = positions[:, None] - positions + (x.shape[1] - 1)  # the table's row for query i and key j
        by_pair = by_offset.gather(3, pairs.expand(x.shape[0], HEADS, -1, -1))
        mixed = F.scaled_dot_product_attention(q + self.pos_bias_u[:, None], k, v, attn_mask=by_pair)
        return self.linear_out(mixed.transpose(1, 2).flatten(2))


class LyricLayer(nn.Module):
    """One pre-norm transformer layer of the lyric encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm_mha = nn.LayerNorm(width)
        self.norm_ff = nn.LayerNorm(width)
        self.self_attn = RelativeAttention(width)
        inner = FFN_RATIO * width
        self.feed_forward = nn.Sequential(
            OrderedDict(w_1=nn.Linear(width, inner), act=nn.SiLU(), w_2=nn.Linear(inner, width))
        )

    def forward(self, x: Tensor, offsets: Tensor, damping: Tensor | float) -> Tensor:
        x = x + self.self_attn(self.norm_mha(x), offsets, damping)
        return x + self.feed_forward(self.norm_ff(x))


class LyricTransformer(nn.Module):
    """The transformer that encodes the lyrics' embeddings."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.ModuleDict({"out": nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))})
        self.encoders = nn.ModuleList(LyricLayer(width) for _ in range(LYRIC_LAYERS))
        self.after_norm = nn.LayerNorm(width)
        self.gain = width**0.5

    def forward(self, x: Tensor, damping: Tensor) -> Tensor:
        x = self.embed["out"](x) * self.gain
        offsets = offset_table(x)[None]
        for index, layer in enumerate(self.encoders):
            x = layer(x, offsets, damping[:, None, None] if index in DAMPED_LAYERS else 1.0)
        return self.after_norm(x)


class LyricContext(nn.Module):
    """Embeds and encodes lyric tokens, and projects them to rows of the DiT's context."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["lyric_hidden_size"]
        self.lyric_embs = nn.Embedding(config["lyric_encoder_vocab_size"], width)
        self.lyric_encoder = LyricTransformer(width)
        self.lyric_proj = nn.Linear(width, config["inner_dim"])

    def forward(self, ids: Tensor, damping: Tensor) -> Tensor:
        """Map ids [B, tokens] to [B, tokens, width]. `damping` [B] scales each row's queries in the damped layers."""
        return self.lyric_proj(self.lyric_encoder(self.lyric_embs(ids), damping))


class TagContext(nn.Module):
    """Projects the encoded tags to rows of the DiT's context, after one constant speaker row."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        # The speaker vector is always zero, which leaves only the bias.
        self.speaker_embedder = nn.ParameterDict({"bias": torch.empty(config["inner_dim"])})
        self.genre_embedder = nn.Linear(config["text_embedding_dim"], config["inner_dim"])

    def forward(self, tags: Tensor) -> Tensor:
        """Map UMT5's output [B, tokens, 768] to [B, 1 + tokens, width]."""
        speaker = self.speaker_embedder["bias"].expand(tags.shape[0], 1, -1)
        return torch.cat([speaker, self.genre_embedder(tags)], 1)

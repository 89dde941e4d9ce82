"""Whisper's networks. Unlike those of transformers, the encoder takes a window of any length up to 30 s."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.families.whisper.config import MAX_BEAMS, WhisperConfig
from studio.nn.attention import Attend, attend, join_heads, split_heads


class Attention(nn.Module):
    """The projections around one attention."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        width = config.d_model
        self.head_dim = config.head_dim
        self.q_proj = nn.Linear(width, width)
        self.k_proj = nn.Linear(width, width, bias=False)
        self.v_proj = nn.Linear(width, width)
        self.out_proj = nn.Linear(width, width)

    def queries(self, x: Tensor) -> Tensor:
        return split_heads(self.q_proj(x), self.head_dim)

    def keys_and_values(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return split_heads(self.k_proj(x), self.head_dim), split_heads(self.v_proj(x), self.head_dim)

    def forward(self, x: Tensor, attend: Attend) -> Tensor:
        return self.out_proj(join_heads(attend(self.queries(x), *self.keys_and_values(x))))


class Layer(nn.Module):
    """One pre-norm transformer layer of the encoder."""

    def __init__(self, config: WhisperConfig, hidden: int) -> None:
        super().__init__()
        self.self_attn_layer_norm = nn.LayerNorm(config.d_model)
        self.self_attn = Attention(config)
        self.final_layer_norm = nn.LayerNorm(config.d_model)
        self.fc1 = nn.Linear(config.d_model, hidden)
        self.fc2 = nn.Linear(hidden, config.d_model)

    def attend_to_itself(self, x: Tensor, attend: Attend) -> Tensor:
        return x + self.self_attn(self.self_attn_layer_norm(x), attend)

    def feed_forward(self, x: Tensor) -> Tensor:
        return x + self.fc2(F.gelu(self.fc1(self.final_layer_norm(x))))


class DecoderLayer(Layer):
    """One layer of the decoder, which also attends to the sound."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__(config, config.decoder_ffn_dim)
        self.encoder_attn_layer_norm = nn.LayerNorm(config.d_model)
        self.encoder_attn = Attention(config)

    def forward(
        self, x: Tensor, attend_cached: Attend, keys: Tensor, values: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the layer's output, and the queries with which it attended to the sound."""
        x = self.attend_to_itself(x, attend_cached)
        queries = self.encoder_attn.queries(self.encoder_attn_layer_norm(x))
        # This is spelled out because OpenVINO's own attention would scale and copy all the keys at every step.
        weights = (queries * self.encoder_attn.head_dim**-0.5 @ keys.transpose(2, 3) + mask).softmax(3)
        x = x + self.encoder_attn.out_proj(join_heads(weights @ values))
        return self.feed_forward(x), queries


class AudioEncoder(nn.Module):
    """The encoder, from a spectrogram [B, bins, 2 * frames] to its states [B, frames, width]."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        width = config.d_model
        self.conv1 = nn.Conv1d(config.num_mel_bins, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(config.max_source_positions, width)
        self.layers = nn.ModuleList(Layer(config, config.encoder_ffn_dim) for _ in range(config.encoder_layers))
        self.layer_norm = nn.LayerNorm(width)

    def forward(self, spectrogram: Tensor) -> Tensor:
        x = F.gelu(self.conv2(F.gelu(self.conv1(spectrogram)))).transpose(1, 2)
        x = x + self.embed_positions(torch.arange(x.shape[1], device=x.device))
        for layer in self.layers:
            assert isinstance(layer, Layer)
            x = layer.feed_forward(layer.attend_to_itself(x, attend))
        return self.layer_norm(x)


class Encoder(nn.Module):
    """The encoder, followed by the projections that give each decoder layer's keys and values of the sound."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        self.encoder = AudioEncoder(config)
        # These hold only the cross-attentions, under the names that they have in the checkpoint.
        layers = (nn.ModuleDict({"encoder_attn": Attention(config)}) for _ in range(config.decoder_layers))
        self.decoder = nn.ModuleDict({"layers": nn.ModuleList(layers)})

    def forward(self, spectrogram: Tensor) -> tuple[Tensor, ...]:
        """Return the keys and then the values [B, heads, frames, D] of each decoder layer in turn."""
        states = self.encoder(spectrogram)
        attentions = (module for module in self.decoder.modules() if isinstance(module, Attention))
        return tuple(tensor for attention in attentions for tensor in attention.keys_and_values(states))


class TokenEmbeddings(nn.Module):
    """The decoder's input embeddings. They are look-ups, so they stay on the CPU beside the sampler."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(config.vocab_size, config.d_model)
        self.embed_positions = nn.Embedding(config.max_target_positions, config.d_model)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.embed_tokens(tokens).float() + self.embed_positions(positions).float()


class Decoder(nn.Module):
    """The decoder's layers and its output head, which shares its weights with the token embedding."""

    def __init__(self, config: WhisperConfig) -> None:
        super().__init__()
        self.alignment_heads = config.alignment_heads
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.layer_norm = nn.LayerNorm(config.d_model)
        self.embed_tokens = nn.Linear(config.d_model, config.vocab_size, bias=False)

    def forward(self, x: Tensor, _positions: Tensor, attend: Attend, mask: Tensor, *sound: Tensor) -> Tensor:
        """Return the logits of the last `MAX_BEAMS` steps, then the alignment heads' queries of all, as flat rows.

        `sound` is the encoder's output, and `mask` [B, 1, 1, frames] hides its padding. The queries tell when each
        token is spoken, so timing the words takes no second pass.
        """
        queries = []
        for layer, keys, values in zip(self.layers, sound[::2], sound[1::2], strict=True):
            x, layer_queries = layer(x, attend, keys, values, mask)
            queries.append(layer_queries)
        logits = self.embed_tokens(self.layer_norm(x[:, -MAX_BEAMS:]))
        aligning = torch.stack([queries[layer][:, head] for layer, head in self.alignment_heads], 2)
        return torch.cat([logits.flatten(1), aligning.flatten(1)], 1)

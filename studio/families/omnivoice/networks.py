"""The three networks, under their published tensor names."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.nn.qwen3 import Qwen3, Qwen3Config

HUBERT_PADDING = 160  # samples on each side, for two whole frames to each of the codec's


class Backbone(nn.Module):
    """Qwen3 with attention both ways, and a head for each codebook. Its embedding tables stay in the file."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        sizes, self.codebooks = Qwen3Config.read(config["llm_config"]), config["num_audio_codebook"]
        self.llm = Qwen3(sizes)
        self.audio_heads = nn.Linear(sizes.width, self.codebooks * config["audio_vocab_size"], bias=False)

    def forward(self, x: Tensor, positions: Tensor, rows: Tensor, wanted: Tensor) -> Tensor:
        """Logits [wanted, codebooks * vocabulary] for sequences end to end in x [S, width]. `rows` numbers them."""
        mask = (rows[:, None] != rows).float() * torch.finfo(torch.float16).min
        return self.audio_heads(self.llm.run_bidirectional(x[None], positions[None], wanted, mask[None, None])[0])


class CodecDecoder(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        codec = _codec(config)
        self.quantizer, self.fc2, self.acoustic_decoder = codec.quantizer, codec.fc2, codec.acoustic_decoder

    def forward(self, codes: Tensor) -> Tensor:
        """[codebooks, frames] to samples."""
        books = enumerate(self.quantizer.quantizers)
        quantized = torch.stack([book.project_out(F.embedding(codes[i], book.codebook.embed)) for i, book in books])
        return self.acoustic_decoder(self.fc2(quantized.sum(0)).T[None])[0, 0]


class CodecEncoder(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        codec = _codec(config)
        self.semantic_model, self.encoder_semantic = codec.semantic_model, codec.encoder_semantic
        self.acoustic_encoder, self.fc, self.quantizer = codec.acoustic_encoder, codec.fc, codec.quantizer

    def forward(self, samples: Tensor, samples_16k: Tensor) -> Tensor:
        """Whole frames of one sound at two rates, to codes [codebooks, frames]."""
        padded = F.pad(samples_16k[None], (HUBERT_PADDING, HUBERT_PADDING))
        states = self.semantic_model(padded, output_hidden_states=True).hidden_states
        semantic = self.encoder_semantic(torch.stack(states).mean(0)[:, ::2].transpose(1, 2))
        features = torch.cat([self.acoustic_encoder(samples[None, None]), semantic], 1)
        return self.quantizer.encode(self.fc(features.transpose(1, 2)).transpose(1, 2))[:, 0]


def _codec(config: dict[str, Any]) -> Any:
    # Slow to import, and not needed once the stages are cached.
    from transformers import HiggsAudioV2TokenizerConfig, HiggsAudioV2TokenizerModel

    return HiggsAudioV2TokenizerModel(HiggsAudioV2TokenizerConfig(**config))

"""OmniVoice's three networks. Their attributes are named as the checkpoint's tensors are."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from studio.nn.qwen3 import Qwen3, Qwen3Config

HUBERT_PADDING = 160  # samples on each side, for two whole frames to each of the codec's


class Backbone(nn.Module):
    """A Qwen3 with bidirectional attention and a head for each codebook. Its embedding tables stay in the file."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        sizes = Qwen3Config.read(config["llm_config"])
        self.codebooks = config["num_audio_codebook"]
        self.llm = Qwen3(sizes)
        self.audio_heads = nn.Linear(sizes.width, self.codebooks * config["audio_vocab_size"], bias=False)

    def forward(self, x: Tensor, positions: Tensor, rows: Tensor, wanted: Tensor) -> Tensor:
        """Return logits [wanted, codebooks * vocabulary] for the sequences packed in x [S, width].

        `rows` says which sequence each position belongs to.
        """
        mask = (rows[:, None] != rows).float() * torch.finfo(torch.float16).min
        return self.audio_heads(self.llm.run_bidirectional(x[None], positions[None], wanted, mask[None, None])[0])


class CodecDecoder(nn.Module):
    """The half of the Higgs Audio codec that turns codes into a waveform."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        codec = _build_codec(config)
        self.quantizer = codec.quantizer
        self.fc2 = codec.fc2
        self.acoustic_decoder = codec.acoustic_decoder

    def forward(self, codes: Tensor) -> Tensor:
        """Map codes [codebooks, frames] to samples."""
        books = enumerate(self.quantizer.quantizers)
        quantized = torch.stack([book.project_out(F.embedding(codes[i], book.codebook.embed)) for i, book in books])
        return self.acoustic_decoder(self.fc2(quantized.sum(0)).T[None])[0, 0]


class CodecEncoder(nn.Module):
    """The half of the Higgs Audio codec that turns a waveform into codes, from acoustic and HuBERT features."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        codec = _build_codec(config)
        self.semantic_model = codec.semantic_model
        self.encoder_semantic = codec.encoder_semantic
        self.acoustic_encoder = codec.acoustic_encoder
        self.fc = codec.fc
        self.quantizer = codec.quantizer

    def forward(self, samples: Tensor, samples_16k: Tensor) -> Tensor:
        """Map whole frames of the same audio at 24 and 16 kHz to codes [codebooks, frames]."""
        padded = F.pad(samples_16k[None], (HUBERT_PADDING, HUBERT_PADDING))
        states = self.semantic_model(padded, output_hidden_states=True).hidden_states
        semantic = self.encoder_semantic(torch.stack(states).mean(0)[:, ::2].transpose(1, 2))
        features = torch.cat([self.acoustic_encoder(samples[None, None]), semantic], 1)
        return self.quantizer.encode(self.fc(features.transpose(1, 2)).transpose(1, 2))[:, 0]


def _build_codec(config: dict[str, Any]) -> Any:
    # Slow to import, and not needed once the stages are cached.
    from transformers import HiggsAudioV2TokenizerConfig, HiggsAudioV2TokenizerModel

    return HiggsAudioV2TokenizerModel(HiggsAudioV2TokenizerConfig(**config))

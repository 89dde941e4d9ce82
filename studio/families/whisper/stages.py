"""Describes Whisper's networks to an engine. Making a description loads nothing."""

from functools import partial
from pathlib import Path

import torch

from studio.engines.base import DecoderSpec, Numerics, Spec
from studio.families.whisper import networks
from studio.families.whisper.config import CONFIG_FILES, WEIGHTS_FILE, WhisperConfig
from studio.nn import attention
from studio.nn.checkpoint import load_module

EXAMPLE_COLUMNS = 24


def encoder(folder: Path, config: WhisperConfig) -> Spec:
    return Spec(
        name="encoder",
        module=partial(load_module, partial(networks.Encoder, config), folder / WEIGHTS_FILE, "model."),
        example=lambda: (torch.ones(1, config.num_mel_bins, EXAMPLE_COLUMNS),),
        shapes=[(1, config.num_mel_bins, -1)],
        sources=_sources(folder),
        numerics=Numerics.QUANTISED,
    )


def decoder(folder: Path, config: WhisperConfig) -> DecoderSpec:
    keys_shape = (-1, config.decoder_attention_heads, -1, config.head_dim)
    return DecoderSpec(
        name="decoder",
        module=partial(load_module, partial(networks.Decoder, config), folder / WEIGHTS_FILE, "model.decoder."),
        sources=_sources(folder),
        width=config.d_model,
        layers=config.decoder_layers,
        key_heads=config.decoder_attention_heads,
        head_dim=config.head_dim,
        numerics=Numerics.QUANTISED,
        memory_shapes=[(-1, 1, 1, -1), *[keys_shape] * 2 * config.decoder_layers],
    )


def load_embeddings(folder: Path, config: WhisperConfig) -> networks.TokenEmbeddings:
    return load_module(partial(networks.TokenEmbeddings, config), folder / WEIGHTS_FILE, "model.decoder.")


def _sources(folder: Path) -> list[Path]:
    files = [folder / name for name in (WEIGHTS_FILE, *CONFIG_FILES)]
    return [*files, Path(networks.__file__), Path(attention.__file__)]

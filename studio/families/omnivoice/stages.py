"""Describes OmniVoice's networks to an engine. Their sizes come from the checkpoint's own configs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from studio.engines.base import DeviceHints, MlxPort, Numerics, Padding, Spec
from studio.families.omnivoice import networks
from studio.families.omnivoice.length import FRAME_SAMPLES
from studio.nn import attention, checkpoint, qwen3
from studio.nn.model_files import read_config

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
CODEC = "audio_tokenizer"
HUBERT_RATE = 16_000
HUBERT_FRAME = 640
EXAMPLE_LENGTH = 5


def backbone(folder: Path) -> Spec:
    sizes = qwen3.Qwen3Config.read(read_config(folder / CONFIG)["llm_config"])
    width = sizes.width
    mlx_port = MlxPort("studio.families.omnivoice.mlx_ports:Backbone", sizes)
    indices = [torch.arange(length) for length in (EXAMPLE_LENGTH, EXAMPLE_LENGTH, 2)]
    example = (torch.ones(EXAMPLE_LENGTH, width), *indices)
    shapes = [(-1, width), (-1,), (-1,), (-1,)]
    # Padding is a sequence of its own, which no other sees. It is ones, since fp16 cannot normalise zeros.
    device_hints = DeviceHints(Padding(fills=(1, 0, -1, 0), output_follows=3), tolerates_bf16=True)
    return _spec(
        "backbone",
        networks.Backbone,
        folder,
        example,
        shapes,
        numerics=Numerics.QUANTISED,
        mlx_port=mlx_port,
        device_hints=device_hints,
    )


def codec_decoder(folder: Path) -> Spec:
    codebooks = read_config(folder / CONFIG)["num_audio_codebook"]
    example = (torch.zeros(codebooks, EXAMPLE_LENGTH, dtype=torch.long),)
    return _codec_spec(
        "codec_decoder", networks.CodecDecoder, folder / CODEC, example, [(codebooks, -1)], gives_waveform=True
    )


def codec_encoder(folder: Path) -> Spec:
    example = (torch.ones(EXAMPLE_LENGTH * FRAME_SAMPLES), torch.ones(EXAMPLE_LENGTH * HUBERT_FRAME))
    return _codec_spec(
        "codec_encoder", networks.CodecEncoder, folder / CODEC, example, [(-1,), (-1,)], once_per_job=True
    )


def _spec(
    name: str,
    network: Callable[[dict[str, Any]], nn.Module],
    folder: Path,
    example: tuple[Tensor, ...],
    shapes: list[Any],
    **traits: Any,
) -> Spec:
    module = partial(checkpoint.load_module, partial(network, read_config(folder / CONFIG)), folder / WEIGHTS)
    code = [Path(str(source.__file__)) for source in (networks, qwen3, attention, checkpoint)]
    return Spec(name, module, lambda: example, shapes, [folder / WEIGHTS, folder / CONFIG, *code], **traits)


_codec_spec = partial(_spec, avoids_mps=True)  # its makers keep the codec on the CPU beside an Apple GPU

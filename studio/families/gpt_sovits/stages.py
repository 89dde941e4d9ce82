"""Describes GPT-SoVITS's networks to an engine. Making a description loads nothing."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from studio.engines.base import DecoderSpec, MlxPort, NumbaPort, Numerics, Spec
from studio.families.gpt_sovits import files, weights
from studio.families.gpt_sovits.audio_features import FBANK_BINS
from studio.families.gpt_sovits.checkpoint_info import GptInfo, SovitsInfo
from studio.families.gpt_sovits.encoders import Bert, Hubert
from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.gpt import GptTransformer
from studio.families.gpt_sovits.sovits import HUBERT_WIDTH, Flow, PriorEncoder, SemanticQuantiser, StyleEncoder, Vocoder
from studio.families.gpt_sovits.speaker_encoder import SPEAKER_WIDTH, SpeakerEncoder
from studio.families.gpt_sovits.weights import CheckpointNetwork, load_network
from studio.nn import attention

EXAMPLE_LENGTH = 12  # of each varying axis when tracing
EXAMPLE_SAMPLES = 4000


def hubert(folder: Path) -> Spec:
    file = WeightsFile(folder / files.HUBERT)
    config = file.path.with_name("config.json")
    return _spec("hubert", Hubert, file, [(1, -1)], config, length=EXAMPLE_SAMPLES, once_per_job=True)


def bert(folder: Path) -> Spec:
    file = WeightsFile(folder / files.BERT)
    return _spec("bert", Bert, file, [(1, -1)], file.path.with_name("config.json"), id_inputs=1)


def speaker_encoder(folder: Path) -> Spec:
    file = WeightsFile(folder / files.SPEAKER_ENCODER)
    return _spec("speaker_encoder", SpeakerEncoder, file, [(1, -1, FBANK_BINS)], once_per_job=True)


def quantiser(sovits: SovitsInfo) -> Spec:
    return _spec("quantiser", SemanticQuantiser, sovits.file, [(1, -1, HUBERT_WIDTH)], once_per_job=True)


def style_encoder(sovits: SovitsInfo) -> Spec:
    shapes = [(1, sovits.data.filter_length // 2 + 1, -1), *([(1, SPEAKER_WIDTH)] if sovits.is_pro else [])]
    return _spec("style_encoder", StyleEncoder, sovits.file, shapes, sovits, once_per_job=True)


def prior(sovits: SovitsInfo) -> Spec:
    shapes = [(1, -1), (1, -1), (1, sovits.model.gin_channels, 1)]
    return _spec("prior", PriorEncoder, sovits.file, shapes, sovits, id_inputs=2)


def flow(sovits: SovitsInfo) -> Spec:
    return _spec("flow", Flow, sovits.file, _latent_and_timbre(sovits), sovits)


def vocoder(sovits: SovitsInfo) -> Spec:
    shapes = _latent_and_timbre(sovits)
    spec = _spec("vocoder", Vocoder, sovits.file, shapes, sovits, numerics=Numerics.HALF)
    return replace(spec, gives_waveform=True, long_convolutions=True)


def transformer(gpt: GptInfo) -> DecoderSpec:
    return DecoderSpec(
        name=gpt.file.cache_name("transformer"),
        module=partial(load_network, partial(GptTransformer, gpt.model), gpt.file),
        sources=[*_sources(GptTransformer, gpt.file), Path(attention.__file__)],
        width=gpt.model.hidden_dim,
        layers=gpt.model.n_layer,
        key_heads=gpt.model.head,
        head_dim=gpt.model.hidden_dim // gpt.model.head,
        numerics=Numerics.QUANTISED,
        mlx_port=MlxPort("studio.families.gpt_sovits.mlx_ports:GptTransformer", gpt.model),
        numba_port=NumbaPort("studio.families.gpt_sovits.numba_ports:GptTransformer", gpt.model),
        variant_of="transformer",
    )


def _latent_and_timbre(sovits: SovitsInfo) -> list[tuple[int, ...]]:
    return [(1, sovits.model.inter_channels, -1), (1, sovits.model.gin_channels, 1)]


def _spec(
    name: str,
    network: type[CheckpointNetwork],
    file: WeightsFile,
    shapes: Sequence[Sequence[int]],
    *config: Path | SovitsInfo,
    id_inputs: int = 0,
    length: int = EXAMPLE_LENGTH,
    **traits: Any,
) -> Spec:
    def example() -> tuple[torch.Tensor, ...]:
        ones = [torch.ones([length if size < 0 else size for size in shape]) for shape in shapes]
        return tuple(tensor.long() if index < id_inputs else tensor for index, tensor in enumerate(ones))

    sources = [*_sources(network, file), *(path for path in config if isinstance(path, Path))]
    module = partial(load_network, partial(network, *config), file)
    return Spec(file.cache_name(name), module, example, shapes, sources, variant_of=name, **traits)


def _sources(network: type[CheckpointNetwork], file: WeightsFile) -> list[Path]:
    return [file.path, Path(inspect.getfile(network)), Path(weights.__file__)]

"""GPT-SoVITS's networks, described for an engine. A description loads nothing."""

import inspect
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from studio.engines.base import DecoderSpec, MlxPort, Numerics, Spec
from studio.families.gpt_sovits import files, weights
from studio.families.gpt_sovits.encoders import Bert, Hubert
from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.gpt import Transformer
from studio.families.gpt_sovits.outlines import GptOutline, SovitsOutline
from studio.families.gpt_sovits.signals import FBANK_BINS
from studio.families.gpt_sovits.sovits import Flow, Prior, Vocoder
from studio.families.gpt_sovits.speaker_encoder import SPEAKER_WIDTH, SpeakerEncoder
from studio.families.gpt_sovits.timbre import HUBERT_WIDTH, Quantiser, StyleEncoder
from studio.families.gpt_sovits.weights import Network, load_network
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


def quantiser(sovits: SovitsOutline) -> Spec:
    return _spec("quantiser", Quantiser, sovits.file, [(1, -1, HUBERT_WIDTH)], once_per_job=True)


def style_encoder(sovits: SovitsOutline) -> Spec:
    shapes = [(1, sovits.data.filter_length // 2 + 1, -1), *([(1, SPEAKER_WIDTH)] if sovits.is_pro else [])]
    return _spec("style_encoder", StyleEncoder, sovits.file, shapes, sovits, once_per_job=True)


def prior(sovits: SovitsOutline) -> Spec:
    shapes = [(1, -1), (1, -1), (1, sovits.model.gin_channels, 1)]
    return _spec("prior", Prior, sovits.file, shapes, sovits, id_inputs=2)


def flow(sovits: SovitsOutline) -> Spec:
    return _spec("flow", Flow, sovits.file, _latent_and_timbre(sovits), sovits)


def vocoder(sovits: SovitsOutline) -> Spec:
    shapes = _latent_and_timbre(sovits)
    return _spec("vocoder", Vocoder, sovits.file, shapes, sovits, numerics=Numerics.HALF, gives_waveform=True)


def transformer(gpt: GptOutline) -> DecoderSpec:
    return DecoderSpec(
        name=gpt.file.slot("transformer"),
        module=partial(load_network, partial(Transformer, gpt.model), gpt.file),
        sources=[*_sources(Transformer, gpt.file), Path(attention.__file__)],
        width=gpt.model.hidden_dim,
        layers=gpt.model.n_layer,
        key_heads=gpt.model.head,
        head_dim=gpt.model.hidden_dim // gpt.model.head,
        numerics=Numerics.QUANTISED,
        mlx_port=MlxPort("studio.families.gpt_sovits.mlx_ports:Transformer", gpt.model),
        variant_of="transformer",
    )


def _latent_and_timbre(sovits: SovitsOutline) -> list[tuple[int, ...]]:
    return [(1, sovits.model.inter_channels, -1), (1, sovits.model.gin_channels, 1)]


def _spec(
    name: str,
    network: type[Network],
    file: WeightsFile,
    shapes: Sequence[Sequence[int]],
    *config: Path | SovitsOutline,
    id_inputs: int = 0,
    length: int = EXAMPLE_LENGTH,
    **traits: Any,
) -> Spec:
    def example() -> tuple[torch.Tensor, ...]:
        ones = [torch.ones([length if size < 0 else size for size in shape]) for shape in shapes]
        return tuple(tensor.long() if index < id_inputs else tensor for index, tensor in enumerate(ones))

    sources = [*_sources(network, file), *(path for path in config if isinstance(path, Path))]
    module = partial(load_network, partial(network, *config), file)
    return Spec(file.slot(name), module, example, shapes, sources, variant_of=name, **traits)


def _sources(network: type[Network], file: WeightsFile) -> list[Path]:
    return [file.path, Path(inspect.getfile(network)), Path(weights.__file__)]

"""Reads a GPT or SoVITS checkpoint's version and sizes without torch, and refuses unsupported versions by name."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from studio.core.errors import InputError
from studio.families.gpt_sovits.files import WeightsFile
from studio.families.gpt_sovits.pickles import TensorStub, read_structure, read_version_stamp

SYMBOL_COUNT = 732  # of v2 and later; v1 has fewer
CODE_COUNT = 1024  # semantic tokens, and the id of the one that ends a sentence
SUPPORTED_STAMPS = (None, "01", "05", "06")
UNSUPPORTED_STAMPS = {"00": "v1", "02": "v3", "03": "v3 LoRA", "04": "v4 LoRA"}
GPT_MARKER_KEY = "model.ar_text_embedding.word_embeddings.weight"
SOVITS_MARKER_KEY = "enc_p.text_embedding.weight"
SOVITS_MODULES = {"enc_p", "enc_q", "flow", "dec", "ref_enc", "ssl_proj", "quantizer"}
PRO_MODULES = {"sv_emb", "prelu", "ge_to512"}

Count = Annotated[int, Field(gt=0, le=128)]
Size = Annotated[int, Field(gt=0, le=65_536)]


class ConfigSection(BaseModel):
    """The base of the models that validate the config stored in a checkpoint."""

    model_config = ConfigDict(frozen=True, from_attributes=True)  # the trainer saves dicts or plain objects


class GptSizes(ConfigSection):
    """The GPT's dimensions, from the `model` section of its checkpoint's config."""

    hidden_dim: Size
    head: Count
    n_layer: Count
    phoneme_vocab_size: Size
    vocab_size: Literal[1025]


class GptConfig(ConfigSection):
    """The part of a GPT checkpoint's config that inference needs."""

    model: GptSizes


class SovitsSizes(ConfigSection):
    """The SoVITS networks' dimensions, from the `model` section of their checkpoint's config."""

    inter_channels: Size
    hidden_channels: Size
    filter_channels: Size
    gin_channels: Size
    n_heads: Count
    n_layers: Count
    kernel_size: Count
    resblock_kernel_sizes: tuple[Count, ...]
    resblock_dilation_sizes: tuple[tuple[Count, ...], ...]
    upsample_rates: tuple[Count, ...]
    upsample_kernel_sizes: tuple[Count, ...]
    upsample_initial_channel: Size


class SovitsAudioConfig(ConfigSection):
    """The sample rate and STFT sizes, from the `data` section of a SoVITS checkpoint's config."""

    sampling_rate: Size
    filter_length: Size
    hop_length: Size
    win_length: Size


class SovitsConfig(ConfigSection):
    """The part of a SoVITS checkpoint's config that inference needs."""

    model: SovitsSizes
    data: SovitsAudioConfig

    @model_validator(mode="after")
    def _frames_agree(self) -> Self:
        if math.prod(self.model.upsample_rates) != self.data.hop_length:
            raise ValueError("the vocoder does not make a frame's worth of samples")
        return self


@dataclass(frozen=True)
class GptInfo:
    """A GPT checkpoint that has been checked, with its network's dimensions."""

    file: WeightsFile
    model: GptSizes


@dataclass(frozen=True)
class SovitsInfo:
    """A SoVITS checkpoint that has been checked, with its dimensions, audio settings and version."""

    file: WeightsFile
    model: SovitsSizes
    data: SovitsAudioConfig
    is_pro: bool  # it also uses the speaker encoder


S = TypeVar("S", bound=ConfigSection)


def read_gpt_info(file: WeightsFile) -> GptInfo:
    """Check that the file holds supported GPT weights, and describe it."""
    with file.reading():
        tensors, config = _read_export(file)
        if SOVITS_MARKER_KEY in tensors:
            raise InputError(f"{file.path.name} holds SoVITS weights, not GPT weights; give it as sovits_weights.")
        _require_v2_symbols(file, tensors, GPT_MARKER_KEY)
        return GptInfo(file, _parse_config(GptConfig, config).model)


def read_sovits_info(file: WeightsFile) -> SovitsInfo:
    """Check that the file holds supported SoVITS weights, and describe it.

    The tensors tell the version, since a published or re-saved file has no stamp and its config may be wrong.
    """
    with file.reading():
        tensors, config = _read_export(file)
        if GPT_MARKER_KEY in tensors:
            raise InputError(f"{file.path.name} holds GPT weights, not SoVITS weights; give it as gpt_weights.")
        modules = {name.partition(".")[0] for name in tensors}
        if "cfm" in modules:
            raise _unsupported_version(file, "v3, v4 or later")
        _require_v2_symbols(file, tensors, SOVITS_MARKER_KEY)
        is_pro = bool(modules & PRO_MODULES)
        if unknown_modules := modules - SOVITS_MODULES - PRO_MODULES:
            raise _unsupported_version(file, f"an unknown version, with a part named {min(unknown_modules)[:40]!r}")
        settings = _parse_config(SovitsConfig, config)
        return SovitsInfo(file, settings.model, settings.data, is_pro)


def _read_export(file: WeightsFile) -> tuple[dict[str, TensorStub], Any]:
    """Return the tensor stubs and the config of a file that the trainer exported."""
    if (stamp := read_version_stamp(file.path)) not in SUPPORTED_STAMPS:
        raise _unsupported_version(file, UNSUPPORTED_STAMPS.get(str(stamp), f"an unknown version, stamped {stamp}"))
    match read_structure(file.path):
        case {"weight": dict(tensors), "config": config} if all(
            isinstance(name, str) and isinstance(tensor, TensorStub) for name, tensor in tensors.items()
        ):
            return tensors, config
    raise ValueError("it does not hold weights and a config")


def _require_v2_symbols(file: WeightsFile, tensors: dict[str, TensorStub], table: str) -> None:
    if table not in tensors:
        raise ValueError(f"it lacks the tensor {table}")
    if tensors[table].shape < (SYMBOL_COUNT,):
        raise _unsupported_version(file, "v1")


def _parse_config(kind: type[S], config: Any) -> S:
    try:
        return kind.model_validate(config)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "settings"
        raise ValueError(f"its config has no usable {place}") from None


def _unsupported_version(file: WeightsFile, version: str) -> InputError:
    return InputError(
        f"{file.path.name} is a GPT-SoVITS checkpoint of {version}, which the studio cannot run; "
        "use one of v2, v2Pro or v2ProPlus."
    )

"""The boundary between a family's networks and whatever runs them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn

    from studio.engines.context import Decoder

Stage = Callable[..., Any]  # tensors in; a tensor or a tuple of tensors out, wherever the engine keeps them
Lora = Mapping[str, tuple["Tensor", "Tensor", float]]  # a Linear's module path to (A, B, scale): W += scale * B @ A


class Numerics(Enum):
    """How far a stage may fall below float32 when the plan's precision is lower."""

    EXACT = auto()  # not at all: it is cheap, or everything after it inherits its error
    HALF = auto()  # to bf16: convolutions gain nothing from integer weights, and these overflow fp16
    QUANTISED = auto()  # all the way: large matrices


@dataclass(frozen=True)
class MlxPort:
    """A network written again for MLX, as `network(weights, config)`. It is named, so only that engine imports it."""

    network: str  # "module:class"
    config: Any


@dataclass(frozen=True)
class Padding:
    """How to lengthen every input along its first axis, the only one that varies, without changing the result."""

    fills: Sequence[int]  # for each input
    output_follows: int  # the input whose length the outputs have


@dataclass(frozen=True)
class DeviceHints:
    """What decides whether a traced stage suits a device that wants fp16 or fixed shapes."""

    padding: Padding | None = None
    needs_float32_sums: bool = False  # it turns autocast off somewhere, which tracing does not record


@dataclass(frozen=True)
class Spec:
    name: str
    module: Callable[[], "nn.Module"]  # not called when the engine has the stage cached
    example: Callable[[], tuple["Tensor", ...]]
    shapes: Sequence[Sequence[int]]  # of the inputs; -1 marks an axis that varies
    sources: Sequence[Path]  # the weights, configs and code that a cached conversion depends on
    numerics: Numerics = Numerics.EXACT
    lora_targets: Sequence[str] = ()  # module paths that a LoRA may change
    once_per_job: bool = False  # its weights need not stay in memory, or on the device
    mlx_port: MlxPort | None = None
    evictable: bool = False  # it leaves a graphics card while a stage that needs the room runs
    working_bytes: Callable[..., int] | None = None  # from its inputs, at any precision, if that can fill a card
    device_hints: DeviceHints = DeviceHints()
    avoids_mps: bool = False  # beside MLX, it runs on the CPU
    gives_waveform: bool = False  # its errors are heard as they are, so the self-check allows it less
    variant_of: str = ""  # the stage's name, where `name` also says whose weights it has


@dataclass(frozen=True)
class DecoderSpec:
    """A network that remembers what it was fed: `module(x, positions, attend)` gives one tensor.

    x is [B, T, width] and positions [B, T]. Each layer calls `attend` once (`nn/attention.py`), which holds the cache.
    """

    name: str
    module: Callable[[], "nn.Module"]
    sources: Sequence[Path]
    width: int
    layers: int
    key_heads: int
    head_dim: int
    numerics: Numerics = Numerics.EXACT
    window: int | None = None  # a step sees this many, itself included, and older ones leave the cache
    mlx_port: MlxPort | None = None
    gives_waveform: bool = False
    variant_of: str = ""
    may_overflow_fp16: bool = False  # so it computes in fp16 only when that is the plan's precision


@dataclass(frozen=True)
class GraphSpec:
    """A network published as an ONNX graph. Each of its random draws becomes one more input: a flat pool of noise."""

    name: str
    path: Path


class Engine(Protocol):
    @property
    def compile_s(self) -> float:
        """Spent so far on stages that were not cached."""

    def stage(self, spec: Spec) -> Stage: ...

    def decoder(self, spec: DecoderSpec) -> "Decoder": ...

    def graph(self, spec: GraphSpec) -> Callable[..., "np.ndarray"]: ...

    def set_lora(self, lora: Lora) -> None:
        """Replace the LoRA on every stage. An empty one gives exactly the base model."""

    def capture(self, step: Stage) -> Stage:
        """`step` as a CUDA graph for each shape of its inputs; on an engine that has no graphs, `step` itself.

        It gets its inputs on the device. It must read no value back, and give the same if it is run twice.
        """


def stage_name(spec: Spec | DecoderSpec) -> str:
    """Return the name by which the self-check knows a stage, which is the same for every version and fine-tune."""
    return spec.variant_of or spec.name


def bucket_length(length: int, least: int, an_octave: int) -> int:
    """The length to pad to, so that few shapes serve all: a multiple of `least`, and at most so many a doubling."""
    unit = max(least, 2 ** length.bit_length() // (2 * an_octave))
    return -(-length // unit) * unit

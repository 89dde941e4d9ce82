"""This module defines the interface between a family's networks and the engines that run them.

A family describes each network with a `Spec`, a `DecoderSpec` or a `GraphSpec`, and the engine returns something to
call.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn

    from studio.engines.context import Decoder

# A stage takes tensors, and returns a tensor or a tuple of tensors on whichever device the engine uses.
Stage = Callable[..., Any]
# A LoRA maps the module path of a Linear layer to (A, B, scale), meaning W += scale * B @ A.
Lora = Mapping[str, tuple["Tensor", "Tensor", float]]


class Numerics(Enum):
    """This setting says how far below float32 a stage may run when the plan has a lower precision."""

    EXACT = auto()  # always float32: the stage is cheap, or everything after it inherits its error
    HALF = auto()  # down to bf16: convolutions gain nothing from integer weights, and these overflow fp16
    QUANTISED = auto()  # down to the plan's precision, integers included: for large matrices


@dataclass(frozen=True)
class MlxPort:
    """A reference to a network's MLX implementation, which is built as `network(weights, config)`.

    The class is given by name so that only the MLX engine imports it.
    """

    network: str  # "module:class"
    config: Any


@dataclass(frozen=True)
class NumbaPort:
    """A reference to a decoder's Numba implementation, which runs it at int8 on an x86 CPU.

    It is built as `network(weights, config)`, and is called like the torch module, but with x as [B * T, width] and
    with no memory. The class is given by name so that Numba is imported only where it is used.
    """

    network: str  # "module:class"
    config: Any


@dataclass(frozen=True)
class Padding:
    """This rule tells an engine how to pad a stage's inputs to a fixed length without changing the result.

    Every input is padded along its first axis, which must be the only one that varies.
    """

    fills: Sequence[int]  # the padding value of each input
    output_follows: int  # the index of the input whose length the outputs have


@dataclass(frozen=True)
class DeviceHints:
    """These facts decide whether a traced stage can run with 16-bit arithmetic, or with fixed shapes."""

    padding: Padding | None = None
    needs_float32_sums: bool = False  # the stage turns autocast off somewhere, which tracing does not record
    tolerates_bf16: bool = False  # at int8, everything between its matrix multiplications may be bf16


@dataclass(frozen=True)
class Spec:
    """A spec describes one stateless network, so that any engine can build, convert, cache and check it."""

    name: str
    module: Callable[[], "nn.Module"]  # not called when the engine has the stage cached
    example: Callable[[], tuple["Tensor", ...]]  # returns small inputs for tracing
    shapes: Sequence[Sequence[int]]  # the shapes of the inputs; -1 marks an axis that varies
    sources: Sequence[Path]  # the weights, configs and code that a cached conversion depends on
    numerics: Numerics = Numerics.EXACT
    lora_targets: Sequence[str] = ()  # module paths that a LoRA may change
    once_per_job: bool = False  # its weights need not stay in memory, or on the device
    mlx_port: MlxPort | None = None
    evictable: bool = False  # it is moved off the GPU while a stage that needs the memory runs
    # For a stage that can fill a GPU, this estimates the working memory from the inputs, at any precision.
    working_bytes: Callable[..., int] | None = None
    device_hints: DeviceHints = DeviceHints()
    avoids_mps: bool = False  # under an MLX plan, it runs on the CPU rather than on MPS
    gives_waveform: bool = False  # its errors are directly audible, so the self-check has a tighter bound
    long_convolutions: bool = False  # most of its time goes to them, so a CPU may run them in the frequency domain
    variant_of: str = ""  # the stage's plain name, if `name` also identifies a version or a fine-tune


@dataclass(frozen=True)
class DecoderSpec:
    """A decoder spec describes a network that runs step by step with a KV cache.

    `module(x, positions, attend, *memory)` returns one tensor, where x is [B, T, width] and positions is [B, T]. Each
    layer calls `attend` once (see `nn/attention.py`). The engine supplies `attend`, which holds the cache. `memory` is
    what every step of a request reads unchanged, such as an encoder's keys and values.
    """

    name: str
    module: Callable[[], "nn.Module"]
    sources: Sequence[Path]
    width: int
    layers: int
    key_heads: int
    head_dim: int
    numerics: Numerics = Numerics.EXACT
    window: int | None = None  # sliding-window attention: the steps that a step sees, itself included
    mlx_port: MlxPort | None = None
    gives_waveform: bool = False
    variant_of: str = ""
    may_overflow_fp16: bool = False  # if so, it computes in fp16 only when that is the plan's precision
    memory_shapes: Sequence[Sequence[int]] = ()  # each begins with the batch; -1 marks an axis that varies
    numba_port: NumbaPort | None = None


@dataclass(frozen=True)
class OperationOutput:
    """The output of a graph's first operation of one type, as OpenVINO names the types."""

    type: str


@dataclass(frozen=True)
class ConvolutionInput:
    """The input of a graph's first convolution that has a kernel of this length."""

    kernel: int


GraphTensor = str | OperationOutput | ConvolutionInput  # a string is the tensor's name


@dataclass(frozen=True)
class GraphSpec:
    """A graph spec describes a network published as an ONNX graph, or the part of it between some tensors.

    It takes `inputs`, then those of the graph's own inputs that it still needs, and then a flat array of noise for each
    random draw in it.
    """

    name: str
    path: Path
    inputs: Sequence[GraphTensor] = ()
    outputs: Sequence[GraphTensor] = ()  # the graph's first output, unless any are given
    numerics: Numerics = Numerics.EXACT
    long_convolutions: bool = False


class Engine(Protocol):
    """An engine turns the descriptions of networks into callables that run on one device at one precision."""

    @property
    def compile_s(self) -> float:
        """Return the seconds spent so far on converting and compiling stages that were not cached."""

    def stage(self, spec: Spec) -> Stage:
        """Build a stateless network, and return the function that runs it."""

    def decoder(self, spec: DecoderSpec) -> "Decoder":
        """Build a network that has a KV cache."""

    def graph(self, spec: GraphSpec) -> Callable[..., tuple["np.ndarray", ...]]:
        """Build an ONNX graph, and return a function that runs it on NumPy arrays."""

    def set_lora(self, lora: Lora) -> None:
        """Replace the LoRA on every stage. An empty one restores the base model exactly."""

    def capture(self, step: Stage) -> Stage:
        """Wrap `step` in a CUDA graph for each input shape. An engine without graphs returns `step` itself.

        The step gets its inputs on the device. It must not read a value back to the CPU, and it must give the same
        result when it is run twice.
        """


def stage_name(spec: Spec | DecoderSpec) -> str:
    """Return the name by which the self-check knows a stage, which is the same for every version and fine-tune."""
    return spec.variant_of or spec.name


def bucket_length(length: int, min_unit: int, buckets_per_octave: int) -> int:
    """Round a length up, so that a few padded shapes serve all inputs.

    The result is a multiple of `min_unit`, and takes at most `buckets_per_octave` values as the length doubles.
    """
    unit = max(min_unit, 2 ** length.bit_length() // (2 * buckets_per_octave))
    return -(-length // unit) * unit

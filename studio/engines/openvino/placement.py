"""This module decides the device, the weight format and the OpenVINO settings of each stage under a plan."""

from dataclasses import dataclass, replace
from typing import Any

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, GraphSpec, Numerics, Spec

ACTIVATION_GROUP_SIZE = 128  # values that share a scale when a CPU multiplies in int8; the fastest for long inputs
# This limits a stage's cached kernels of each kind. By default OpenVINO keeps those for every input length that it has
# met, which is 12 MB for each Piper sentence.
MAX_CACHED_KERNELS = 128
NPU_WIDE_LAYERS = "compute-layers-with-higher-precision=Sqrt,Power,ReduceMean,Add_RMSNorm"  # squares overflow fp16


@dataclass(frozen=True)
class ConversionFormat:
    """The format that a stage is converted to: its type of weights, and the graph rewrites that apply."""

    weights: str = "float"  # or int8, or int4
    symmetric: bool = False  # integers with no zero point
    separate_tables: bool = False  # sines and cosines are inputs, since 16 bits cannot hold a late position's angle
    rotated: bool = False  # large matrix multiplications are rewritten by `int8_matmul.py`
    for_vnni: bool = False  # those multiplications are for a CPU with VNNI
    fourier: str = ""  # the arithmetic of long convolutions, if `fast_convolution.py` rewrites them
    for_gpu: bool = False  # convolutions with float weights are not rewritten for a CPU

    def __str__(self) -> str:
        flags = {
            "symmetric": self.symmetric,
            "tables": self.separate_tables,
            "rotated": self.rotated,
            "vnni": self.for_vnni,
            f"fourier-{self.fourier}": self.fourier,
            "gpu": self.for_gpu,
        }
        return "-".join([self.weights, *(name for name, is_set in flags.items() if is_set)])


@dataclass(frozen=True)
class Placement:
    """A placement says where and how one stage runs: its OpenVINO device, its arithmetic and its conversion format."""

    device: str
    arithmetic: str  # always stated, since by default OpenVINO computes in 16 bits wherever the chip can
    form: ConversionFormat
    max_cached_kernels: int | None = MAX_CACHED_KERNELS  # None leaves OpenVINO's default
    generates_kernels: bool = True  # whether OpenVINO may fuse operations into kernels that it writes for each shape

    @property
    def is_static(self) -> bool:
        """Return whether the device supports only fixed shapes."""
        return self.device.startswith("NPU")

    def on_cpu(self) -> "Placement":
        """Return this placement moved to the CPU. The format stays, so nothing is converted again."""
        return replace(self, device="CPU", arithmetic="f32")

    def settings(self) -> dict[str, Any]:
        """Return the properties to pass to `compile_model`."""
        if self.is_static:  # an NPU always computes in fp16
            return {"PERFORMANCE_HINT": "LATENCY", "NPU_COMPILATION_MODE_PARAMS": NPU_WIDE_LAYERS}
        # By default, OpenVINO keeps a KV cache in 8 bits at every precision.
        settings: dict[str, Any] = {"INFERENCE_PRECISION_HINT": self.arithmetic, "KV_CACHE_PRECISION": self.arithmetic}
        settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
        if self.device == "CPU":
            settings["CACHE_MODE"] = "OPTIMIZE_SIZE"  # keeps a second copy of the weights out of the compiled blob
            settings["ENABLE_CPU_PINNING"] = False  # with pinning, every worker's main thread takes the first core
            if self.max_cached_kernels is not None:
                settings["CPU_RUNTIME_CACHE_CAPACITY"] = self.max_cached_kernels
            if not self.generates_kernels:
                settings["SNIPPETS_MODE"] = "DISABLE"
            if self.form.weights != "float":
                group = 0 if self.form.rotated else ACTIVATION_GROUP_SIZE  # only VNNI makes use of one
                settings |= {"DYNAMIC_QUANTIZATION_GROUP_SIZE": group, "KV_CACHE_PRECISION": "f16"}
        return settings


def lacks_vnni() -> bool:
    """Return whether this is an x86 CPU with AVX2 but no int8 dot product. OpenVINO does not report that."""
    import torch

    has = torch.cpu.get_capabilities().get
    return bool(has("avx2")) and not (has("avx_vnni") or has("avx512_vnni"))


def runs_on_numba(spec: DecoderSpec, plan: Plan) -> bool:
    """Return whether a decoder is left to its Numba port, which reads weights twice as fast as OpenVINO does."""
    import torch

    is_int8_on_cpu = plan.precision == "int8" and not plan.device.startswith("gpu")  # an NPU takes no decoders
    has_port = spec.numba_port is not None and spec.numerics is not Numerics.EXACT
    has = torch.cpu.get_capabilities().get
    return has_port and is_int8_on_cpu and bool(has("avx2") and has("f16c"))  # a virtual machine may hide either


def place_stage(
    spec: Spec | DecoderSpec | GraphSpec, plan: Plan, cpu_has_bf16: bool, cpu_lacks_vnni: bool = False
) -> Placement:
    """Return a stage's placement under a plan. This is a pure function, which queries no device."""
    device = plan.device.upper()
    if isinstance(spec, GraphSpec):  # an ONNX graph is a whole model, so it goes to the GPU even in float32
        if device.startswith("GPU"):
            return Placement(device, "f32", ConversionFormat(for_gpu=True))
        arithmetic = _cpu_arithmetic(spec.numerics, plan.precision, cpu_has_bf16)
        form = ConversionFormat(fourier=arithmetic if spec.long_convolutions else "")
        # Every sentence has a new length, and generating kernels for it takes longer than they save.
        return Placement("CPU", arithmetic, form, generates_kernels=False)
    lowered = spec.numerics is Numerics.QUANTISED and plan.precision != "fp32"
    weights = plan.precision if lowered and plan.precision in ("int8", "int4") else "float"
    takes_fp16 = lowered and not _needs_float32(spec, plan)
    if device.startswith("GPU") and spec.numerics is not Numerics.EXACT:
        form = ConversionFormat(weights, separate_tables=takes_fp16, for_gpu=weights == "float")
        return Placement(device, "f16" if takes_fp16 else "f32", form)
    if device.startswith("NPU") and takes_fp16 and isinstance(spec, Spec) and spec.device_hints.padding:
        return Placement(device, "f16", ConversionFormat(weights, symmetric=weights != "float", separate_tables=True))
    arithmetic = _cpu_arithmetic(spec.numerics, plan.precision, cpu_has_bf16)
    if isinstance(spec, DecoderSpec):
        # A decoder is bound by reading its weights, which takes a tenth to a third less time with no zero point.
        form = ConversionFormat(weights, symmetric=weights == "int8")
        # Its kernels are small, and recur. Generated attention repacks all of a memory's keys, which doubles a step.
        return Placement("CPU", arithmetic, form, max_cached_kernels=None, generates_kernels=not spec.memory_shapes)
    if weights == "int8" and cpu_lacks_vnni:
        return Placement("CPU", arithmetic, ConversionFormat(weights, rotated=True))
    if weights == "int8" and cpu_has_bf16 and spec.device_hints.tolerates_bf16:
        # With float32 between the multiplications, the rotation would cost nearly all that it saves.
        return Placement("CPU", "bf16", ConversionFormat(weights, separate_tables=True, rotated=True, for_vnni=True))
    return Placement("CPU", arithmetic, ConversionFormat(weights, fourier=arithmetic if spec.long_convolutions else ""))


def _needs_float32(spec: Spec | DecoderSpec, plan: Plan) -> bool:
    """Return whether a stage must not compute in fp16.

    A stage with a LoRA must not, because the converter may read its tables' length from an adapted layer, and then they
    cannot be split off. A stage that sets `tolerates_bf16` is known to be free of that.
    """
    if isinstance(spec, DecoderSpec):
        return spec.may_overflow_fp16 and plan.precision != "fp16"
    return spec.device_hints.needs_float32_sums or bool(spec.lora_targets)


def _cpu_arithmetic(numerics: Numerics, precision: str, has_bf16: bool) -> str:
    if numerics is Numerics.EXACT or precision == "fp32":
        return "f32"
    return "bf16" if precision == "bf16" or (numerics is Numerics.HALF and has_bf16) else "f32"

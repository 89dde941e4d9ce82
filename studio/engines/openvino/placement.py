"""Where each stage runs under a plan, and with which settings. `place` asks no device."""

from dataclasses import dataclass, replace
from typing import Any

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, GraphSpec, Numerics, Spec

ACTIVATION_GROUP = 128  # values that share a scale when a CPU multiplies in int8; the fastest for long inputs
KERNELS_KEPT = 128  # of a kind, for a stage. Left alone, those of every length met stay: 12 MB for a Piper sentence
NPU_WIDE_LAYERS = "compute-layers-with-higher-precision=Sqrt,Power,ReduceMean,Add_RMSNorm"  # squares overflow fp16


@dataclass(frozen=True)
class ConversionFormat:
    """What a stage is converted to."""

    weights: str = "float"  # or int8, or int4
    symmetric: bool = False  # integers with no zero point
    tables_apart: bool = False  # sines and cosines are inputs, since fp16 cannot hold a late position's angle
    rotated: bool = False  # large products are rewritten by `openvino_products`

    def __str__(self) -> str:
        return self.weights + "-symmetric" * self.symmetric + "-tables" * self.tables_apart + "-rotated" * self.rotated


@dataclass(frozen=True)
class Placement:
    device: str
    arithmetic: str  # always stated: left alone, OpenVINO computes in 16 bits wherever the chip can
    form: ConversionFormat
    kernels_kept: int | None = KERNELS_KEPT  # none for no limit of ours

    @property
    def is_static(self) -> bool:
        return self.device.startswith("NPU")

    def on_cpu(self) -> "Placement":
        """For what the device cannot take. The form stays, so nothing is converted again."""
        return replace(self, device="CPU", arithmetic="f32")

    def settings(self) -> dict[str, Any]:
        if self.is_static:  # it computes in fp16 whatever it is told
            return {"PERFORMANCE_HINT": "LATENCY", "NPU_COMPILATION_MODE_PARAMS": NPU_WIDE_LAYERS}
        # Left alone, a decoder's cache is 8-bit at every precision.
        settings: dict[str, Any] = {"INFERENCE_PRECISION_HINT": self.arithmetic, "KV_CACHE_PRECISION": self.arithmetic}
        settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = 0
        if self.device == "CPU":
            settings["CACHE_MODE"] = "OPTIMIZE_SIZE"  # keeps a second copy of the weights out of the compiled blob
            settings["ENABLE_CPU_PINNING"] = False  # or every worker's main thread takes the first core
            if self.kernels_kept is not None:
                settings["CPU_RUNTIME_CACHE_CAPACITY"] = self.kernels_kept
            if self.form.weights != "float":
                group = 0 if self.form.rotated else ACTIVATION_GROUP  # only VNNI makes use of one
                settings |= {"DYNAMIC_QUANTIZATION_GROUP_SIZE": group, "KV_CACHE_PRECISION": "f16"}
        return settings


def lacks_vnni() -> bool:
    """Whether this is an x86 CPU that has AVX2, but no instruction for int8 products. OpenVINO does not tell."""
    import torch

    has = torch.cpu.get_capabilities().get
    return bool(has("avx2")) and not (has("avx_vnni") or has("avx512_vnni"))


def place_stage(
    spec: Spec | DecoderSpec | GraphSpec, plan: Plan, cpu_has_bf16: bool, cpu_lacks_vnni: bool = False
) -> Placement:
    device = plan.device.upper()
    if isinstance(spec, GraphSpec):  # a whole model, so it is never left behind for being exact
        return Placement(device if device.startswith("GPU") else "CPU", "f32", ConversionFormat(), kernels_kept=0)
    lowered = spec.numerics is Numerics.QUANTISED and plan.precision != "fp32"
    weights = plan.precision if lowered and plan.precision in ("int8", "int4") else "float"
    takes_fp16 = lowered and not _needs_float32(spec, plan)
    if device.startswith("GPU") and spec.numerics is not Numerics.EXACT:
        return Placement(device, "f16" if takes_fp16 else "f32", ConversionFormat(weights, tables_apart=takes_fp16))
    if device.startswith("NPU") and takes_fp16 and isinstance(spec, Spec) and spec.device_hints.padding:
        return Placement(device, "f16", ConversionFormat(weights, symmetric=weights != "float", tables_apart=True))
    if isinstance(spec, DecoderSpec):  # it waits on reading weights; with no zero point, a tenth to a third less
        form, kernels_kept = (
            ConversionFormat(weights, symmetric=weights == "int8"),
            None,
        )  # its kernels are small, and recur
    else:
        form, kernels_kept = ConversionFormat(weights, rotated=weights == "int8" and cpu_lacks_vnni), KERNELS_KEPT
    return Placement("CPU", _cpu_arithmetic(spec.numerics, plan.precision, cpu_has_bf16), form, kernels_kept)


def _needs_float32(spec: Spec | DecoderSpec, plan: Plan) -> bool:
    """Tables cannot be cut from a stage with a LoRA, since the converter may read their length off an adapted layer."""
    if isinstance(spec, DecoderSpec):
        return spec.may_overflow_fp16 and plan.precision != "fp16"
    return spec.device_hints.needs_float32_sums or bool(spec.lora_targets)


def _cpu_arithmetic(numerics: Numerics, precision: str, has_bf16: bool) -> str:
    if numerics is Numerics.EXACT or precision == "fp32":
        return "f32"
    return "bf16" if precision == "bf16" or (numerics is Numerics.HALF and has_bf16) else "f32"

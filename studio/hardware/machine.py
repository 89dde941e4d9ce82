"""This module describes the computer's hardware. The facts come from `probe.py`, which runs once in a subprocess."""

import json
import platform
import re
import subprocess
import threading
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import psutil
from pydantic import BaseModel, ConfigDict

from studio.core.log import logger
from studio.core.processes import start_module

PROBE_TIMEOUT_S = 120
PACKAGES = ("tonewright", "torch", "openvino", "nncf", "numba", "mlx", "transformers", "diffusers", "gradio")
AMD_WITH_BF16 = re.compile(r"gfx(908|90a|9[45]|1[1-9])")  # CDNA, and RDNA from its third generation
_probe_lock = threading.Lock()


class CudaGpu(BaseModel):
    """A GPU that PyTorch reaches as a "cuda" device, which is an NVIDIA card or an AMD card under ROCm."""

    model_config = ConfigDict(frozen=True)

    name: str
    memory_gb: float
    capability: float  # the CUDA compute capability
    amd_architecture: str = ""  # such as gfx1100; empty for NVIDIA
    integrated: bool = False

    @property
    def bf16(self) -> bool:
        return bool(AMD_WITH_BF16.match(self.amd_architecture)) if self.amd_architecture else self.capability >= 8


class IntelGpu(BaseModel):
    """An Intel GPU that OpenVINO can use, either integrated or discrete."""

    model_config = ConfigDict(frozen=True)

    name: str
    device: str = "gpu"
    memory_gb: float | None = None  # None if it shares main memory


class Machine(BaseModel):
    """This description lists a computer's CPU, memory, GPUs and drivers, and the engines that work on it."""

    model_config = ConfigDict(frozen=True)

    cpu: str
    cores: int
    memory_gb: float
    cpu_bf16: bool = False
    openvino: bool = False
    intel_gpus: tuple[IntelGpu, ...] = ()
    intel_npu: str | None = None
    mlx: bool = False
    apple_gpu: str | None = None
    nvidia_driver: bool = False
    cuda: tuple[CudaGpu, ...] = ()
    drivers: dict[str, str] = {}

    def __str__(self) -> str:
        graphics = [f"{gpu.name} ({gpu.memory_gb:.0f} GB)" for gpu in self.cuda]
        graphics += [*(gpu.name for gpu in self.intel_gpus), self.intel_npu or ""]
        parts = [self.cpu, f"{self.cores} cores", f"{self.memory_gb:.0f} GB of memory", *graphics]
        return ", ".join(filter(None, parts))


def this_machine() -> Machine:
    """Return the description of this computer. The first call probes the hardware, which can take seconds."""
    with _probe_lock:
        return _probe_machine()


@cache
def installed_versions() -> dict[str, str]:
    """Return the installed versions of the studio and of the libraries that it mainly depends on."""
    installed = {}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            installed[package] = version(package)
    return installed


def free_memory_gb() -> float:
    return psutil.virtual_memory().available / 1e9


@cache
def _probe_machine() -> Machine:
    with start_module("studio.hardware.probe") as probe:
        try:
            output, errors = probe.communicate(timeout=PROBE_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            probe.kill()
            output, errors = probe.communicate()
    if errors:
        logger.warning("Probing the hardware: {}", errors.decode(errors="replace"))
    facts: dict[str, Any] = {
        "cpu": platform.processor() or platform.machine(),
        "cores": max(psutil.cpu_count(logical=False) or 0, min(psutil.cpu_count() or 1, 2)),
        "memory_gb": psutil.virtual_memory().total / 1e9,
    }
    for line in output.splitlines():
        if line.startswith(b"{"):  # drivers may print other lines
            found = json.loads(line)
            facts |= found | {"drivers": facts.get("drivers", {}) | found.get("drivers", {})}
    return Machine(**facts)

"""This program asks each framework which devices it can use, and prints the answers as JSON lines.

It runs as a separate process so that a faulty driver cannot crash the studio.
"""

import json
import runpy
import shutil
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def openvino_devices() -> dict[str, Any]:
    import openvino

    core = openvino.Core()
    names = {device: core.get_property(device, "FULL_DEVICE_NAME") for device in core.available_devices}
    gpus = [device for device, name in names.items() if device.startswith("GPU") and "Intel" in name]
    drivers = {}
    for device in [*gpus, *(device for device in names if device.startswith("NPU"))]:
        with suppress(RuntimeError):  # a GPU supports this property without listing it
            drivers[f"Intel {device}"] = str(core.get_property(device, f"{device[:3]}_DRIVER_VERSION"))

    def describe_gpu(device: str) -> dict[str, Any]:
        discrete = core.get_property(device, "DEVICE_TYPE") == openvino.properties.device.Type.DISCRETE
        memory_gb = core.get_property(device, "GPU_DEVICE_TOTAL_MEM_SIZE") / 1e9 if discrete else None
        return {"name": names[device], "device": device.lower().removesuffix(".0"), "memory_gb": memory_gb}

    return {
        "openvino": True,
        "cpu": core.get_property("CPU", "FULL_DEVICE_NAME").strip(),
        "cpu_bf16": "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
        "intel_gpus": [describe_gpu(device) for device in gpus],
        "intel_npu": names.get("NPU"),
        "drivers": dict(sorted(drivers.items())),
    }


def cuda_devices() -> dict[str, Any]:
    if _hip_version() or not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):
        return {}  # this avoids importing torch, which is slow
    import torch

    gpus = [_describe(gpu) for gpu in _list_torch_gpus()]
    drivers = {"CUDA in PyTorch": torch.version.cuda or "none"}
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        drivers["NVIDIA"] = subprocess.check_output(query, text=True, timeout=30).partition("\n")[0]
    return {"nvidia_driver": True, "cuda": gpus, "drivers": drivers}


def rocm_devices() -> dict[str, Any]:
    if not (hip := _hip_version()):
        return {}
    gpus = [
        _describe(gpu) | {"amd_architecture": gpu.gcnArchName, "integrated": bool(gpu.is_integrated)}
        for gpu in _list_torch_gpus()
    ]
    return {"cuda": gpus, "drivers": {"ROCm in PyTorch": hip}}


def _hip_version() -> str | None:
    """Return the ROCm version from torch's `version.py`, since importing torch takes seconds."""
    spec = find_spec("torch")
    return runpy.run_path(str(Path(spec.origin).with_name("version.py")))["hip"] if spec and spec.origin else None


def _list_torch_gpus() -> list[Any]:
    import torch

    # `device_count` alone would include the cards whose driver is too old.
    usable = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.cuda.get_device_properties(index) for index in range(usable)]


def _describe(gpu: Any) -> dict[str, Any]:
    return {"name": gpu.name, "memory_gb": gpu.total_memory / 1e9, "capability": gpu.major + gpu.minor / 10}


def mlx_devices() -> dict[str, Any]:
    if not find_spec("mlx"):
        return {}
    import mlx.core as mx

    return {"mlx": True, "apple_gpu": mx.device_info()["device_name"] if mx.metal.is_available() else None}


if __name__ == "__main__":
    import traceback

    for probe in (openvino_devices, cuda_devices, rocm_devices, mlx_devices):
        try:
            print(json.dumps(probe()), flush=True)
        except Exception:  # noqa: BLE001
            traceback.print_exc()

"""Measure this computer's peak matrix multiplication speed for each engine and precision, and its memory bandwidth.

    .venv/bin/python benchmarks/ceilings.py [DEVICE]

Each figure is the best of several shapes, settings and runs. The device is "cpu" or "cuda".
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache, partial
from itertools import product

import nncf
import numpy as np
import openvino as ov
import openvino.opset13 as op
import torch

from studio.engines.openvino.int8_matmul import multiply_in_integers
from studio.engines.openvino.placement import ConversionFormat, Placement, lacks_vnni
from studio.hardware.machine import this_machine
from studio.nn.numba_matmul import PANEL, multiply

SHAPES = [(256, 1024, 3072), (256, 2560, 2560), (1024, 2048, 2048)]  # rows, inputs, outputs
GROUPS = (32, 128, 256, 512)  # of activations that share a scale
READ_BYTES = 2**30  # far past any cache
BUDGET_S = 0.2
nncf.disable_logging()


def time_best_run(work: Callable[[], object]) -> float:
    times = list[float]()
    deadline = time.perf_counter() + BUDGET_S
    while len(times) < 4 or time.perf_counter() < deadline:
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times)


@cache
def gemm_gflops(engine: str, arithmetic: str, device: str = "cpu") -> float:
    """Return the best speed of a matrix multiplication in GFLOP/s. `arithmetic` is f32, bf16, f16 or int8."""
    matmuls = _openvino_matmuls if engine == "openvino" else partial(_torch_matmuls, device)
    scale = 4 if device.startswith("cuda") else 1
    shapes = [tuple(scale * size for size in shape) for shape in SHAPES]
    return max(2e-9 * np.prod(shape) / time_best_run(work) for shape in shapes for work in matmuls(arithmetic, *shape))


@cache
def bandwidth_gbs(device: str = "cpu") -> float:
    block = torch.ones(READ_BYTES // 4, device=device)
    readers: list[Callable[[], object]] = [block.sum, partial(torch.mv, block.view(-1, 4096), block[:4096])]
    if device == "cpu":  # the decoders' kernel prefetches, and so reads more quickly than PyTorch
        panels = block.numpy().view(np.int8).reshape(-1, 2048, PANEL, 2)
        scales = np.ones(len(panels) * PANEL, np.float32)
        readers.append(partial(multiply, np.ones((1, 4096), np.float32), panels, scales, scales))
    return 1e-9 * READ_BYTES / min(map(time_best_run, readers))


def _torch_matmuls(device: str, arithmetic: str, rows: int, inputs: int, outputs: int) -> Iterator[Callable]:
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16, "int8": torch.int8}[arithmetic]
    x, weight = (torch.randn(size, inputs, device=device).to(dtype) for size in (rows, outputs))
    yield partial(torch._int_mm if arithmetic == "int8" else torch.mm, x, weight.T)


def _openvino_matmuls(arithmetic: str, rows: int, inputs: int, outputs: int) -> Iterator[Callable]:
    x = op.parameter([-1, inputs], np.float32)
    generator = np.random.default_rng(0)
    weight = op.constant(generator.standard_normal((outputs, inputs), np.float32))
    model = ov.Model([op.matmul(x, weight, False, True)], [x])
    variants = [(model, Placement("CPU", arithmetic, ConversionFormat()).settings())]
    if arithmetic == "int8":
        modes = ("INT8_SYM", "INT8_ASYM")
        settings = Placement("CPU", "f32", ConversionFormat("int8")).settings()
        with redirect_stdout(None):  # NNCF prints tables and progress bars
            models = [nncf.compress_weights(model.clone(), mode=nncf.CompressWeightsMode[mode]) for mode in modes]
        variants = [
            (one, settings | {"DYNAMIC_QUANTIZATION_GROUP_SIZE": size}) for one, size in product(models, GROUPS)
        ]
        multiply_in_integers(model, for_vnni=not lacks_vnni())
        variants.append((model, settings))
    for one, settings in variants:
        request = ov.Core().compile_model(one, "CPU", settings).create_infer_request()
        values = generator.standard_normal((rows, inputs), np.float32)
        yield partial(request.infer, [values], share_inputs=True, share_outputs=True)


if __name__ == "__main__":
    where = sys.argv[1] if sys.argv[1:] else "cpu"
    print(f"Reading: {bandwidth_gbs(where):.0f} GB/s")
    for name, kind in product(["torch", "openvino"] if where == "cpu" else ["torch"], ["f32", "bf16", "int8"]):
        if (name, kind) == ("openvino", "bf16") and not this_machine().cpu_bf16:
            continue  # OpenVINO would silently compute in float32
        print(f"{name} {kind}: {gemm_gflops(name, kind, where):.0f} GFLOP/s", flush=True)

"""This module multiplies by int8 or int16 weights on a CPU, at the speed at which its memory can be read.

A decoder's step does little but read its weights. A core reads quickest from one stream that it is told to fetch far
ahead, so the weights are stored in the order of their use: in panels of a few outputs, with their inputs in pairs.
The input is rounded to 16 bits, which is near enough to exact, and which AVX2 multiplies as well as VNNI does.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic

# A tile's sums must fit in the registers. Its width is two of them.
HAS_AVX512 = "+avx512bw" in (numba.config.CPU_FEATURES or codegen.get_host_cpu_features())
PANEL, TILE_ROWS = (32, 8) if HAS_AVX512 else (16, 4)
CACHE_LINE_BYTES = 64
PREFETCH_BYTES = 4096
ROWS_PER_PASS = 192  # of a long input, so that they stay in the cache while every panel meets them
# Inputs and weights are scaled to at most these L2 norms. No sum exceeds their product, so none overflows 32 bits.
INPUT_NORM, WEIGHT_NORM = 32_000, 64_000
# These let loops be vectorised. Unlike the rest of `fastmath`, they keep a NaN, which the self-check looks for.
# Each file of kernels has its own copy, because Numba's cache sees no change in another file.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Kernels state their types, so that each is compiled once, when it is imported.
ROWS = numba.float32[:, ::1]
VECTOR = numba.types.Array(numba.float32, 1, "C", readonly=True)
INT8_PANELS, INT16_PANELS = (numba.types.Array(kind, 4, "C", readonly=True) for kind in (numba.int8, numba.int16))


def pack_matrix(matrix: np.ndarray, dtype: type[np.signedinteger]) -> tuple[np.ndarray, np.ndarray]:
    """Round float32 weights [outputs, inputs] to int8 or int16, with a scale for each output.

    Return the panels, [panels, inputs / 2, PANEL, 2], and the scales.
    """
    by_peak = np.abs(matrix).max(1, initial=1e-30) / np.float32(np.iinfo(dtype).max)
    scales = np.maximum(by_peak, np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) / np.float32(WEIGHT_NORM))
    integers = np.rint(matrix / scales[:, None]).astype(dtype)
    integers = np.pad(integers, [(0, -len(matrix) % PANEL), (0, matrix.shape[1] % 2)])
    return np.ascontiguousarray(integers.reshape(-1, PANEL, integers.shape[1] // 2, 2).swapaxes(1, 2)), scales


def _pair_products(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """Multiply two vectors of int16 and add neighbouring products. LLVM makes this one instruction a register."""
    wide = ir.VectorType(ir.IntType(32), 2 * PANEL)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    halves = ir.VectorType(ir.IntType(32), PANEL)
    evens, odds = (builder.shuffle_vector(products, products, halves([*range(i, 2 * PANEL, 2)])) for i in (0, 1))
    return builder.add(evens, odds)


@intrinsic(prefer_literal=True)
def _multiply_tile(_typing: Any, panel: Any, x: Any, sums: Any, rows: Any) -> Any:
    """Set `sums` [rows, PANEL] to the products of one panel with the first `rows` of x. `rows` is a constant.

    This is written in LLVM's own terms, because Python can neither keep vectors in registers nor prefetch.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        weights, inputs, outputs = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:3], arguments, strict=False)
        )
        count = rows.literal_value
        i8, i16, i32, i64 = map(ir.IntType, (8, 16, 32, 64))
        sum_vector, pair_vector = ir.VectorType(i32, PANEL), ir.VectorType(i16, 2 * PANEL)
        prefetch_type = ir.FunctionType(ir.VoidType(), [i8.as_pointer(), i32, i32, i32])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=prefetch_type)
        bits = panel.dtype.bitwidth
        row_bytes = builder.extract_value(inputs.strides, 0)
        starts = [cgutils.pointer_add(builder, inputs.data, builder.mul(row_bytes, i64(row))) for row in range(count)]
        totals = [cgutils.alloca_once_value(builder, sum_vector(None)) for _ in range(count)]

        def element(start: ir.Value, kind: ir.Type, index: ir.Value) -> ir.Value:
            return builder.gep(builder.bitcast(start, kind.as_pointer()), [index])

        with cgutils.for_range(builder, builder.extract_value(weights.shape, 0)) as loop:
            address = element(weights.data, ir.VectorType(ir.IntType(bits), 2 * PANEL), loop.index)
            for line in range(0, PANEL * bits // 4, CACHE_LINE_BYTES):
                builder.call(prefetch, [element(address, i8, i64(PREFETCH_BYTES + line)), i32(0), i32(3), i32(1)])
            widened = builder.sext(builder.load(address, align=1), pair_vector)
            for start, total in zip(starts, totals, strict=True):
                pair = builder.load(element(start, i32, loop.index), align=2)
                first = builder.insert_element(sum_vector(None), pair, i32(0))
                repeated = builder.bitcast(builder.shuffle_vector(first, first, sum_vector(None)), pair_vector)
                builder.store(builder.add(builder.load(total), _pair_products(builder, widened, repeated)), total)
        for row, total in enumerate(totals):
            builder.store(builder.load(total), element(outputs.data, sum_vector, i64(row)), align=4)

    return numba.void(panel, x, sums, rows), generate


@numba.njit(fastmath=FAST_MATH, error_model="numpy")
def _quantise_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, width = x.shape
    integers = np.zeros((rows, width + width % 2), np.int16)
    scales = np.empty(rows, np.float32)
    for row in range(rows):
        squares = np.float32(1e-36)
        for column in range(width):
            squares += x[row, column] * x[row, column]
        scale = scales[row] = np.sqrt(squares) / np.float32(INPUT_NORM)
        for column in range(width):
            integers[row, column] = np.int32(np.rint(x[row, column] / scale))
    return integers, scales


@numba.njit
def _multiply_panel(panel: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the sums [rows, PANEL], from the tallest tiles that fit."""
    sums = np.empty((len(x), PANEL), np.int32)
    done = 0
    while len(x) - done >= TILE_ROWS:
        _multiply_tile(panel, x[done:], sums[done:], TILE_ROWS)
        done += TILE_ROWS
    while len(x) - done >= 3:
        _multiply_tile(panel, x[done:], sums[done:], 3)
        done += 3
    if len(x) - done == 2:
        _multiply_tile(panel, x[done:], sums[done:], 2)
    elif len(x) - done == 1:
        _multiply_tile(panel, x[done:], sums[done:], 1)
    return sums


@numba.njit(
    [(ROWS, kind, VECTOR, VECTOR) for kind in (INT8_PANELS, INT16_PANELS)],
    parallel=True,
    nogil=True,
    cache=True,
    fastmath=FAST_MATH,
)
def multiply(x: np.ndarray, panels: np.ndarray, scales: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Return x [rows, inputs] times a packed matrix, plus the bias, as [rows, outputs]."""
    if (x.shape[1] + 1) // 2 != panels.shape[1]:
        raise ValueError("the input is not as wide as the weights")
    out = np.empty((len(x), len(scales)), np.float32)
    for top in range(0, len(x), ROWS_PER_PASS):
        integers, row_scales = _quantise_rows(x[top : top + ROWS_PER_PASS])
        for index in numba.prange(len(panels)):
            sums = _multiply_panel(panels[index], integers)
            own_scales, own_bias = scales[index * PANEL :][:PANEL], bias[index * PANEL :]
            for row in range(len(sums)):
                target = out[top + row, index * PANEL :]
                for column in range(len(own_scales)):
                    product = np.float32(sums[row, column]) * row_scales[row] * own_scales[column]
                    target[column] = product + own_bias[column]
    return out

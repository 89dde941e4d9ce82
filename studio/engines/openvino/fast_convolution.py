"""This module rewrites a vocoder's long convolutions to run in the frequency domain, with a third of the arithmetic.

The signal is cut into overlapping tiles. One matrix takes every tile's Fourier transform, each frequency is multiplied
by its own matrix of weights, and another matrix transforms back. Winograd's points would need fewer weights, but they
magnify rounding errors, which a Fourier transform does not.
"""

from functools import partial

import numpy as np
import openvino as ov
import openvino.opset13 as op

from studio.engines.openvino.channels_last import rewrite_channels_last
from studio.engines.openvino.rewrites import find_constant

TILE_BY_KERNEL = {7: 16, 11: 24}  # a longer tile wastes less on its overlap, but has more weights
# With fewer weights for each output, the passes over memory cost more than the arithmetic that is saved.
MIN_FILTER_SIZE = 600
PAST_THE_END = 2**30  # a gather gives zeros for this index, whereas a negative one would count from the end


def convolve_by_fourier(model: ov.Model, arithmetic: str) -> None:
    """Replace, in place, each convolution that is long and wide enough to gain from it. `arithmetic` is f32 or bf16."""
    rewrite_channels_last(model, _is_long_convolution, partial(_fourier_convolution, getattr(ov.Type, arithmetic)))


def _is_long_convolution(node: ov.Node) -> bool:
    if node.get_type_name() != "Convolution" or not find_constant(node.input_value(1)):
        return False
    outputs, inputs, *kernel = node.get_input_shape(1)
    attributes = node.get_attributes()
    is_plain = attributes["strides"] == [1] and attributes["auto_pad"] == "explicit"
    return is_plain and kernel[0] in TILE_BY_KERNEL and kernel[0] * min(inputs, outputs) >= MIN_FILTER_SIZE


def fourier_matrices(tile: int, kernel: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return three real matrices, such that `back @ ((for_signal @ x) * (for_kernel @ w))` slides w along a tile x.

    A complex product (a + bi)(c + di) takes three real ones: (a + b)c, a(d - c) and b(c + d).
    """
    waves = np.exp(-2j * np.pi * np.outer(np.arange(tile // 2 + 1), np.arange(tile)) / tile)
    ends, middle = waves[[0, -1]].real, waves[1:-1]  # the lowest and highest frequencies have no imaginary part
    cosines, sines = middle.real, middle.imag
    for_signal = np.concatenate([ends, cosines + sines, cosines, sines])
    for_kernel = np.concatenate([ends, cosines, -sines - cosines, cosines - sines])[:, :kernel]
    back = np.concatenate([ends / 2, cosines + sines, sines, -cosines]).T[: tile - kernel + 1]
    return for_signal, for_kernel * 2 / tile, back


def _fourier_convolution(dtype: ov.Type, node: ov.Node, steps: ov.Output) -> ov.Node:
    """Compute a convolution from [batch, steps, inputs] to [batch, steps, outputs]."""
    constant = find_constant(node.input_value(1))
    assert constant
    weights = constant.get_data(dtype=np.float32, copy=True)
    outputs, inputs, kernel = weights.shape
    attributes = node.get_attributes()
    (dilation,), (before,), (after,) = (attributes[name] for name in ("dilations", "pads_begin", "pads_end"))
    tile = TILE_BY_KERNEL[kernel]
    for_signal, for_kernel, back = (matrix.astype(np.float32) for matrix in fourier_matrices(tile, kernel))

    input_length = op.gather(op.shape_of(steps, "i32"), np.int32(1), np.int32(0))
    length = op.add(input_length, np.int32(before + after - (kernel - 1) * dilation))
    sources, places = _tile_indices(length, tile, len(back), dilation, before)
    forward, backward = _constant(for_signal, dtype), _constant(back, dtype)
    spectral_weights = _constant(np.tensordot(for_kernel, weights.T, 1), dtype)
    tiles = _reshape(op.gather(op.convert(steps, dtype), sources, np.int32(1)), tile, -1)
    spectra = _reshape(op.matmul(forward, tiles, False, False), len(for_signal), -1, inputs)
    products = _reshape(op.matmul(spectra, spectral_weights, False, False), len(for_signal), -1)
    results = _reshape(op.matmul(backward, products, False, False), -1, outputs)
    return op.convert(op.gather(results, places, np.int32(1)), "f32")


def _tile_indices(length: ov.Node, tile: int, kept: int, dilation: int, padding: int) -> tuple[ov.Node, ov.Node]:
    """Return which input steps the tiles hold, [tile, tiles], and where each output step is found among [kept, tiles].

    A tile takes every `dilation`th step. So that many tiles are interleaved in each stretch of the signal.
    """
    stretch = np.int32(kept * dilation)
    stretch_starts = op.unsqueeze(op.range(np.int32(0), length, stretch, "i32"), np.int32(1))
    starts = op.reshape(op.add(stretch_starts, np.arange(dilation, dtype=np.int32)), np.array([1, -1]), False)
    sources = op.add(starts, np.arange(tile, dtype=np.int32)[:, None] * dilation - padding)
    sources = op.select(op.less(sources, np.int32(0)), np.int32(PAST_THE_END), sources)
    tile_count = op.reduce_prod(op.shape_of(starts, "i32"), np.int32(0))
    results = op.range(np.int32(0), op.multiply(tile_count, np.int32(kept)), np.int32(1), "i32")
    in_time = op.transpose(op.reshape(results, np.array([kept, -1, dilation]), False), np.array([1, 0, 2]))
    places = op.slice(op.reshape(in_time, np.array([-1]), False), [0], op.unsqueeze(length, np.int32(0)), [1], [0])
    return sources, places


def _constant(values: np.ndarray, dtype: ov.Type) -> ov.Node:
    """Return a constant of this type. OpenVINO would keep a float32 one, and so multiply by it in float32."""
    values = np.ascontiguousarray(values)
    if dtype == ov.Type.f32:
        return op.constant(values)
    rounded = ov.Tensor(dtype, values.shape)
    rounded.data.view(np.uint16)[:] = (values.view(np.uint32) + 0x8000) >> 16  # OpenVINO's own conversion truncates
    return op.constant(rounded)


def _reshape(x: ov.Node, *shape: int) -> ov.Node:
    """Reshape all but the batch axis."""
    return op.reshape(x, np.array([0, *shape]), True)

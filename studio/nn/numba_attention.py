"""This module computes attention over a float16 KV cache on a CPU.

A cache is [B, key heads, head width, capacity]. With the steps last, every inner loop is long enough to vectorise,
however narrow a head is. Numba has no float16, so the caches hold its bits as uint16.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import float32, uint16
from numba.extending import intrinsic

STEP_BLOCK = 64  # a cache's capacity is a multiple of this, so that no loop has a slow remainder
NEGLIGIBLE_SCORE = -1000  # a step whose mask is lower gets no weight
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}  # see `numba_matmul.py`


@intrinsic
def _widen(_typing: Any, _bits: Any) -> Any:
    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        return builder.fpext(builder.bitcast(arguments[0], ir.HalfType()), ir.FloatType())

    return float32(uint16), generate


@intrinsic
def _narrow(_typing: Any, _value: Any) -> Any:
    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        return builder.bitcast(builder.fptrunc(arguments[0], ir.HalfType()), ir.IntType(16))

    return uint16(float32), generate


@intrinsic
def _power_of_two(_typing: Any, _exponent: Any) -> Any:
    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        i32 = ir.IntType(32)
        biased = builder.add(builder.fptosi(arguments[0], i32), i32(127))
        return builder.bitcast(builder.shl(biased, i32(23)), ir.FloatType())

    return float32(float32), generate


@numba.njit(fastmath=FAST_MATH)
def _exp(x: Any) -> Any:
    """Return e to a power of at most 0, within 4e-6. A loop that calls the C library's cannot be vectorised."""
    twos = np.rint(x * float32(1.442695))
    r = x - twos * float32(0.6931472)
    series = float32(1 / 6) + r * (float32(1 / 24) + r * float32(1 / 120))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * series))
    return float32(0) if twos < -100 else series * _power_of_two(twos if twos <= 0 else float32(0))


@numba.njit(fastmath=FAST_MATH, error_model="numpy")
def _attend_once(query: Any, keys: Any, values: Any, mask: Any, scores: Any, out: Any) -> None:
    """Attend from one query [head width] to one head's keys and values. `scores` is working memory."""
    seen = len(mask)
    while seen > 1 and mask[seen - 1] < NEGLIGIBLE_SCORE:  # this halves the work of a causal prompt
        seen -= 1
    steps = -(-seen // STEP_BLOCK) * STEP_BLOCK
    for step in range(steps):
        scores[step] = mask[step] if step < seen else -np.inf
    for channel in range(len(query)):
        factor = query[channel] / np.sqrt(float32(len(query)))
        for step in range(steps):
            scores[step] += factor * _widen(keys[channel, step])
    highest = scores[0]
    for step in range(seen):
        highest = max(highest, scores[step])
    total = float32(0)
    for step in range(steps):
        scores[step] = _exp(scores[step] - highest)
        total += scores[step]
    for channel in range(len(query)):
        mixed = float32(0)
        for step in range(steps):
            mixed += scores[step] * _widen(values[channel, step])
        out[channel] = mixed / total


HEADS, CACHE = float32[:, :, :, :], uint16[:, :, :, ::1]


@numba.njit((HEADS, HEADS, HEADS, CACHE, CACHE, float32[:, :, ::1]), parallel=True, nogil=True, cache=True)
def append_and_attend(queries: Any, keys: Any, values: Any, key_cache: Any, value_cache: Any, mask: Any) -> Any:
    """Append new steps to the caches, and return their attention. The inputs and the result are [B, T, heads, width].

    `mask` [B, T, cached + T] is added to the scores. The rest of the caches must hold finite numbers.
    """
    batch, new_steps, key_heads, width = keys.shape
    cached = mask.shape[2] - new_steps
    group = queries.shape[2] // key_heads
    out = np.empty(queries.shape, np.float32)
    for index in numba.prange(batch * key_heads):
        row, key_head = divmod(np.int64(index), key_heads)
        own_keys, own_values = key_cache[row, key_head], value_cache[row, key_head]
        for channel in range(width):
            for step in range(new_steps):
                own_keys[channel, cached + step] = _narrow(keys[row, step, key_head, channel])
                own_values[channel, cached + step] = _narrow(values[row, step, key_head, channel])
        scores = np.empty(key_cache.shape[3], np.float32)
        for step in range(new_steps):
            for head in range(key_head * group, (key_head + 1) * group):
                query = queries[row, step, head]
                _attend_once(query, own_keys, own_values, mask[row, step], scores, out[row, step, head])
    return out

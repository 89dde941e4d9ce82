"""This module reads the environment variables that change how the engines work."""

import math
import os
from contextlib import suppress

from studio.core.errors import InputError
from studio.core.formatting import shorten

CACHE_LIMIT_VARIABLE = "TONEWRIGHT_CACHE_GB"
CUDA_GRAPHS_VARIABLE = "TONEWRIGHT_CUDA_GRAPHS"
MLX_KV_CACHE_VARIABLE = "TONEWRIGHT_MLX_KV_CACHE"
PREPARE_VARIABLE = "TONEWRIGHT_PREPARE"
VNNI_VARIABLE = "TONEWRIGHT_VNNI"
DEFAULT_CACHE_LIMIT_GB = 40


def read_cache_limit_bytes() -> int:
    """Return the size above which the cache of compiled models drops its oldest entries."""
    value = os.environ.get(CACHE_LIMIT_VARIABLE) or str(DEFAULT_CACHE_LIMIT_GB)
    with suppress(ValueError):
        limit = float(value) * 1e9
        if 0 <= limit < math.inf:
            return round(limit)
    raise _invalid_value(CACHE_LIMIT_VARIABLE, value, "a number of gigabytes, such as 20")


def wants_cuda_graphs() -> bool:
    """Return whether the torch engine may use CUDA graphs, which it does by default."""
    return _read_flag(CUDA_GRAPHS_VARIABLE) is not False


def wants_preparation() -> bool:
    """Return whether models may be converted and loaded before a take asks for them, which they are by default."""
    return _read_flag(PREPARE_VARIABLE) is not False


def wants_quantised_kv_cache() -> bool:
    """Return whether the MLX engine should keep its KV caches in int8."""
    value = os.environ.get(MLX_KV_CACHE_VARIABLE, "")
    if value not in ("", "int8"):
        raise _invalid_value(MLX_KV_CACHE_VARIABLE, value, "int8, or unset it")
    return bool(value)


def read_vnni_override() -> bool | None:
    """Return whether int8 stages are to be built as for a CPU with VNNI, or None if the CPU itself decides."""
    return _read_flag(VNNI_VARIABLE)


def _read_flag(variable: str) -> bool | None:
    value = os.environ.get(variable, "")
    if value not in ("", "0", "1"):
        raise _invalid_value(variable, value, "0 or 1, or unset it")
    return value == "1" if value else None


def _invalid_value(variable: str, value: str, allowed: str) -> InputError:
    return InputError(f"{variable} cannot be {shorten(value, 40)!r}; set it to {allowed}.")

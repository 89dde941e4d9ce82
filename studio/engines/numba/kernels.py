"""This module imports the Numba kernels, which compiles them for this CPU unless the cache holds them."""

import sys
import time
from importlib import import_module
from importlib.util import find_spec

import numba
import torch
from numba.core.caching import UserProvidedCacheLocator

from studio.core.events import ProgressCallback
from studio.engines.cache import CompiledCache

KERNELS = "studio.nn.numba_matmul", "studio.nn.numba_layers", "studio.nn.numba_attention"


def import_kernels(cache: CompiledCache, model: str, on_progress: ProgressCallback) -> float:
    """Import the kernels, and return the seconds spent compiling them.

    Numba's files are kept in the studio's cache, because Numba never recovers from a damaged one.
    """
    if all(name in sys.modules for name in KERNELS):
        return 0
    _start_threads()
    spec = find_spec(KERNELS[0])
    assert spec
    numba.config.CACHE_DIR = str(cache.root / model)
    folder = cache.root / model / UserProvidedCacheLocator.get_suitable_cache_subpath(spec.origin)
    with cache.lend_entry(folder, "kernels", on_progress) as was_cached:
        started = time.perf_counter()
        for name in KERNELS:
            import_module(name)
        return 0 if was_cached else time.perf_counter() - started


def _start_threads() -> None:
    """Start Numba's threads. OpenMP's begin a loop soonest, and on Linux they are PyTorch's own."""
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    count = torch.get_num_threads()
    numba.get_num_threads()  # this starts them, and sets OpenMP's count to that of the hyperthreads
    torch.set_num_threads(count)

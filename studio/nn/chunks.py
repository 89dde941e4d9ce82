"""This module runs a network with a limited receptive field over a long input in chunks, with the same result."""

import math
from collections.abc import Callable, Iterator

from torch import Tensor


def run_in_chunks(
    network: Callable[[Tensor], Tensor], x: Tensor, max_size: int, reach: float, unit: int = 1
) -> Iterator[tuple[Tensor, float]]:
    """Yield each chunk's output along the last axis, on the CPU, with the fraction of the input done so far.

    A chunk is given `reach` of context past each end. `max_size` and `reach` are counted in multiples of `unit`, and
    each unit must give a whole number of outputs.
    """
    length = x.shape[-1] // unit
    margin = math.ceil(reach)
    # Equal chunks, since a short last one would be mostly margin.
    size = math.ceil(length / math.ceil(length / max_size))
    for start in range(0, length, size):
        end = min(start + size, length)
        first, last = max(start - margin, 0), min(end + margin, length)
        output = network(x[..., first * unit : last * unit])
        scale = output.shape[-1] // (last - first)
        yield output[..., (start - first) * scale : (end - first) * scale].float().cpu(), end / length

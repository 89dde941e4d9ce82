"""Running a local network over a long input a piece at a time, with the same result."""

import math
from collections.abc import Callable, Iterator

from torch import Tensor


def run_in_chunks(
    network: Callable[[Tensor], Tensor], x: Tensor, max_size: int, reach: float, unit: int = 1
) -> Iterator[tuple[Tensor, float]]:
    """Yield the output along the last axis, on the CPU, with the share done. A piece sees `reach` past its ends.

    `max_size` and `reach` count in units, each of which gives a whole number of outputs.
    """
    length, margin = x.shape[-1] // unit, math.ceil(reach)
    size = math.ceil(length / math.ceil(length / max_size))  # even pieces: a short last one would be mostly margin
    for start in range(0, length, size):
        end = min(start + size, length)
        first, last = max(start - margin, 0), min(end + margin, length)
        output = network(x[..., first * unit : last * unit])
        scale = output.shape[-1] // (last - first)
        yield output[..., (start - first) * scale : (end - first) * scale].float().cpu(), end / length

"""This module runs a network with a limited receptive field over a long input in chunks, with the same result."""

import math
from collections.abc import Callable, Iterator

from torch import Tensor


def run_in_chunks(
    network: Callable[[Tensor], Tensor],
    x: Tensor,
    max_size: int,
    reach: float,
    unit: int = 1,
    wanted: range | None = None,
) -> Iterator[tuple[Tensor, float]]:
    """Yield each chunk's output along the last axis, on the CPU, with the fraction of the work done so far.

    A chunk is given `reach` of context past each end. Only the `wanted` part is computed, if that is given. All three
    sizes are counted in multiples of `unit`, and each unit must give a whole number of outputs. Any input past the
    last whole unit is only context.
    """
    length = x.shape[-1] // unit
    wanted = wanted or range(length)
    margin = math.ceil(reach)
    # Equal chunks, since a short last one would be mostly margin.
    size = math.ceil(len(wanted) / math.ceil(len(wanted) / max_size))
    for start in wanted[::size]:
        end = min(start + size, wanted.stop)
        first, last = max(start - margin, 0), min(end + margin, length)
        output = network(x[..., first * unit : (end + margin) * unit])
        scale = output.shape[-1] // (last - first)
        done = (end - wanted.start) / len(wanted)
        yield output[..., (start - first) * scale : (end - first) * scale].float().cpu(), done

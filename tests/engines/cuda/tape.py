"""This module imitates a CUDA graph on the CPU: it records tensor operations on a tape, and replays only those.

It records operations with the tensors that they touched, and a replay runs no Python of the step's. So a value, a shape
or an address that should have been an input gives a wrong result here too.
"""

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_)


def waits_for_the_host(operation, args):
    """Return whether an operation reads a value back, has a data-dependent shape, or copies data from Python."""
    if operation.overloadpacket in INDEXING:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if operation is aten.lift_fresh.default:
        return args[0].ndim > 0
    unrepeatable = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    draws = "generator" in (argument.name for argument in operation._schema.arguments)
    return draws or bool(unrepeatable & set(operation.tags)) or operation.overloadpacket in (aten.rand, aten.randn)


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.entries, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert not waits_for_the_host(operation, args), f"{operation} cannot be captured"
        inputs = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}))
        outputs = operation(*args, **kwargs or {})
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.entries.append((operation, *inputs, [output.detach() for output in _tensors(outputs)]))
        return outputs

    def replay(self):
        self.replays += 1
        for operation, args, kwargs, outputs in self.entries:
            for output, fresh in zip(outputs, _tensors(operation(*args, **kwargs)), strict=True):
                assert fresh.shape == output.shape
                if fresh.data_ptr() != output.data_ptr():
                    output.copy_(fresh)


class Recorder:
    def __init__(self):
        self.tapes = []

    def __call__(self, work):
        work()
        with Tape() as tape:
            outputs = work()
        for output in _tensors(outputs):
            output.zero_()  # a capture computes nothing
        self.tapes.append(tape)
        return tape.replay, outputs

    @property
    def replays(self):
        return sum(tape.replays for tape in self.tapes)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]

"""This module simulates a GPU with fake tensors, which have shapes and count as memory but hold no values."""

import weakref
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
TAKE_HOST_INDICES = (aten.index, aten.index_put, aten.index_put_)


class FakeCard(TorchDispatchMode):
    """A simulated GPU that tracks its memory. Host work is real and values read back are noise, so pipelines run."""

    def __init__(self, size_bytes):
        super().__init__()
        self.size_bytes, self.used_bytes, self.peak_bytes = size_bytes, 0, 0
        self.capturing, self.captures, self.products = False, 0, Counter()
        self._held, self._noise = set(), torch.Generator().manual_seed(0)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.prim.device.default:
            return args[0].fake_device
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        on_host = [tensor for tensor in tensors if not isinstance(tensor, FakeTensor)]
        target = torch.device(kwargs["device"]).type if kwargs.get("device") else None
        if len(on_host) == len(tensors) and target != "cuda":
            with unset_fake_temporarily():
                return operation(*args, **kwargs)
        reads = target == "cpu" or operation is aten._local_scalar_dense.default
        moves = (
            operation in (aten._to_copy.default, aten.copy_.default) or operation.overloadpacket in TAKE_HOST_INDICES
        )
        strays = [tensor for tensor in on_host if tensor.ndim]
        assert moves or not strays, f"{operation} was given a tensor that is still on the CPU"
        assert not (self.capturing and (reads or strays)), f"{operation} would wait for the host during a capture"
        if reads:
            value = self._read(args[0], kwargs.get("dtype") or args[0].dtype)
            return value if target else 1
        if operation is aten.copy_.default:
            return args[0]
        if operation is aten._to_copy.default and on_host:
            outputs = torch.empty(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype, device="cuda")
        else:
            outputs = operation(*args, **kwargs)
        if operation.overloadpacket in (aten.mm, aten.addmm, aten.bmm, aten.convolution):
            self.products[outputs.dtype] += 1
        for output in tree_leaves(outputs):
            if isinstance(output, FakeTensor):
                self._hold(output.untyped_storage())
        return outputs

    def record(self, work):
        self.capturing, self.captures = True, self.captures + 1
        try:
            return lambda: None, work()
        finally:
            self.capturing = False

    def _read(self, tensor, dtype):
        shape = tuple(tensor.shape)
        with unset_fake_temporarily():
            if dtype.is_floating_point:
                return torch.rand(shape, generator=self._noise, dtype=dtype) - 0.5
            return torch.ones(shape, dtype=dtype)

    def _hold(self, storage):
        if (key := id(storage)) not in self._held:
            self._held.add(key)
            self.used_bytes += storage.nbytes()
            self.peak_bytes = max(self.peak_bytes, self.used_bytes)
            weakref.finalize(storage, self._release, key, storage.nbytes())

    def _release(self, key, size):
        self._held.remove(key)
        self.used_bytes -= size


@contextmanager
def fake_card(size_gb=80):
    card = FakeCard(size_gb * 1e9)
    answers = {
        "mem_get_info": lambda device: (card.size_bytes - card.used_bytes, card.size_bytes),
        "is_bf16_supported": lambda: True,
        "is_current_stream_capturing": lambda: card.capturing,
    }
    with (
        patch.multiple(torch.cuda, **answers),
        patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False),  # or autocast turns itself off
        patch("torch.load", unset_fake_temporarily()(torch.load)),  # or it would give fake tensors on the host
        FakeTensorMode(allow_non_fake_inputs=True),
        card,
    ):
        yield card

"""These tests check the calls that capture a real CUDA graph against the signatures of the installed torch."""

import gc
from contextlib import suppress
from unittest.mock import DEFAULT, create_autospec, patch

import torch

from studio.engines.torch.cuda_graphs import CudaRecorder


class Graph:
    def pool(self):
        return 0, id(self)

    def replay(self):
        """This bound method keeps the graph alive, as the real one does."""


def test_it_warms_up_shares_only_a_living_pool_and_cleans_up_after_a_failure():
    capture, collecting = create_autospec(torch.cuda.graph), []
    capture.return_value.__exit__.return_value = False
    streams = dict.fromkeys(["Stream", "current_stream", "device", "stream"], DEFAULT)
    with (
        patch.multiple(torch.cuda, CUDAGraph=Graph, graph=capture, **streams) as mocks,
        patch.object(torch._C, "_cuda_clearCublasWorkspaces", create=not torch.backends.cuda.is_built()),
    ):
        record = CudaRecorder(torch.device("cuda:1"))
        replay, _ = record(lambda: collecting.append(gc.isenabled()))
        record(list)
        assert collecting == [True, False]
        assert [call.args[1] for call in capture.call_args_list] == [None, replay.__self__.pool()]
        del replay
        capture.reset_mock()
        gc.collect()
        capture.return_value.__exit__.side_effect = RuntimeError
        mocks["stream"].reset_mock()
        with suppress(RuntimeError):
            record(list)
        assert capture.call_args.args[1] is None
        mocks["stream"].return_value.__exit__.assert_called_once()
        assert gc.isenabled()

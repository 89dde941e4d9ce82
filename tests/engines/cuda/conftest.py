import pytest
import torch

from studio.core.log import logger
from studio.engines.environment import CUDA_GRAPHS_VARIABLE


@pytest.fixture(autouse=True)
def _graphs_on_and_one_thread(monkeypatch):
    """Enable CUDA graphs and use one thread, since on a busy machine threads wait for each other."""
    monkeypatch.delenv(CUDA_GRAPHS_VARIABLE, raising=False)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def logged():
    lines = []
    sink = logger.add(lines.append, level="WARNING", format="{message}")
    logger.enable("studio")
    yield lines
    logger.remove(sink)

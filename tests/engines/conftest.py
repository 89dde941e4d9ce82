"""Fixtures for the tests of the engines."""

import pytest

from studio.engines.base import Numerics, Spec
from tests.engines.small_network import Network, X


@pytest.fixture
def spec(tmp_path):
    (source := tmp_path / "weights").write_text("one")
    return Spec("net", Network, lambda: (X[:3],), [(-1, 256)], [source], Numerics.QUANTISED, lora_targets=["first"])


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "кэш 缓存"

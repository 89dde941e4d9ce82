import pytest

from tests.support.helpers import engine_for
from tests.support.packs import MLX

collect_ignore_glob = [] if MLX else ["test_*.py"]


@pytest.fixture
def mlx_at(tmp_path, monkeypatch):
    """`mlx_at(precision)` is a new engine. All of a test's engines share a compiled cache."""

    def engine(precision, kv_cache=""):
        monkeypatch.setenv("TONEWRIGHT_MLX_KV_CACHE", kv_cache)
        ((name, device),) = MLX
        return engine_for(name, precision, tmp_path / "кэш 缓存", device)

    return engine

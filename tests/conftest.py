import gc
import os
import sys

import pytest
import torch
from hypothesis import settings

from tests.support import packs

# Two files run at a time, and torch's threads crawl when they have to share a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
# NNCF compiles a model to compress each matrix, which for a tiny one takes a hundred times as long as NumPy does.
os.environ.setdefault("NNCF_DISABLE_OPTIMIZED_COMPRESSION", "1")
# A page that prepared every model it showed would double the suite's time. `test_preparation.py` turns this on.
os.environ.setdefault("TONEWRIGHT_PREPARE", "0")
# The tests start hundreds of processes, and each would compile the studio's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(50_000)  # the default spends much of a conversion on scanning torch's and Gradio's objects

NO_GPU = "it needs an NVIDIA card, and PyTorch finds none"
# These start a browser, a worker or another process, or download a model.
SLOW_FIXTURES = {"browser", "real_models", "samples", "services", "home", "outcomes", "mlx_at"}

pytest_plugins = [
    "tests.support.browser",
    "tests.support.forking.fixtures",
    "tests.support.model_fixtures",
    "tests.support.service_fixtures",
    "tests.support.built_in_voices",  # it imports model_fixtures, which pytest must load first
]
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail what skips for want of a pack, browser or network")


def parameters_of(item):
    return list(item.callspec.params.values()) if hasattr(item, "callspec") else []


def is_slow(item):
    """A test is slow if it uses a slow fixture, needs a GPU or a real install, or converts a network first."""
    engines = [value[0] if isinstance(value, tuple) and value else value for value in parameters_of(item)]
    converts = any(isinstance(engine, str) and engine in ("openvino", "mlx") for engine in engines)
    marked = item.get_closest_marker("gpu") or item.get_closest_marker("release")
    return converts or bool(marked) or not SLOW_FIXTURES.isdisjoint(item.fixturenames)


def repeats_on_mlx(item):
    """MLX leaves stages with no MLX port to torch, so on that placement their tests would only run a second time."""
    on_mlx = any(value is placement for value in parameters_of(item) for placement in packs.MLX)
    return on_mlx and not item.get_closest_marker("mlx_ported")


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not repeats_on_mlx(item)]
    for item in filter(is_slow, items):
        item.add_marker(pytest.mark.slow)
    # The longest files go first, so that no xdist worker is still on one when the others have finished.
    with_browser = {item.path for item in items if "browser" in item.fixturenames}
    with_slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path not in with_browser, item.path not in with_slow))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip(NO_GPU)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        allowed = packs.ABSENT in report.longrepr[2] and not packs.REFERENCE.parent.exists()
        allowed |= NO_GPU in report.longrepr[2] and item.get_closest_marker("gpu") is not None
        if not allowed:
            report.outcome, report.longrepr = "failed", f"This test must run here. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _never_the_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TONEWRIGHT_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("TONEWRIGHT_MODELS", raising=False)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A new home with no models, for this process and its children."""
    monkeypatch.setenv("TONEWRIGHT_HOME", str(tmp_path / "my home ü"))
    return tmp_path / "my home ü"


@pytest.fixture
def stocked_home(home, models, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(models))
    return home

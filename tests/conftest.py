import os
import shutil
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from studio.app.services import Services
from studio.catalog.cards import card_named
from studio.catalog.store import ModelStore
from studio.core.errors import StudioError
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from tests.support import packs
from tests.support.checkpoint import write_checkpoint

# Two files run at a time, and torch's threads crawl when they have to share a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))

NO_GPU = "it needs an NVIDIA card, and PyTorch finds none"

pytest_plugins = ["tests.support.browser"]
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail what skips for want of a pack, browser or network")


def pytest_collection_modifyitems(items):
    """MLX leaves stages with no MLX port to torch, so on that placement their tests would only run a second time."""

    def repeats(item):
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        return any(value is placement for value in values for placement in packs.MLX)

    items[:] = [item for item in items if item.get_closest_marker("mlx_ported") or not repeats(item)]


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


@pytest.fixture(scope="session")
def pack_folder(tmp_path_factory):
    return Path(os.environ.get("TONEWRIGHT_PACK_MODELS") or tmp_path_factory.mktemp("pack"))


@pytest.fixture(scope="session")
def pack_root(pack_folder):
    """`pack_root(pack)` is a models root that holds that pack's checkpoint. All packs share it."""
    return cache(lambda pack: pack.build(pack_folder))


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A models root with our own small checkpoint, in a folder with an awkward name."""
    root = tmp_path_factory.mktemp("models") / "Музыка (模型)"
    write_checkpoint(root)
    return root


@pytest.fixture(scope="session")
def real_models(pack_folder):
    """A models root with the real Piper and Whisper. The packs' checkpoints go in the same one."""
    store = ModelStore(pack_folder)
    for card in map(card_named, ("piper", "whisper")):
        try:
            store.download(card, lambda progress: None)
        except StudioError as error:
            pytest.skip(f"the model hub cannot be reached: {error}")
    return pack_folder


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Recordings as people really have them."""
    if not (script := packs.REFERENCE.parent / "inputs" / "make_audio.py").is_file():
        pytest.skip(packs.ABSENT)
    if not (shutil.which("ffmpeg") and shutil.which("espeak-ng")):
        pytest.skip("making the sample files needs ffmpeg and espeak-ng")
    subprocess.run([sys.executable, script, folder := tmp_path_factory.mktemp("samples")], check=True)
    return folder


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return tmp_path_factory.mktemp("Музыка 模型")  # every engine must cope with such a name


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A new home with no models, for this process and its children."""
    monkeypatch.setenv("TONEWRIGHT_HOME", str(tmp_path / "my home ü"))
    return tmp_path / "my home ü"


@pytest.fixture
def stocked_home(home, models, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(models))
    return home


@pytest.fixture(scope="module")
def services(tmp_path_factory, models):
    """One services for a whole file of tests, since a worker takes seconds to start."""
    with closing(
        Services(Paths(tmp_path_factory.mktemp("home"), models), PlanPreference("torch", "cpu", "fp32"))
    ) as opened:
        yield opened

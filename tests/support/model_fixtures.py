"""Fixtures for models and recordings. Each is downloaded, built or converted once for all pytest-xdist workers.

Set TONEWRIGHT_TEST_CACHE to a folder to keep the downloads, checkpoints and recordings from one run to the next.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from studio.catalog.cards import card_named
from studio.catalog.store import ModelStore
from studio.core.errors import StudioError
from tests.support import packs
from tests.support.checkpoint import write_checkpoint
from tests.support.helpers import engine_for


def run_once(marker, build):
    """Call `build`, unless this process or another has already done so and left the marker."""
    with FileLock(f"{marker}.lock"):
        if not marker.exists():
            build()
            marker.touch()


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all the workers of this run share."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def kept_folder(run_folder):
    folder = Path(os.environ.get("TONEWRIGHT_TEST_CACHE") or run_folder) / packs.SIZE
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def pack_folder(kept_folder):
    folder = Path(os.environ.get("TONEWRIGHT_PACK_MODELS") or kept_folder / "models")
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def pack_root(pack_folder, kept_folder):
    """`pack_root(pack)` is a models root that holds that pack's checkpoint. All packs share it."""

    def root_with(pack):
        run_once(kept_folder / f"{pack.family}.built", lambda: pack.build(pack_folder))
        return pack_folder

    return root_with


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A models root with our own small checkpoint, in a folder with an awkward name."""
    root = tmp_path_factory.mktemp("models") / "Музыка (模型)"
    write_checkpoint(root)
    return root


@pytest.fixture(scope="session")
def real_models(pack_folder, kept_folder):
    """A models root with the real Piper and Whisper. The packs' checkpoints go in the same one."""

    def download():
        for card in map(card_named, ("piper", "whisper")):
            ModelStore(pack_folder).download(card, lambda progress: None)

    try:
        run_once(kept_folder / "real.downloaded", download)
    except StudioError as error:
        pytest.skip(f"the model hub cannot be reached: {error}")
    return pack_folder


@pytest.fixture(scope="session")
def samples(kept_folder):
    """Recordings as people really have them."""
    if not (script := packs.REFERENCE.parent / "inputs" / "make_audio.py").is_file():
        pytest.skip(packs.ABSENT)
    if not (shutil.which("ffmpeg") and shutil.which("espeak-ng")):
        pytest.skip("making the sample files needs ffmpeg and espeak-ng")
    folder = kept_folder / "samples"
    folder.mkdir(exist_ok=True)
    run_once(kept_folder / "samples.made", lambda: subprocess.run([sys.executable, script, folder], check=True))
    return folder


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """An empty compiled cache for one file of tests."""
    return tmp_path_factory.mktemp("Музыка 模型")  # every engine must cope with such a name


@pytest.fixture(scope="session")
def converted(run_folder):
    """A compiled cache for the whole run, so that each stage is converted once. No test may clear it."""
    folder = run_folder / "converted"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def load_once(converted):
    """`load_once(load, folder, engine, device)` is a pipeline at float32, cached in `converted / folder.name`."""

    @cache
    def loaded(load, folder, name, device):
        return load(folder, engine_for(name, "fp32", converted / folder.name, device))

    return loaded

"""A fixture for the real Kokoro. The hub's mirror may lack its voices, so they come from its makers' npm package."""

import shutil
import subprocess
import tarfile

import pytest

from studio.catalog.cards import card_named
from studio.catalog.store import ModelStore
from studio.core.errors import StudioError
from tests.support.model_fixtures import run_once

PACKAGE = "kokoro-js@1.2.1"


@pytest.fixture(scope="session")
def kokoro_models(real_models, kept_folder):
    """A models root of its own, since OpenAI's names change voice once Kokoro is there. It has the real Piper too."""
    root = kept_folder / "kokoro models"
    if not (npm := shutil.which("npm")):
        pytest.skip("Kokoro's voices are fetched with npm")

    def fetch():
        store, card, package = ModelStore(root), card_named("kokoro"), kept_folder / "kokoro-js"
        package.mkdir(exist_ok=True)
        subprocess.run([npm, "pack", PACKAGE], cwd=package, check=True, capture_output=True)
        with tarfile.open(next(package.glob("*.tgz"))) as archive:
            archive.extractall(package, filter="data")
        store.import_folder(card, package, lambda progress: None)
        store.download(card, lambda progress: None)
        for other in ("piper", "whisper"):
            store.import_folder(card_named(other), card_named(other).folder(real_models), lambda progress: None)
        shutil.rmtree(package)

    try:
        run_once(kept_folder / "kokoro.downloaded", fetch)
    except (StudioError, subprocess.CalledProcessError) as error:
        pytest.skip(f"Kokoro cannot be fetched: {error}")
    return root

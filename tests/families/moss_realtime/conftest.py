from functools import partial

import pytest

from studio.families.moss_realtime.pipeline import load
from tests.families.moss_realtime.helpers import PACK
from tests.support.packs import PLACEMENTS


@pytest.fixture(scope="session")
def folder(pack_root):
    return pack_root(PACK) / "OpenMOSS-Team" / "MOSS-TTS-Realtime"


@pytest.fixture(scope="session")
def loaded(folder, load_once):
    """`loaded(engine, device)` is the pipeline at float32, shared by all these tests."""
    return partial(load_once, load, folder)


@pytest.fixture(params=PLACEMENTS, ids="-".join)
def placed(request, loaded):
    return loaded(*request.param)


@pytest.fixture
def model(loaded):
    return loaded("torch", "cpu")


@pytest.fixture(scope="session")
def encodings(tmp_path_factory):
    """Share one cache of voice encodings, so that tests about something else encode a voice only once."""
    return tmp_path_factory.mktemp("encodings")


@pytest.fixture
def read(model, monkeypatch):
    """Record the rows of each pass of `model`'s backbone, starting with no prefix cached."""
    passes, backbone = [], model.parts.model.read

    def watched(context, rows, valid=None):
        passes.append(rows)
        return backbone(context, rows, valid)

    monkeypatch.setattr(model.parts.model, "read", watched)
    monkeypatch.setattr(model.parts.voices, "_prefixes", {})
    return passes

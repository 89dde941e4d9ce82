from functools import partial

import pytest

from studio.families.omnivoice.pipeline import load
from tests.families.omnivoice.helpers import PACK
from tests.support.packs import PLACEMENTS


@pytest.fixture(scope="session")
def folder(pack_root):
    return pack_root(PACK) / "k2-fsa" / "OmniVoice"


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

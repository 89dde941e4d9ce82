from functools import cache

import pytest

from studio.families.omnivoice.pipeline import load
from tests.families.omnivoice.helpers import PACK
from tests.support.helpers import engine_for
from tests.support.packs import PLACEMENTS


@pytest.fixture(scope="session")
def folder(pack_root):
    return pack_root(PACK) / "k2-fsa" / "OmniVoice"


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    return tmp_path_factory.mktemp("omnivoice")


@pytest.fixture(scope="package")
def loaded(folder, converted):
    """`loaded(engine, device)` is the pipeline at float32, shared by all these tests."""
    return cache(lambda name, device: load(folder, engine_for(name, "fp32", converted, device)))


@pytest.fixture(params=PLACEMENTS, ids="-".join)
def placed(request, loaded):
    return loaded(*request.param)


@pytest.fixture
def model(loaded):
    return loaded("torch", "cpu")

import pytest

from tests.families.gpt_sovits.support import PACK, REPOSITORY


@pytest.fixture(scope="package")
def root(pack_root):
    return pack_root(PACK)


@pytest.fixture(scope="package")
def folder(root):
    return root / REPOSITORY


@pytest.fixture(scope="package")
def converted(tmp_path_factory):
    """One compiled cache for all these tests, so that each stage is converted once."""
    return tmp_path_factory.mktemp("converted")

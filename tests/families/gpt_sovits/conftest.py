import pytest

from tests.families.gpt_sovits.helpers import PACK, REPOSITORY


@pytest.fixture(scope="session")
def root(pack_root):
    return pack_root(PACK)


@pytest.fixture(scope="session")
def folder(root):
    return root / REPOSITORY

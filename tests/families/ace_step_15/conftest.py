import pytest

from studio.families.ace_step_15.pipeline import AceStep15
from tests.families.ace_step_15.helpers import PACK, REPOSITORY


@pytest.fixture
def model(pack_root, load_once):
    loaded = load_once(AceStep15, pack_root(PACK) / REPOSITORY, "torch", "cpu")
    loaded.use_lora(None, 1)
    return loaded

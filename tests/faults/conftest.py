import shutil
from contextlib import closing

import pytest

from studio.core.places import Places
from studio.jobs.workshop import Workshop
from studio.manager.choice import Wish
from tests.faults.writers import FIRST_LIBRARY


@pytest.fixture
def places(home):
    """A copy of the first library, with no models. Commands find it too."""
    shutil.copytree(FIRST_LIBRARY, home)
    return Places.from_environment()


@pytest.fixture
def shop(places):
    with closing(Workshop(places, Wish())) as opened:
        yield opened

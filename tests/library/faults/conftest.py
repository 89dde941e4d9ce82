import shutil
from contextlib import closing

import pytest

from studio.app.services import Services
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from tests.library.faults.writers import FIRST_LIBRARY


@pytest.fixture
def paths(home):
    """Return the paths of a copy of the first release's library, with no models. Commands use it too."""
    shutil.copytree(FIRST_LIBRARY, home)
    return Paths.from_environment()


@pytest.fixture
def services(paths):
    with closing(Services(paths, PlanPreference())) as opened:
        yield opened

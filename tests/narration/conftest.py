from contextlib import closing

import pytest

from studio.app.services import Services
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.models import ModelService
from studio.jobs.render import RenderService
from tests.support.narration import Hummer


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.setattr(RenderService, "batch_runner", hummer := Hummer())
    monkeypatch.setattr(ModelService, "require_consent", lambda models, bundles: None)
    return hummer


@pytest.fixture
def bare_services(tmp_path):
    """With no models, for what loads none."""
    with closing(Services(Paths(tmp_path / "home", tmp_path / "models"), PlanPreference())) as services:
        yield services


@pytest.fixture(scope="package")
def converted(tmp_path_factory):
    """One compiled cache for every home here, so that Piper is converted once."""
    return tmp_path_factory.mktemp("converted")


@pytest.fixture(scope="module")
def real_services(tmp_path_factory, real_models, converted):
    paths = Paths(tmp_path_factory.mktemp("home"), real_models)
    paths.compiled.symlink_to(converted)
    with closing(Services(paths, PlanPreference())) as services:
        yield services

from contextlib import closing

import pytest

from studio.core.places import Places
from studio.jobs.workshop import Workshop
from studio.manager.choice import Wish
from tests.narration.support import Hummer


@pytest.fixture
def crew(monkeypatch):
    monkeypatch.setattr(Workshop, "crew", hummer := Hummer())
    monkeypatch.setattr(Workshop, "require_consent", lambda shop, order: None)
    return hummer


@pytest.fixture
def bare_shop(tmp_path):
    """With no models, for what loads none."""
    with closing(Workshop(Places(tmp_path / "home", tmp_path / "models"), Wish())) as shop:
        yield shop


@pytest.fixture(scope="package")
def converted(tmp_path_factory):
    """One compiled cache for every home here, so that Piper is converted once."""
    return tmp_path_factory.mktemp("converted")


@pytest.fixture(scope="module")
def real_shop(tmp_path_factory, real_models, converted):
    places = Places(tmp_path_factory.mktemp("home"), real_models)
    places.compiled.symlink_to(converted)
    with closing(Workshop(places, Wish())) as shop:
        yield shop

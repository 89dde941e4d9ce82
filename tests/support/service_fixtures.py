"""Fixtures that open the studio's services, with and without models, and serve them over HTTP."""

import socket
import threading
from contextlib import closing, contextmanager

import pytest
import uvicorn

from studio.app.services import Services
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.models import ModelService
from studio.jobs.render import RenderService
from studio.server.app import create_app
from tests.support.helpers import wait_until
from tests.support.narration import FakeBatchRunner


@pytest.fixture(scope="module")
def services(tmp_path_factory, models):
    """A whole file of tests shares these, since a worker takes seconds to start."""
    paths = Paths(tmp_path_factory.mktemp("home"), models)
    with closing(Services(paths, PlanPreference("torch", "cpu", "fp32"))) as opened:
        yield opened


@pytest.fixture
def bare_services(tmp_path):
    """These have no models, for tests that load none."""
    with closing(Services(Paths(tmp_path / "home", tmp_path / "models"), PlanPreference())) as services:
        yield services


@pytest.fixture(scope="module")
def real_services(tmp_path_factory, real_models, converted):
    """These have the real Piper and Whisper, and a library of their own for each file of tests."""
    paths = Paths(tmp_path_factory.mktemp("home"), real_models)
    paths.compiled.symlink_to(converted)
    with closing(Services(paths, PlanPreference())) as services:
        yield services


@pytest.fixture(scope="session")
def live(tmp_path_factory, real_models, converted):
    """These keep the real Piper and Whisper loaded for the whole run. The packs that a test builds appear too."""
    paths = Paths(tmp_path_factory.mktemp("live"), real_models)
    paths.compiled.symlink_to(converted)
    with closing(Services(paths, PlanPreference())) as services:
        yield services


def served(services):
    return served_app(create_app(services))


@contextmanager
def served_app(app):
    """Serve an application from this process, and yield the host and port."""
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1))
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    wait_until(lambda: server.started)
    try:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def address(live):
    """The host and port at which `live` is served."""
    with served(live) as host_and_port:
        yield host_and_port


@pytest.fixture
def runner(monkeypatch):
    """A stand-in speaks every narration, so that no model is needed."""
    monkeypatch.setattr(RenderService, "batch_runner", hummer := FakeBatchRunner())
    monkeypatch.setattr(ModelService, "require_consent", lambda models, bundles: None)
    return hummer

import socket
import threading
from contextlib import closing

import pytest
import uvicorn

from studio.app.services import Services
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.server.app import create_app
from tests.support.helpers import wait_until


@pytest.fixture(scope="package")
def live(tmp_path_factory, real_models):
    """A services with the real Piper and Whisper. The packs that a test builds appear in it too."""
    with closing(Services(Paths(tmp_path_factory.mktemp("live"), real_models), PlanPreference())) as services:
        yield services


@pytest.fixture(scope="package")
def address(live):
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(create_app(live), log_level="warning", timeout_graceful_shutdown=1))
    (thread := threading.Thread(target=server.run, args=[[listener]], daemon=True)).start()
    wait_until(lambda: server.started)
    yield f"127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    thread.join()

"""Fixtures that start the fork server, and that let a test do without it."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.forking.sitecustomize import ADDRESS_VARIABLE
from tests.support.helpers import ROOT


@pytest.fixture(scope="session", autouse=True)
def _fork_server():
    if sys.platform != "linux":  # Windows cannot fork, and macOS's libraries do not survive it
        yield
        return
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:  # a socket's path is short
        listener = socket.create_server(address := f"{folder}/socket", family=socket.AF_UNIX)
        command = [sys.executable, "-X", "utf8", "-m", "tests.support.forking.server", str(listener.fileno())]
        settings = {"stdin": subprocess.PIPE, "pass_fds": [listener.fileno()], "start_new_session": True}
        with subprocess.Popen(command, cwd=ROOT, **settings):
            listener.close()
            patch.setenv(ADDRESS_VARIABLE, address)
            patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
            yield


@pytest.fixture
def child_workers(monkeypatch):
    """Workers start as they do for users: as new interpreters, and as children of their studio."""
    monkeypatch.delenv(ADDRESS_VARIABLE, raising=False)

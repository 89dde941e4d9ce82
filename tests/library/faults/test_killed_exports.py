"""A process that is killed while it writes leaves nothing in the user's folder."""

import os
import signal
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from studio.app.services import Services
from studio.core.files import atomic_path, delete_abandoned_scratch_files, write_atomically
from studio.hardware.planner import PlanPreference
from tests.support.helpers import ROOT

KILLED_WRITER = """
import os, signal, sys
from pathlib import Path
from studio.core.files import atomic_path
if sys.argv[2] == "named":
    del os.O_TMPFILE
with atomic_path(Path(sys.argv[1])) as scratch:
    scratch.write_bytes(b"half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs files with no name")


@pytest.fixture
def book(paths, tmp_path):
    (book := tmp_path / "Books" / "book.m4b").parent.mkdir()
    book.write_bytes(b"earlier")
    return book


def kill_while_writing(path, scratch):
    killed = subprocess.run([sys.executable, "-c", KILLED_WRITER, path, scratch], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL


def test_a_killed_export_leaves_nothing_behind(book):
    kill_while_writing(book, "unnamed")
    assert (list(book.parent.iterdir()), book.read_bytes()) == ([book], b"earlier")


def test_where_a_scratch_file_needs_a_name_the_next_start_deletes_it(book, paths):
    kill_while_writing(book, "named")
    assert len(list(book.parent.iterdir())) == 2
    with closing(Services(paths, PlanPreference())):
        assert (list(book.parent.iterdir()), book.read_bytes()) == ([book], b"earlier")


def test_a_running_export_is_left_alone(book, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE")
    with atomic_path(book) as scratch:
        scratch.write_bytes(b"new")
        delete_abandoned_scratch_files()
    assert (list(book.parent.iterdir()), book.read_bytes()) == ([book], b"new")


def test_a_private_file_stays_private_when_it_is_replaced(book):
    book.chmod(0o600)
    write_atomically(book, b"new")
    assert stat.S_IMODE(book.stat().st_mode) == 0o600

"""Input that is larger than the cap on memory, and yet quick to make; and the ways in."""

import io
import os
import queue
import sys
import threading
import zipfile
import zlib
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from functools import cache
from unittest.mock import patch

import httpx
import pytest

import studio.server.app  # noqa: F401  # before the cap is set
from studio.app.services import Services
from studio.cli.main import main
from studio.core.errors import InputError
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.server.lifecycle import SingleInstanceLock
from studio.server.serving import serve

FAR = 4_000_000_000


def refused(cause):
    return pytest.raises(InputError, match=cause)


def hollow(path, start=b"", size=FAR):
    """A file that takes no room on the disk."""
    path.write_bytes(start)
    os.truncate(path, size)
    return path


def add_bomb(path, member, stated=FAR):
    """A member of 4 MB that unpacks to `FAR` bytes."""
    packer = zlib.compressobj(wbits=-15)
    million = packer.compress(b" " * 10**6) + packer.flush(zlib.Z_FULL_FLUSH)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(entry := zipfile.ZipInfo(member), million * (FAR // 10**6) + packer.flush())
        entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, stated
    return path


def command(*arguments):
    """The exit code, and what was said on stderr."""
    with (
        patch.object(sys, "argv", ["tonewright", *map(str, arguments)]),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()) as said,
        pytest.raises(SystemExit) as end,
    ):
        main()
    return end.value.code or 0, said.getvalue()


def command_refuses(cause, *arguments):
    code, said = command(*arguments)
    assert (code, cause in said) == (2, True), said


@cache
def shared_services():
    """Its queue is held up for ever, so that whatever it accepts only waits."""
    services = Services(Paths.from_environment(), PlanPreference())
    services.queue.add(Job("hold", "", lambda job: threading.Event().wait()))
    return services


@cache
def server():
    services, ready = shared_services(), queue.Queue()
    arguments = (lambda: nullcontext(services), "127.0.0.1", 0, SingleInstanceLock(services.paths.home), ready.put)
    threading.Thread(target=serve, args=arguments, daemon=True).start()
    return httpx.Client(base_url=ready.get(timeout=300), timeout=300, trust_env=False)

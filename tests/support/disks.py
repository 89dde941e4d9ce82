"""A disk that is full, as far as a process can tell."""

from contextlib import contextmanager

import pytest

resource = pytest.importorskip("resource")
ROOM_BYTES = 50  # so that a write begins, and is cut short


@contextmanager
def full_disk():
    """For this process and those that it starts meanwhile."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM_BYTES, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

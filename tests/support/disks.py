"""A disk that is full, as far as a process can tell."""

from contextlib import contextmanager

import pytest

resource = pytest.importorskip("resource")
ROOM_BYTES = 50  # so that a write begins, and is cut short


@contextmanager
def full_disk(room_bytes=ROOM_BYTES):
    """Limit the size of any file that this process, or one that it starts meanwhile, writes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

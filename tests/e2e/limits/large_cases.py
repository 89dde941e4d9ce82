"""Limits that take gigabytes or many seconds to reach."""

from itertools import chain, repeat

from studio.documents.loading import read_manuscript
from tests.e2e.limits.server_cases import FILE_START, FORM, flood
from tests.e2e.limits.support import server
from tests.support.narration import write_epub

PROCESSOR_S = 600


def case_largest_upload(folder):
    assert flood("/gradio_api/upload", FORM, start=FILE_START)[0] == 413
    content = chain([FILE_START], repeat(bytes(2**20), 2**11), [b"\r\n--edge--\r\n"])
    (path,) = server().post("/gradio_api/upload", content=content, headers={"Content-Type": FORM}).json()
    kept = folder / path
    assert kept.stat().st_size == 2**31
    kept.unlink()


def case_most_tags(folder):
    pages = {str(number): "<p>a</p>" * 9900 for number in range(100)}
    assert len(read_manuscript(write_epub(folder / "a.epub", pages, {})).blocks) == 990_000

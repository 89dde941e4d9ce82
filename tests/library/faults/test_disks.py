"""These tests use a disk that is full or read-only, so that the system itself refuses the writes."""

import ctypes
import json
import sys
from functools import partial

import pytest

from studio.core.errors import DiskFullError
from studio.engines.cache import CompiledCache
from studio.library.takes import TakeLibrary
from tests.library.faults import writers
from tests.library.faults.support import contents, refusal
from tests.support.disks import full_disk
from tests.support.helpers import is_one_sentence, results, tonewright
from tests.support.hub import serving

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def compiled_model(paths, name):
    cache = CompiledCache(paths.compiled)
    with cache.open_entry(cache.entry("model", name, "key"), lambda to: (to / "a").write_bytes(bytes(999)), id):
        pass


@pytest.mark.parametrize("writer", [*writers.WRITERS, compiled_model], ids=lambda writer: writer.__name__)
def test_a_full_disk_is_named_changes_nothing_and_is_forgotten_once_there_is_room(paths, writer):
    before = contents(paths.home)
    with full_disk():
        sentence = refusal(writer, paths, "new")
    assert "is full; free some space" in sentence
    assert contents(paths.home) == before
    writer(paths, "new")
    assert contents(paths.home) != before


def test_on_a_full_disk_with_no_index_takes_are_still_found_and_can_be_deleted(services, paths):
    (paths.library / "index.sqlite").unlink()
    with full_disk():
        restyled, *others = services.takes.list_newest(9)
        services.takes.remove(restyled)
        left = services.takes.list_newest(9)
    assert len(others) == 2
    assert left == others == TakeLibrary(paths.library).list_newest(9)


def test_a_take_that_the_index_had_no_room_for_is_found_later(services, paths):
    take = services.takes.get(writers.SPEECH)
    services.takes._index.drop(take)
    with full_disk():
        services.takes._index.put(take)
    assert take in services.takes.list_newest(9)


def test_a_download_and_its_log_on_a_full_disk_end_in_one_sentence(home, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep truncated bytecode files
    with serving({"en_US-ljspeech-medium.onnx.json": bytes(4972)}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        with full_disk():
            failed = tonewright("models", "download", "piper")
    *notices, sentence = failed.stderr.splitlines()
    assert (failed.returncode, all("Downloading" in line or "download:" in line for line in notices)) == (1, True)
    assert sentence == str(DiskFullError.at(next(home.rglob("medium"))))
    assert [file.suffix for file in contents(home / "models")] == [".partial"]


@pytest.fixture
def read_only(paths, models, monkeypatch):
    """Return a function that runs a command subject to the data folder's permissions, even as root."""
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(models))
    (paths.library / "index.sqlite").unlink()
    before, modes = (
        contents(paths.home),
        {path: path.stat().st_mode for path in (paths.home, *paths.home.rglob("*"))},
    )
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    drop = (
        partial(ctypes.CDLL(None).prctl, PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)
        if sys.platform == "linux"
        else None
    )
    yield partial(tonewright, preexec_fn=drop)
    for path, mode in modes.items():
        path.chmod(mode)
    assert contents(paths.home) == before


def test_a_read_only_home_can_be_read_and_refuses_a_job_before_it_starts(read_only, paths):
    assert [voice["name"] for voice in results(read_only("voices", "list", "--json"))] == ["Ferry"]
    restyled = json.loads(max(paths.library.glob("takes/*.json")).read_bytes())["id"]
    for arguments in (
        ["audio2audio", "--source", restyled],
        ["voices", "remove", "Ferry"],
        ["models", "default", "piper"],
    ):
        refused = read_only(*arguments)
        *warnings, sentence = refused.stderr.splitlines()
        assert (refused.returncode, is_one_sentence(sentence)) == (1, True)
        assert all(line.startswith("Warning") for line in warnings)
        assert sentence.startswith(f"Cannot write to {paths.home}")
        assert sentence.endswith("permissions.")

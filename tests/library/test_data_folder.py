"""These tests cover the choice of the data folder."""

import json
import os
import shutil
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from studio.app.services import Services
from studio.core.errors import BusyError, InputError, StudioError
from studio.core.paths import DATA_FOLDER_POINTER, Paths
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.library.data_folder import choose_data_folder, other_drives
from studio.server.lifecycle import Shutdown
from studio.server.page_routes import desktop_routes
from tests.support.helpers import is_one_sentence


def test_a_chosen_folder_is_used_by_later_starts_until_the_first_is_chosen_again(home, tmp_path):
    chosen = tmp_path / "My Audio Tools (new)" / "模型"
    for _ in range(2):
        assert choose_data_folder(f' "{chosen}" ') == chosen
    assert Paths.from_environment() == Paths(chosen, chosen / "models")
    assert choose_data_folder(str(home)) == home
    assert Paths.from_environment().home == home


def test_a_folder_that_holds_other_things_gets_one_of_our_own(home, tmp_path):
    (tmp_path / "Music" / "library").mkdir(parents=True)
    assert choose_data_folder(str(tmp_path / "Music")) == tmp_path / "Music" / "Tonewright"


@pytest.mark.parametrize("typed", ["", "music", "{}/file", "{}/file/inside", "{}/a\0b", "{}/\ud800", "{}/" + "x" * 300])
def test_a_folder_that_will_not_do_changes_nothing(home, tmp_path, typed):
    (tmp_path / "file").touch()
    with pytest.raises(InputError) as refusal:
        choose_data_folder(typed.format(tmp_path))
    assert is_one_sentence(refusal.value)
    assert Paths.from_environment().home == home


def test_only_other_drives_are_offered(tmp_path, monkeypatch):
    partitions = [SimpleNamespace(mountpoint=str(root)) for root in (tmp_path, tmp_path / "empty reader")]
    monkeypatch.setattr("psutil.disk_partitions", lambda: partitions)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=9e9))
    assert other_drives(tmp_path / "not made yet") == {}
    assert other_drives(Path(os.devnull)) == {tmp_path / "Tonewright": 9e9}


def test_a_drive_that_is_unplugged_is_not_taken_for_an_empty_library(home, tmp_path):
    shutil.rmtree(choose_data_folder(str(tmp_path / "stick")))
    with pytest.raises(StudioError, match="stick, is not there; connect its drive, or delete"):
        Paths.from_environment()


@pytest.mark.parametrize(("content", "fault"), [('{"format": 2}', "newer"), ("[]", "damaged"), ("{", "damaged")])
def test_a_signpost_that_cannot_be_read_is_refused(home, content, fault):
    home.mkdir()
    (home / DATA_FOLDER_POINTER).write_text(content)
    with pytest.raises(StudioError, match=fault):
        Paths.from_environment()


def test_a_signpost_of_version_1_is_followed(home, tmp_path):
    home.mkdir()
    (home / "data-folder.json").write_text(json.dumps({"format": 1, "folder": str(tmp_path)}))
    assert Paths.from_environment().home == tmp_path


def test_the_folder_is_not_changed_under_a_job(home, tmp_path):
    over = threading.Event()
    with closing(Services(Paths.from_environment(), PlanPreference())) as services:
        (app := FastAPI()).include_router(
            desktop_routes(services.paths, [services.models.transfers], shutdown := Shutdown())
        )
        services.models.transfers.add(Job("piper", "Piper", lambda _: over.wait(60)))
        with pytest.raises(BusyError):
            TestClient(app).post("/page/folder", json={"folder": str(tmp_path / "other")})
        over.set()
    assert (shutdown.restart, Paths.from_environment().home) == (False, home)

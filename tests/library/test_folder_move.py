"""These tests move the library, models and settings to another data folder."""

import errno
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from studio.app.services import Services
from studio.core.errors import BusyError, InputError, StoppedError, StudioError
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.library import data_files, folder_move
from studio.library.data_folder import DataFolderLock, create_data_folder
from studio.library.folder_move import FolderMove
from studio.library.takes import TakeLibrary
from studio.server.lifecycle import Shutdown
from studio.server.moving import create_moving_app
from tests.library.faults.writers import FIRST_LIBRARY, SPEECH
from tests.support.helpers import ROOT, is_one_sentence, wait_until

WEIGHTS = "models/owner/model/weights.bin"


def unheard(_progress):
    pass


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def work_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    named = {file.relative_to(folder).as_posix(): file for file in files}
    left_out = ("logs/", "in-use/", "data-folder", ".move.lock", "library/index.sqlite")
    return {name: file.read_bytes() for name, file in named.items() if not name.startswith(left_out)}


@pytest.fixture
def old(home):
    shutil.copytree(FIRST_LIBRARY, home)
    write(home, {WEIGHTS: bytes(range(256)) * 4000, "models/owner/model/uv.lock": b"a clone's", "timings.json": b"{}"})
    write(home, {"forms/music.json": b'{"lyrics": "Half a verse"}'})
    return home


@pytest.fixture
def new(tmp_path):
    create_data_folder(tmp_path / "new 模型")
    return tmp_path / "new 模型"


@pytest.fixture
def two_drives(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    monkeypatch.setattr(data_files, "BLOCK_BYTES", 100_000)


def move_to(folder, report=unheard):
    (move := FolderMove.of(Paths.from_environment(), folder)).check()
    move.run(report)


@pytest.mark.parametrize("drives", [1, 2])
def test_everything_moves_with_its_dates_and_moves_back(old, new, request, drives):
    if drives == 2:
        request.getfixturevalue("two_drives")
    before, date, heard = work_in(old), (old / WEIGHTS).stat().st_mtime_ns, []
    move_to(new, heard.append)
    assert (work_in(new), work_in(old), Paths.from_environment().home) == (before, {}, new)
    assert ((new / WEIGHTS).stat().st_mtime_ns, (old / "library").exists()) == (date, False)
    fractions = [progress.fraction for progress in heard]
    assert (fractions[0], fractions[-1], fractions == sorted(fractions)) == (0, 1, True)
    assert len(TakeLibrary(new / "library").list_newest(9)) == 3
    migrated = work_in(new)
    move_to(old)
    assert (work_in(old), work_in(new), Paths.from_environment().home) == (migrated, {}, old)


def test_stored_paths_into_the_old_folder_follow_it(old, new):
    def options(home):
        inside = {"sovits_weights": str(home / WEIGHTS), "aux_refs": [str(home / "library" / "takes" / "a.flac")]}
        return inside | {"ref_audio": str(old / "library of mine" / "b.wav"), "text": f"See {old / WEIGHTS}."}

    record = json.loads((file := old / "library" / "takes" / f"{SPEECH}.json").read_bytes())
    record["recipe"]["options"] = options(old)
    file.write_text(json.dumps(record))
    (old / "models" / "favourite.bin").symlink_to(old / WEIGHTS)
    move_to(new)
    assert TakeLibrary(new / "library").get(SPEECH).recipe["options"] == options(new)
    assert (new / "models" / "favourite.bin").readlink() == new / WEIGHTS


def test_models_that_were_set_to_be_elsewhere_stay_there(old, new, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(old / "models"))
    move_to(new)
    assert ((old / WEIGHTS).exists(), (new / "models").exists(), (new / "library").exists()) == (True, False, True)


def test_a_folder_that_was_opened_empty_and_given_the_same_model_takes_the_move(old, new, two_drives):
    with closing(Services(Paths(new, new / "models"), PlanPreference())) as services:
        services.takes.require_writable()
    write(new, {WEIGHTS: (old / WEIGHTS).read_bytes(), "settings.json": b"{}"})
    before = work_in(old)
    move_to(new)
    assert (before.items() <= work_in(new).items(), work_in(old)) == (True, {})
    assert len(TakeLibrary(new / "library").list_newest(9)) == 3


@pytest.mark.parametrize("linked", ["old", "new"])
def test_models_that_a_link_shares_between_the_folders_are_not_deleted(old, new, linked):
    weights = (old / WEIGHTS).read_bytes()
    if linked == "old":
        (old / "models").symlink_to((old / "models").rename(new / "models"))
    else:
        (new / "models").symlink_to(old / "models")
    move_to(new)
    assert (new / WEIGHTS).read_bytes() == weights


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        ({"library/presets/Hers.json": b"{}"}, "already holds a library"),
        ({WEIGHTS: b"another size"}, "differs from yours"),
        ({WEIGHTS: bytes(1_024_000)}, "differs from yours"),
    ],
    ids=range(3),
)
def test_nothing_in_the_destination_is_mixed_in_or_overwritten(old, new, theirs, cause):
    write(new, theirs)
    before = work_in(old)
    with pytest.raises(InputError, match=cause) as refusal:
        move_to(new)
    assert is_one_sentence(refusal.value)
    assert (work_in(old), work_in(new), Paths.from_environment().home) == (before, theirs, old)


def test_a_move_is_refused_into_itself_or_onto_a_full_drive(old, new, monkeypatch):
    with pytest.raises(InputError, match="lies within"):
        move_to(old / "library" / "inside")
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100_500_000))
    FolderMove.of(Paths.from_environment(), new).check()  # on one drive, nothing is copied
    monkeypatch.setattr("studio.library.folder_move.existing_parent", lambda _: Path(os.devnull))
    with pytest.raises(InputError, match=r"needs 101 MB.*has 100 MB free"):
        move_to(new)


@pytest.mark.parametrize("trouble", [StoppedError(), OSError(errno.ENOSPC, "No space left")], ids=["stop", "full"])
def test_a_move_that_does_not_finish_is_undone(old, new, two_drives, monkeypatch, trouble):
    def fail_in_the_library(file):
        if "takes" in file.parts:
            raise trouble

    before = work_in(old)
    monkeypatch.setattr(data_files, "sync_file", fail_in_the_library)
    with pytest.raises(StudioError, match=r"stopped|free some space"):
        move_to(new)
    assert (work_in(old), work_in(new), Paths.from_environment().home) == (before, {}, old)
    assert FolderMove.unfinished() is None


def test_what_a_command_writes_during_the_move_comes_along(old, new, two_drives):
    late = {"library/presets/Late.json": b"{}", WEIGHTS: b"replaced"}

    def write_once(progress):
        if progress.fraction == 1 and not (old / "library/presets/Late.json").exists():
            write(old, late)

    move_to(new, write_once)
    assert (late.items() <= work_in(new).items(), work_in(old)) == (True, {})


def test_a_move_is_refused_while_another_process_has_the_folder_open_but_not_once_it_is_killed(old, new):
    program = "import studio; opened = studio.Studio(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(BusyError):
            move_to(new)
        other.kill()
    with closing(Services(Paths.from_environment(), PlanPreference())):
        FolderMove.of(Paths.from_environment(), new).check()  # the studio's own use does not count
    assert list((old / "in-use").iterdir()) == []


def test_the_move_waits_for_a_command_that_starts_meanwhile_and_follows_what_it_did(old, new, monkeypatch):
    commands, take = [], f"library/takes/{SPEECH}.json"

    def run_command_once(progress):
        if progress.fraction == 1 and not commands:
            with monkeypatch.context() as patch:
                patch.setattr("studio.library.data_folder.THIS_PROCESS", "another")
                commands.append(DataFolderLock(old))
        elif progress.detail.startswith("Waiting"):
            write(old, {"library/presets/Late.json": b"{}"})
            (old / take).unlink()
            commands[0].close()

    monkeypatch.setattr(folder_move, "POLL_INTERVAL_S", 0)
    move_to(new, run_command_once)
    assert ("library/presets/Late.json" in work_in(new), take in work_in(new), work_in(old)) == (True, False, {})


def test_a_drive_that_is_unplugged_does_not_make_half_a_copy_the_data_folder(old, new, tmp_path):
    move_to(new)
    before, unplugged = work_in(new), tmp_path / "unplugged"

    def unplug_once(progress):
        if progress.fraction > 0 and not unplugged.exists():
            new.rename(unplugged)

    with pytest.raises(StudioError, match="connect its drive"):
        move_to(old, unplug_once)
    unplugged.rename(new)
    assert Paths.from_environment().home == new
    FolderMove.unfinished().run(unheard)
    assert (work_in(old), work_in(new)) == (before, {})


@pytest.mark.skipif(sys.platform != "linux", reason="needs a drive that tells capitals apart")
def test_names_that_the_new_drive_cannot_tell_apart_lose_no_file(old, new, two_drives):
    write(old, {"library/presets/Rock.json": b"[1]", "library/presets/rock.json": b"[2]"})
    before, twin = work_in(old), new / "library/presets/rock.json"

    def ignore_case(_progress):
        if twin.with_name("Rock.json").exists() and not twin.exists():
            os.link(twin.with_name("Rock.json"), twin)

    with pytest.raises(InputError, match="rename one"):
        move_to(new, ignore_case)
    assert (work_in(old), work_in(new), Paths.from_environment().home) == (before, {}, old)


def test_the_page_is_told_the_progress_and_can_stop_the_move(old, new, two_drives, monkeypatch):
    stop_sent, before = [], work_in(old)
    monkeypatch.setattr(data_files, "sync_file", lambda file: "weights" in file.name and wait_until(lambda: stop_sent))
    app = create_moving_app(FolderMove.of(Paths.from_environment(), new), None, shutdown := Shutdown())
    with TestClient(app, "http://127.0.0.1") as client:
        wait_until(lambda: client.get("/page/move").json()["outlook"].startswith("1 MB of "))
        assert client.post("/v1/audio/speech").json()["error"]["code"] == "busy"
        stop_sent.append(client.post("/page/move/leave"))
        wait_until(lambda: shutdown.restart)
    assert (work_in(old), work_in(new)) == (before, {})


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_a_whole_studio_and_the_next_start_finishes_the_move(tmp_path, monkeypatch):
    files = {WEIGHTS: b"weights", "settings.json": b"{}", "library/takes/a.flac": b"a", "library/takes/a.json": b"{}"}
    write(tmp_path / "template", files)
    subprocess.run([sys.executable, "-m", "tests.library.faults.killed_moves", tmp_path], cwd=ROOT, check=True)
    outcomes = set()
    for folder in tmp_path.glob("[0-9]*"):
        monkeypatch.setenv("TONEWRIGHT_HOME", str(folder / "old"))
        in_use, move = Paths.from_environment().home, FolderMove.unfinished()
        assert files.items() <= work_in(in_use).items()
        outcomes.add((in_use.name, bool(move)))
        if move:
            move.run(unheard)
        if move or in_use.name == "new":
            left = [name for name in work_in(folder / "old") if ".part" not in name]  # a half-written journal
            assert (work_in(folder / "new"), left, FolderMove.unfinished()) == (files, [], None)
        else:
            assert work_in(folder / "new") == {}
    assert outcomes == {("old", False), ("old", True), ("new", True), ("new", False)}

"""These tests run the whole Linux launcher, with the real uv and toy packages."""

import json
import os
import pty
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from launcher import torch_builds
from launcher.desktop.console import SetupConsole, SetupError
from launcher.desktop.environment import AppEnvironment
from launcher.desktop.sources import PackageSources
from launcher.desktop.start import WAITING
from tests.launcher import toys
from tests.launcher.toys import builds_in, closed_port, plug_in, started, toy_archive, unpacked, write_program

pytestmark = pytest.mark.slow
INSTALLED = {"tonewright": "1.0", "torch": toys.TORCH, "torchaudio": toys.TORCHAUDIO, "words": "1.0"}


@pytest.fixture
def index(tmp_path):
    with toys.index(tmp_path / "index") as server:
        yield server


@pytest.fixture
def user(tmp_path, index):
    environment = toys.bare_environment(tmp_path, index.url)
    script = unpacked(toy_archive(tmp_path / "dist"), tmp_path / "My Audio Tools (new)" / "Музыка & 100% #1 $HOME's")

    def click(*arguments, **changes):
        given = {name: value for name, value in (environment | changes).items() if value}
        return subprocess.run([script, *arguments], env=given, input="", capture_output=True, text=True, timeout=120)

    home = Path(environment["HOME"], ".local/share/Tonewright")
    return SimpleNamespace(script=script, environment=environment, click=click, home=home)


def studio_of(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_it_installs_from_a_path_with_spaces_and_later_starts_need_no_network(user, index):
    first = user.click("speak", "--text", "a 'b' $c")
    assert studio_of(first) == INSTALLED | {"arguments": ["speak", "--text", "a 'b' $c"]}
    assert first.stderr.index("downloads about") < first.stderr.index("Installing")
    assert "+ words==1.0" in (user.home / "logs" / "setup.log").read_text()
    assert "Exec=" in (user.home.parent / "applications" / "tonewright.desktop").read_text()
    assert [entry.name for entry in Path(user.environment["HOME"]).iterdir()] == [".local"]
    assert set((user.home.parents[3] / "system-certs").read_text().split("\n")[:-1]) == {"true"}
    index.requests.clear()
    later = user.click("doctor")
    assert (studio_of(later), later.stderr, index.requests) == (INSTALLED | {"arguments": ["doctor"]}, "", [])


@pytest.mark.parametrize(("card", "build"), [("", "cpu"), ("550.54, 8.6", "cu126"), (toys.RTX_4070, "cu130")])
def test_it_installs_the_build_for_the_card(user, index, tmp_path, card, build):
    plug_in(tmp_path, card)
    found = studio_of(user.click(TONEWRIGHT_TORCH_INDEX=f"{index.url}/whl/"))
    assert (builds_in(found), found["words"]) == ([build, build], "1.0")


def test_the_cpu_build_beside_a_card_is_explained_at_each_start_and_replaced_when_it_can_be(user, index, tmp_path):
    def click(mirror=f"{index.url}/whl/"):
        done = user.click("doctor", TONEWRIGHT_TORCH_INDEX=mirror)
        assert len(list(user.home.glob("app/env-*"))) == 1
        return builds_in(studio_of(done))[0], done.stderr

    plug_in(tmp_path, toys.RTX_5090_BEFORE_CUDA_13)
    build, said = click()
    assert (build, "update the driver to version 580" in said) == ("cpu", True)
    plug_in(tmp_path, toys.RTX_5090)
    build, said = click(mirror="")
    assert (build, "set TONEWRIGHT_TORCH_INDEX" in said) == ("cpu", True)
    for index.forbids, words in [("/whl/", "could not be reached; the next start tries"), ("/words/", "it failed")]:
        shutil.rmtree(next(user.home.glob("app/cache-*")), ignore_errors=True)
        build, said = click()
        assert (build, words in said) == ("cpu", True), said
    index.forbids = None
    assert click()[0] == "cu130"
    index.requests.clear()
    assert (click(), index.requests) == (("cu130", ""), [])


def test_a_kill_while_the_build_is_replaced_leaves_the_old_one_working(user, index, tmp_path):
    mirror = {"TONEWRIGHT_TORCH_INDEX": f"{index.url}/whl/"}
    studio_of(user.click(**mirror))
    plug_in(tmp_path, toys.RTX_4070)
    shutil.rmtree(next(user.home.glob("app/cache-*")))
    index.stalls_at = "words"
    with started(user.script, env=user.environment | mirror):
        assert index.stalled.wait(60)
    index.stalls_at, index.forbids = None, "/"
    assert builds_in(studio_of(user.click(**mirror))) == ["cpu", "cpu"]


def test_an_install_that_is_killed_finishes_at_the_next_click(user, index):
    index.stalls_at = "words"
    with started(user.script, env=user.environment):
        assert index.stalled.wait(60)
    shutil.rmtree(next(user.home.glob("app/env-*/lib/*/site-packages/torchaudio")))  # as if cut off while linking
    index.stalls_at, index.requests = None, []
    assert studio_of(user.click()) == INSTALLED | {"arguments": []}
    assert list(user.home.glob("app/env-*/lib/*/site-packages/torchaudio/__init__.py"))
    assert not [request for request in index.requests if "torch" in request and request.endswith(".whl")]


def test_a_second_click_waits_for_the_first_to_install(user, index):
    index.stalls_at = "words"
    with started(user.script, "wait", env=user.environment) as first:
        assert index.stalled.wait(60)
        with started(user.script, "doctor", env=user.environment) as second:
            assert second.stderr.readline().strip() == WAITING
            index.released.set()
            assert json.loads(second.stdout.readline()) == INSTALLED | {"arguments": ["doctor"]}
        assert first.poll() is None


def test_a_newer_archive_keeps_the_data_and_fetches_only_what_changed(user, index, tmp_path):
    def upgrade(version, lock):
        unpacked(toy_archive(tmp_path / "dist", version=version, lock=lock), user.script.parents[1])
        index.requests.clear()

    studio_of(user.click())
    for kept in ("library", "models"):
        (user.home / kept).mkdir()
        (user.home / kept / "mine").write_text(kept)
    upgrade("1.1", toys.LOCK)
    assert (studio_of(user.click())["tonewright"], index.requests) == ("1.1", [])

    upgrade("2.0", toys.LOCK.replace("words==1.0", "words==3.0"))
    assert "is not available" in user.click().stderr
    upgrade("1.1", toys.LOCK)
    assert (studio_of(user.click())["tonewright"], index.requests) == ("1.1", [])

    upgrade("2.0", toys.LOCK.replace("words==1.0", "words==2.0"))
    assert studio_of(user.click()) == INSTALLED | {"tonewright": "2.0", "words": "2.0", "arguments": []}
    assert not [request for request in index.requests if "torch" in request and request.endswith(".whl")]
    assert len(list(user.home.glob("app/env-*"))) == 1
    assert [(user.home / kept / "mine").read_text() for kept in ("library", "models")] == ["library", "models"]


def test_an_environment_whose_python_has_gone_is_made_again(user):
    studio_of(user.click())
    python = next(user.home.glob("app/env-*/bin/python"))
    python.unlink()
    python.symlink_to("gone")
    assert studio_of(user.click())["words"] == "1.0"


@pytest.mark.parametrize("setting", ["HTTP_PROXY", "PIP_PROXY"])
def test_packages_come_by_the_users_proxy(user, index, setting):
    with closed_port() as mirror:
        assert studio_of(user.click(PIP_INDEX_URL=f"{mirror}/simple", **{setting: index.url}))["words"] == "1.0"
    assert f"GET {mirror}/simple/words/" in index.requests


def test_packages_and_python_come_by_a_socks_proxy_as_gnome_writes_it(user, index):
    with closed_port() as nowhere, toys.socks_proxy(index) as proxy:
        gnome = {"all_proxy": f"socks://{proxy.address}/", "NO_PROXY": "[::1],::1"}
        managed = {"UV_PYTHON_PREFERENCE": "only-managed", "UV_PYTHON_DOWNLOADS": "automatic"}
        user.click(UV_PYTHON_INSTALL_MIRROR=f"{nowhere}/python", **managed, **gnome)
        assert index.requests[0].startswith("GET /python/")
        assert studio_of(user.click(PIP_INDEX_URL=f"{nowhere}/simple", **gnome))["words"] == "1.0"


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("uv/uv.toml", '[[index]]\nurl = "{url}/simple"\ndefault = true'),
        ("pip/pip.conf", "[install]\nno-index = yes\nfind-links =\n  {url}/simple/torch/\n  {url}/simple/torchaudio/"),
    ],
)
def test_packages_come_from_the_users_mirror(user, index, file, content):
    (path := Path(user.environment["HOME"], ".config", file)).parent.mkdir(parents=True)
    path.write_text(content.format(url=index.url) + f"\n  {index.url}/simple/words/" * file.startswith("pip"))
    assert studio_of(user.click(PIP_INDEX_URL="", PIP_CONFIG_FILE=""))["words"] == "1.0"
    assert "GET /simple/torch/" in index.requests


@pytest.mark.parametrize("failing", ["packages", "python"])
def test_a_failure_leaves_the_window_open_with_the_cause_and_the_log(user, tmp_path, failing):
    keyboard, terminal = pty.openpty()
    with closed_port() as nowhere:
        changes = {"PIP_INDEX_URL": nowhere}
        if failing == "python":
            changes = {"UV_PYTHON_PREFERENCE": "only-managed", "UV_PYTHON_INSTALL_MIRROR": nowhere}
            changes["UV_PYTHON_DOWNLOADS"] = "automatic"
        with started(user.script, env=user.environment | changes, stdin=terminal) as window:
            shown = ""
            while not shown.endswith("Press Enter to close this window. "):
                letter = window.stderr.read(1)
                assert letter, shown
                shown += letter
            assert window.poll() is None
            os.write(keyboard, b"\n")
            assert window.wait(60)
    assert "check the connection" in shown
    assert f"The log is {user.home / 'logs' / 'setup.log'}" in shown
    assert nowhere in (user.home / "logs" / "setup.log").read_text()
    assert "Traceback" not in shown
    assert studio_of(user.click())["words"] == "1.0"


@pytest.fixture
def runtime(user, index, monkeypatch):
    """Return the environment of a user with no package sources, for whom the toy index is the usual one."""
    monkeypatch.setattr(os, "environ", user.environment)
    sources = PackageSources(own=False, flags=(f"--default-index={index.url}/simple",))
    monkeypatch.setattr("launcher.desktop.environment.read_package_sources", lambda *_: sources)
    monkeypatch.setattr(torch_builds, "TORCH_INDEX", f"{index.url}/whl/")
    user.home.mkdir(parents=True)
    files, window = user.script.with_name("files"), SetupConsole(user.home / "setup.log")
    return AppEnvironment(files, "tonewright-1.0-py3-none-any.whl", user.home, window)


def installed_by(runtime):
    return builds_in(json.loads(subprocess.check_output([runtime.python, "-I", "-m", "studio"])))


@pytest.mark.parametrize(("reachable", "build"), [(True, "cpu"), (False, "")])
def test_the_usual_index_stands_in_aloud_where_pytorchs_is_walled_off(runtime, monkeypatch, capsys, reachable, build):
    with closed_port() as nowhere:
        if not reachable:
            monkeypatch.setattr(torch_builds, "TORCH_INDEX", nowhere)
        runtime.install()
    assert installed_by(runtime) == [build, build]
    said = capsys.readouterr().err
    assert ("downloads about 3.6 GB" in said, "could not be reached" in said) == (not reachable,) * 2


def test_an_index_that_lacks_a_release_is_not_called_unreachable_and_is_asked_again(runtime, index, tmp_path, capsys):
    plug_in(tmp_path, toys.RTX_4070)
    toys.write_torch(index.folder / "simple", "cpu", tagged=False)  # as on Windows
    shutil.rmtree(folder := index.folder / "whl/cu130/torchaudio")
    toys.write_wheel(folder, "torchaudio", "2.10.0+cu130")
    runtime.install()
    torch_builds.fit_torch_to_card(runtime)
    said = capsys.readouterr().err
    assert f"answers, but lacks {' or '.join(toys.PINS)} for this computer; the next start tries again" in said
    assert ("reach" in said, runtime.installed_build()) == (False, "cpu")
    toys.write_torch(folder.parent, "cu130")
    torch_builds.fit_torch_to_card(runtime)
    assert installed_by(runtime) == ["cu130", "cu130"]


def test_a_disk_without_room_is_refused_before_any_download(runtime, index, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2e9))
    with pytest.raises(SetupError, match=r"3\.5 GB needed, 2\.0 GB free"):
        runtime.install()
    assert not index.requests


def test_the_macos_app_starts_a_copy_of_itself_in_terminal(user, tmp_path):
    """This runs on Linux, with stand-ins for the three programs that differ."""
    with zipfile.ZipFile(toy_archive(tmp_path / "dist", "macos-arm64")) as archive:
        for entry in archive.infolist():
            Path(archive.extract(entry, tmp_path / "Мои программы")).chmod(entry.external_attr >> 16)
    write_program(tmp_path / "bin" / "uname", "echo Darwin")
    write_program(tmp_path / "bin" / "xattr", 'echo "cleared $2" >&2')
    write_program(tmp_path / "bin" / "open", '[ "$1 $2" = "-a Terminal" ] && exec "$3"')
    program = tmp_path / "Мои программы/Tonewright/Tonewright.app/Contents/MacOS/Tonewright"
    environment = user.environment | {"UV_PYTHON_PREFERENCE": "system"}
    opened = subprocess.run([program], env=environment, input="", capture_output=True, text=True)
    assert studio_of(opened)["tonewright"] == "1.0"
    app = Path(environment["HOME"], "Library/Application Support/Tonewright/app")
    assert f"cleared {app / 'archive'}" in opened.stderr
    assert list(app.glob("env-*"))

"""These tests install the real archives, on Linux with 10 GB of disk. Run them with `./run.sh test -m release -s`."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import httpx
import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect
from uv import find_uv_bin

from launcher.bootstrap import LOCK, SUPPORTED_PYTHONS
from tests.launcher.toys import closed_port, started, unpacked, write_program
from tests.support.helpers import ROOT, outside_the_checkout, read_until, results, wait_until
from tests.support.packs import Pack

pytestmark = pytest.mark.release
PURE_SDISTS = {"docopt", "unidic-lite"}
MAX_INSTALLED_PATH = 150  # which leaves over 100 of Windows' 260 letters for the way to site-packages


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    subprocess.run(
        [sys.executable, "-m", "launcher.build", folder := tmp_path_factory.mktemp("dist")], cwd=ROOT, check=True
    )
    return folder


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


def hear_and_quit(page, studio, opened):
    address = re.search(r"http://\S+", read_until(studio, "is open at"))[0]
    wait_until(lambda: opened.exists() and opened.read_text().strip() == address)
    opened.unlink()
    page.goto(address)
    page.get_by_role("tab", name="Welcome").click()
    expect(page.locator("#welcome-feed .cards > *")).to_have_count(1)
    page.get_by_role("button", name="Hear it").click()
    page.wait_for_function("document.querySelector('#welcome-feed audio')?.currentTime > 0", timeout=300_000)
    page.get_by_role("button", name="Quit").click()
    assert studio.wait(60) == 0


def test_the_linux_archive_survives_a_kill_speaks_and_starts_again_offline(dist, scratch, page):
    script = unpacked(next(dist.glob("*linux*")), scratch / "My Audio Tools (new)" / "Мои программы")
    (home := scratch / "новый дом").mkdir()
    write_program(scratch / "browser", f'echo "$1" > "{(opened := scratch / "opened")}"')
    environment = outside_the_checkout(HOME=home, BROWSER=scratch / "browser")
    data = home / ".local/share/Tonewright"
    with started(script, env=environment, cwd=home) as killed:
        read_until(killed, "Installing PyTorch")
        wait_until(lambda: (data / "logs/setup.log").read_text().count(" Downloaded ") >= 3, 600)
    print("(killed)")
    with started(script, env=environment, cwd=home) as studio:
        hear_and_quit(page, studio, opened)
    with closed_port() as nowhere:
        sources = ["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_PYTHON_INSTALL_MIRROR", "TONEWRIGHT_TORCH_INDEX"]
        offline = environment | dict.fromkeys([*sources, "HF_ENDPOINT", "HTTPS_PROXY", "HTTP_PROXY"], nowhere)
        with started(script, env=offline, cwd=home) as studio:
            hear_and_quit(page, studio, opened)
    takes = [soundfile.read(take) for take in data.glob("library/takes/*.flac")]
    assert [len(sound) / rate > 3 and np.abs(sound).max() > 0.1 for sound, rate in takes] == [True, True]
    site = next(data.glob("app/env-*/lib/*/site-packages"))
    assert max(len(str(path.relative_to(site))) for path in site.rglob("*")) <= MAX_INSTALLED_PATH


@pytest.mark.parametrize("python", SUPPORTED_PYTHONS)
@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_28"])
def test_the_lock_needs_no_compiler(platform, python):
    command = [find_uv_bin(), "pip", "compile", LOCK, "--quiet", "--format", "pylock.toml", "--only-binary", ":all:"]
    command += ["--python-platform", platform, "--python-version", python]
    command += [f"--no-binary={name}" for name in PURE_SDISTS]
    resolved = subprocess.check_output(command, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}, text=True)
    packages = tomllib.loads(resolved)["packages"]
    assert {package["name"] for package in packages if not package.get("wheels")} == PURE_SDISTS
    pinned = set(re.findall(r"^[\w-]+", LOCK.read_text(), re.MULTILINE))
    assert all(re.match("nvidia-|cuda-|triton", name) for name in {package["name"] for package in packages} - pinned)


def test_what_has_no_wheel_is_pure_python(scratch):
    command = [sys.executable, "-m", "pip", "wheel", "-qq", "--no-deps", "-c", LOCK, "-w", scratch, *PURE_SDISTS]
    subprocess.run(command, check=True)
    assert [wheel.name.endswith("-none-any.whl") for wheel in scratch.iterdir()] == [True] * len(PURE_SDISTS)


@pytest.mark.pack
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_package_works_outside_the_checkout(dist, scratch, pack_root, real_models, source):
    """One is installed by uv and the other by pip. The git URL installs what is committed."""
    pack, wanted = Pack("ace-step"), next(dist.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", scratch / "env"], check=True)
    with_uv = [find_uv_bin(), "pip", "install", "--no-cache", "--python", scratch / "env"]
    installer = with_uv if source == "wheel" else [scratch / "env/bin/pip", "install", "--no-compile"]
    subprocess.run([*installer, "-qq", wanted], env=outside_the_checkout(), check=True)
    environment = outside_the_checkout(TONEWRIGHT_HOME=scratch / "Музыка/模型", TONEWRIGHT_MODELS=pack_root(pack))
    command, settings = scratch / "env/bin/tonewright", {"env": environment, "cwd": scratch}

    def sound_of(*arguments):
        done = subprocess.run(
            [command, *arguments, "--json", "-o", "a.wav"], capture_output=True, text=True, **settings
        )
        print(take := results(done)[0])
        assert not [warning for warning in take["warnings"] if "self-check" in warning]
        return soundfile.read(scratch / "a.wav")[0]

    assert np.abs(sound_of("speak", "--text", "Good morning.")).max() > 0.1
    case = pack.cases("requests")[0].values[0]
    (scratch / "song.json").write_text(json.dumps({key: case[key] for key in ("task", "model", "options")}))
    expected = soundfile.read(pack.file(case["expected"]))[0]
    song = sound_of("render", "song.json", "--raw", "--precision", "fp32")
    assert np.linalg.norm(song - expected) / np.linalg.norm(expected) < case["tolerance"]
    with started(command, "--no-browser", **settings) as studio:
        address = re.search(r"http://\S+", read_until(studio, "is open at"))[0]
        assert "Try a voice" in httpx.get(address, timeout=120).text

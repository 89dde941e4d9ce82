"""These tests check the contents of the archives, the wheel and the sdist."""

import configparser
import io
import plistlib
import re
import subprocess
import sys
import tarfile
import zipfile

import pytest
from hatchling import build
from PIL import Image

from launcher.archives import uv_files
from launcher.desktop.menu import desktop_entry
from tests.launcher.toys import toy_archive, unpacked, write_program, write_wheel
from tests.support.helpers import ROOT

FILES = {"launcher.pyz", "requirements.txt", "tonewright-1.0-py3-none-any.whl", "uv"}


def command_of(entry, location=""):
    """Parse an entry's command as a desktop does: the value's escapes, then quotes, then field codes."""
    (keys := configparser.RawConfigParser()).read_string(entry)
    words = re.findall(r'"((?:\\.|[^"\\])*)"|(%k)', keys["Desktop Entry"]["Exec"].replace("\\\\", "\\"))
    return [location if code else re.sub(r"\\(.)", r"\1", word).replace("%%", "%") for word, code in words]


def test_the_windows_archive(tmp_path):
    with zipfile.ZipFile(toy_archive(tmp_path, "windows-x86_64")) as archive:
        names = {"Tonewright.bat", "README.txt", *(f"files/{name}" for name in [*FILES, "icon.ico"])}
        assert set(archive.namelist()) == {f"Tonewright/{name}" for name in names}
        assert Image.open(io.BytesIO(archive.read("Tonewright/files/icon.ico"))).convert("RGBA").size == (256, 256)
        script = archive.read("Tonewright/Tonewright.bat")
    assert script.isascii()
    assert script.count(b"\n") == script.count(b"\r\n") == script.count(b"\r")


@pytest.mark.parametrize("script", ["run.bat", "launcher/shells/start.bat"])
def test_a_batch_file_keeps_paths_in_quotes_and_has_every_label(script):
    lines = [line for line in (ROOT / script).read_text().splitlines() if not line.startswith("rem ")]
    unquoted = re.sub(r'"[^"\n]*"', "", "\n".join(lines))
    assert set(re.findall(r"%~?\w+", unquoted)) <= {"%tw_first", "%tw_python", "%tw_status", "%errorlevel"}
    assert set(re.findall(r"(?:goto |call :)(\w+)", unquoted)) == {line[1:] for line in lines if line.startswith(":")}


def test_the_macos_archive(tmp_path):
    with zipfile.ZipFile(toy_archive(tmp_path, "macos-arm64")) as archive:
        contents = zipfile.Path(archive, "Tonewright/Tonewright.app/Contents/")
        info = plistlib.loads((contents / "Info.plist").read_bytes())
        icon = (contents / "Resources" / info["CFBundleIconFile"]).read_bytes()
        assert {file.name for file in (contents / "Resources/files").iterdir()} == FILES
        programs = {entry.filename for entry in archive.infolist() if entry.external_attr >> 16 & 0o111}
    expected = [f"MacOS/{info['CFBundleExecutable']}", "Resources/Tonewright.command", "Resources/files/uv"]
    assert programs == {contents.at + path for path in expected}
    assert Image.open(io.BytesIO(icon)).convert("RGBA").size == (256, 256)


def test_the_linux_archives_entry_starts_the_script_beside_it(tmp_path):
    script = unpacked(toy_archive(tmp_path), tmp_path / 'Музыка "a" $b')
    write_program(script, "echo started")
    entry = script.with_name("Tonewright.desktop")
    assert subprocess.check_output(command_of(entry.read_text(), str(entry))) == b"started\n"


def test_a_path_stays_a_path_in_a_menu_entry():
    command = ["sh", '/a b/`c` $d \\ "e" 100%k/tonewright']
    assert command_of(desktop_entry(command, "icon.png")) == command
    assert "\nTerminal=false" not in desktop_entry(["/a\nTerminal=false"], "/a\nTerminal=false")


def test_uv_is_taken_with_its_licences(tmp_path):
    inside = ["uv-1.data/scripts/uv.exe", "uv-1.data/scripts/uvx.exe", "uv-1.dist-info/licenses/LICENSE-MIT", "uv/a.py"]
    wheel = write_wheel(tmp_path, "uv", "1", {path: path for path in inside})
    assert uv_files(wheel) == {"uv.exe": inside[0].encode(), "uv-licences/LICENSE-MIT": inside[2].encode()}


def test_a_wheel_built_from_the_sdist_runs_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with tarfile.open(tmp_path / build.build_sdist(str(tmp_path))) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    monkeypatch.chdir(next((tmp_path / "source").iterdir()))
    with zipfile.ZipFile(tmp_path / build.build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    for folder in ("assets", "models", "presets"):
        assert names_in(site / "studio/bundled" / folder) == names_in(ROOT / folder)
    assert names_in(site / "studio/ui/templates") == names_in(ROOT / "studio/ui/templates")
    assert "tonewright = studio.cli.main:main" in next(site.glob("*.dist-info/entry_points.txt")).read_text()
    program = "from studio.catalog.cards import *; print(BUNDLED, card_named('piper').name)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=site, text=True).startswith(str(site))


def names_in(folder):
    return {file.name for file in folder.iterdir()}

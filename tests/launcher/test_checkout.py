"""These tests run `run.sh` in a checkout of toy packages, with the real pip."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from types import SimpleNamespace

import pip
import pytest

from launcher import torch_builds
from launcher.pip_installer import PipInstaller
from launcher.torch_builds import IndexFault
from tests.launcher import toys
from tests.launcher.toys import builds_in, closed_port, plug_in, write_program, write_wheel
from tests.support.helpers import ROOT

pytestmark = pytest.mark.slow
NEW_PIP = "99.0"
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import os, shutil
def build_editable(folder, *_):
    return os.path.basename(shutil.copy("tonewright-1.0-py3-none-any.whl", folder))
build_wheel = build_editable
"""


def pip_files(version):
    """Return a pip that has this version and the code of the one that runs here."""
    changes = f"__version__ = {version!r}\n__path__.append({pip.__path__[0]!r})\n"
    return {"pip/__init__.py": Path(pip.__file__).read_text() + changes}


def write_venv(folder, pip_version):
    """Write a virtual environment quickly, since adding the real pip takes seconds."""
    venv.create(folder, symlinks=True)
    site = sysconfig.get_path("purelib", "venv", {"base": folder})
    shutil.unpack_archive(write_wheel(folder, "pip", pip_version, pip_files(pip_version)), site, "zip")
    return folder / "bin" / "python"


def write_python(path, version):
    """Write a Python that claims this version to any check."""
    claim = f"import sys; sys.version_info = {version}; exec(sys.argv[-1])"
    real = f'exec "{Path(sys.executable).resolve()}"'
    write_program(path, f'case "$1" in -c | -I) {real} -c "{claim}" "$@" ;; esac\necho "the wrong Python" >&2\nexit 9')


@pytest.fixture
def index(tmp_path):
    with toys.index(tmp_path / "index") as server:
        write_wheel(server.folder / "simple" / "pip", "pip", NEW_PIP, pip_files(NEW_PIP))
        yield server


@pytest.fixture
def checkout(tmp_path, index):
    root, environment = tmp_path / "my checkout", toys.bare_environment(tmp_path, index.url)
    shutil.copytree(ROOT / "launcher", root / "launcher")
    shutil.copy(ROOT / "run.sh", root)
    write_wheel(root, "tonewright", "1.0", {"studio/__init__.py": "", "studio/__main__.py": toys.STUDIO})
    for name, content in {"requirements.txt": toys.LOCK, "pyproject.toml": PROJECT, "backend.py": BACKEND}.items():
        (root / name).write_text(content)
    for name in "dirname", "readlink":
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    environment |= {"PATH": str(tmp_path / "bin"), "TONEWRIGHT_TORCH_INDEX": f"{index.url}/whl/"}

    def run(**changes):
        given = environment | changes
        return subprocess.run([root / "run.sh"], env=given, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return SimpleNamespace(run=run, venv=root / ".venv", lock=root / "requirements.txt", environment=environment)


def studio_of(process):
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_an_old_pip_is_updated_first_and_the_cpu_build_is_replaced_once_the_driver_allows(checkout, index, tmp_path):
    write_venv(checkout.venv, "23.0.1")
    plug_in(tmp_path, toys.RTX_5090_BEFORE_CUDA_13)
    found = studio_of(first := checkout.run())
    assert (found["pip"], index.requests[0], builds_in(found)) == (NEW_PIP, "GET /simple/pip/", ["cpu", "cpu"])
    assert "update the driver to version 580" in first.stderr

    plug_in(tmp_path, toys.RTX_5090)
    index.forbids = "/whl/"
    assert builds_in(studio_of(walled_off := checkout.run())) == ["cpu", "cpu"]
    assert "could not be reached; the next start tries again" in walled_off.stderr
    index.forbids = None
    assert builds_in(studio_of(checkout.run())) == ["cu130", "cu130"]
    index.requests.clear()
    assert (checkout.run().stderr, index.requests) == ("", [])


def test_a_python_that_is_too_new_is_refused_before_anything_is_made(checkout, tmp_path):
    (python := tmp_path / "bin" / "python3").unlink()
    write_python(python, (3, 15, 0))
    refused = checkout.run()
    assert (refused.returncode, checkout.venv.exists()) == (1, False)
    assert refused.stderr.startswith("Tonewright needs Python 3.11 to 3.14; install 3.12")


@pytest.mark.parametrize(("version", "is_unfinished"), [((3, 15, 0), False), ((3, 14, 0), True)])
def test_a_venv_that_cannot_work_is_made_again_with_the_best_python(checkout, tmp_path, version, is_unfinished):
    write_python(checkout.venv / "bin" / "python", version)
    if is_unfinished:
        (checkout.venv / "unfinished").touch()
    (tmp_path / "ensurepip.py").write_text("raise SystemExit('as on Debian')")  # the rest is tested above
    stopped = checkout.run()
    assert "this needs python3-venv" in stopped.stderr.splitlines()[-1]
    assert (checkout.venv / "bin" / "python").resolve() == Path(sys.executable).resolve()
    assert (checkout.venv / "unfinished").exists()


@pytest.fixture
def installer(checkout, monkeypatch):
    monkeypatch.setattr(os, "environ", checkout.environment)
    return PipInstaller(write_venv(checkout.venv, NEW_PIP), checkout.lock)


def test_an_index_that_lacks_a_release_is_told_from_one_that_cannot_be_reached(installer, index):
    installer.pins = ["torch==2.14.1", "torchaudio==2.11.1"]
    assert installer.probe_index(f"{index.url}/whl/cu126", "cu126") is IndexFault.NO_SOLUTION
    with closed_port() as nowhere:
        assert installer.probe_index(nowhere, "cu126") is IndexFault.UNREACHABLE


def test_a_rocm_build_that_the_user_installed_is_left_alone(installer, checkout, index, tmp_path, capsys):
    site = Path(sysconfig.get_path("purelib", "venv", {"base": checkout.venv}))
    made = "__version__, cuda, hip = '2.14.1+rocm7.2', None, '7.2'"
    shutil.unpack_archive(
        write_wheel(tmp_path, "torch", "1", {"torch/__init__.py": "", "torch/version.py": made}), site, "zip"
    )
    plug_in(tmp_path, toys.RTX_4070)
    torch_builds.fit_torch_to_card(installer)
    assert (installer.installed_build(), index.requests, capsys.readouterr().err) == ("rocm7.2", [], "")


@pytest.mark.usefixtures("installer")
def test_pip_is_given_what_it_needs_for_a_socks_proxy_and_then_goes_by_it(checkout, index):
    """The stand-in for PySocks only reports where pip told it to connect."""
    module = (
        "PROXY_TYPE_SOCKS4, PROXY_TYPE_SOCKS5 = 1, 2\n"
        "def create_connection(address, proxy_type, proxy_addr, proxy_port, proxy_rdns, **_):\n"
        "    raise SystemExit(open(__file__ + '.asked', 'w').write(f'{proxy_type} {proxy_port} {proxy_rdns}'))\n"
        "class ProxyError(OSError): pass\n"
    )
    write_wheel(index.folder / "simple" / "pysocks", "pysocks", "1.0", {"socks.py": module})
    with closed_port() as proxy:
        os.environ.update(all_proxy=proxy.replace("http", "socks") + "/", NO_PROXY="[::1],::1")
        installer = PipInstaller(checkout.venv / "bin" / "python", checkout.lock)
        installer.prepare_pip()
        with pytest.raises(SystemExit):
            installer.install("words", "words")
    assert next(checkout.venv.rglob("socks.py.asked")).read_text() == f"2 {proxy.rpartition(':')[2]} True"

"""These tests cover a checkout's set-up, the lock files, and the side effects of importing the studio."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from launcher import bootstrap
from launcher.pip_installer import torch_index
from launcher.torch_builds import TORCH_INDEX, choose_torch_build, torch_pins
from studio.core.environment import TELEMETRY_OPT_OUTS
from tests.support.helpers import ROOT

LOCK = bootstrap.LOCK.read_text()


@pytest.mark.parametrize(
    ("pip_config", "nvidia", "platform", "index"),
    [
        ("", "", "linux", "cpu"),
        ("global.timeout='60'", "NVIDIA-SMI has failed", "win32", "cpu"),
        ("", "581.15, 8.9\n", "win32", "cu130"),
        ("", "550.54.14, 8.6\n", "linux", "cu126"),
        ("", "580.65.06, 6.1\n", "linux", "cu126"),
        ("", "470.256.02, 3.5\n", "linux", "cpu"),
        ("", "", "darwin", None),
        ("global.index-url='https://mirror.example'", "", "linux", None),
        ("install.extra-index-url='https://mirror.example'", "", "linux", None),
        ("global.cert='a'\n:env:.find-links='wheels'", "581.15, 8.9", "linux", None),
    ],
)
def test_torch_comes_from_the_index_that_fits_unless_pip_has_its_own(pip_config, nvidia, platform, index):
    assert torch_index(pip_config, choose_torch_build(nvidia), platform) == (index and TORCH_INDEX + index)


def test_set_up_runs_again_only_when_it_is_stale_or_was_interrupted(tmp_path, monkeypatch):
    runs, lock = [], tmp_path / "requirements.txt"
    for name, value in {"VENV": tmp_path, "LOCK": lock, "PYTHON": lock}.items():
        monkeypatch.setattr(bootstrap, name, value)
    lock.write_text("one")
    monkeypatch.setattr(bootstrap, "install_studio", lambda: sys.exit("no network"))
    with pytest.raises(SystemExit):
        bootstrap.bring_up_to_date(testing=False)
    monkeypatch.setattr(bootstrap, "install_studio", lambda: runs.append(lock.read_text()))
    for content in ("one", "one", "two"):
        lock.write_text(content)
        bootstrap.bring_up_to_date(testing=False)
    assert runs == ["one", "two"]


def test_the_lock_satisfies_the_project_and_fits_every_build_of_torch():
    pins = [Requirement(line) for line in LOCK.splitlines() if not line.startswith("#")]
    locked = {pin.name: next(iter(pin.specifier)).version for pin in pins}
    for wanted in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert locked[canonicalize_name(wanted.name)] in wanted.specifier
    assert torch_pins(LOCK) == ["torch==2.14.1", "torchaudio==2.11.0"]
    assert not re.search(r"://|--hash|^nvidia|^triton", LOCK + bootstrap.TEST_LOCK.read_text(), re.MULTILINE)


def test_the_scripts_and_the_package_accept_the_same_pythons():
    oldest, *_, newest = (version.replace(".", ", ") for version in bootstrap.SUPPORTED_PYTHONS)
    for script in "run.sh", "run.bat":
        assert f"not ({oldest}) <= sys.version_info[:2] <= ({newest})" in (ROOT / script).read_text()
    required = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    assert tuple(required.filter(f"3.{minor}" for minor in range(8, 20))) == bootstrap.SUPPORTED_PYTHONS


def test_importing_the_studio_silences_telemetry_and_loads_no_framework():
    program = "import os, sys; from studio import Studio; Studio(); print(*os.environ, *sys.modules)"
    environment = {name: value for name, value in os.environ.items() if name not in TELEMETRY_OPT_OUTS}
    names = set(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=environment, text=True).split())
    assert names >= set(TELEMETRY_OPT_OUTS)
    assert not names & {"torch", "openvino", "mlx", "gradio"}

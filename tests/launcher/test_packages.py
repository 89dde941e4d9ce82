"""These tests check which packages each computer gets, and from which source."""

import os

import pytest
from packaging.requirements import Requirement

from launcher.bootstrap import LOCK
from launcher.desktop.console import SetupConsole, SetupError
from launcher.desktop.sources import PackageSources, choose_torch, read_package_sources
from launcher.torch_builds import MIRROR_VARIABLE, TORCH_INDEX, driver_advice
from tests.support.helpers import wait_until

RTX_4070, OLD_DRIVER, GTX_1060, GTX_780 = "581.15, 8.9", "550.54.14, 8.6", "580.65.06, 6.1", "470.256.02, 3.5"
RTX_5090_BEFORE_CUDA_13 = "572.16, 12.0"


@pytest.mark.parametrize(
    ("system", "nvidia", "build", "download_gb"),
    [
        ("linux", "", "cpu", 0.8),
        ("linux", "NVIDIA-SMI has failed", "cpu", 0.8),
        ("linux", GTX_780, "cpu", 0.8),
        ("linux", RTX_5090_BEFORE_CUDA_13, "cpu", 0.8),
        ("linux", GTX_1060, "cu126", 3.6),
        ("linux", OLD_DRIVER, "cu126", 3.6),
        ("linux", RTX_4070, "cu130", 3.6),
        ("win32", "", None, 0.8),
        ("win32", GTX_780, None, 0.8),
        ("win32", GTX_1060, "cu126", 3.6),
        ("win32", f"{GTX_1060}\n{RTX_4070}", "cu130", 3.6),
        ("darwin", "", None, 0.8),
    ],
)
def test_cuda_comes_only_with_a_card_that_it_supports(system, nvidia, build, download_gb):
    choice = choose_torch(system, nvidia, own_sources=False)
    assert (choice.index, choice.download_gb) == (build and TORCH_INDEX + build, download_gb)


@pytest.mark.parametrize(("system", "nvidia", "cuda"), [("linux", "", True), ("win32", RTX_4070, False)])
def test_a_user_with_a_mirror_is_sent_nowhere_else_and_is_told_what_that_means(system, nvidia, cuda):
    choice = choose_torch(system, nvidia, own_sources=True)
    assert (choice.index, choice.cuda, MIRROR_VARIABLE in choice.reason) == (None, cuda, True)
    mirrored = choose_torch(system, nvidia, own_sources=True, mirror="https://mirror.example/torch")
    assert (mirrored.index, mirrored.cuda) == (f"https://mirror.example/torch/{'cu130' if nvidia else 'cpu'}", not cuda)


@pytest.mark.parametrize(
    ("nvidia", "is_advised"),
    [
        (RTX_5090_BEFORE_CUDA_13, True),
        ("516.94, 8.6", True),
        ('Field "compute_cap" is not a valid field to query.', True),
        (GTX_780, False),
        (OLD_DRIVER, False),
        ("NVIDIA-SMI has failed", False),
        ("", False),
    ],
)
def test_a_driver_update_is_advised_only_where_it_would_bring_the_card_into_use(nvidia, is_advised):
    assert ("update the driver to version 580" in driver_advice(nvidia)) == is_advised
    assert ("driver is too old" in choose_torch("win32", nvidia, own_sources=False).reason) == is_advised


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
@pytest.mark.parametrize(("system", "machine"), [("win32", "AMD64"), ("darwin", "arm64"), ("linux", "x86_64")])
def test_the_lock_gives_each_platform_its_engines(system, machine, python):
    computer = {"sys_platform": system, "platform_machine": machine, "python_full_version": python}
    pins = [Requirement(line) for line in LOCK.read_text().splitlines() if not line.startswith("#")]
    names = {pin.name for pin in pins if not pin.marker or pin.marker.evaluate(computer)}
    assert names >= {"torch", "openvino", "nncf"}
    assert ("mlx" in names, "mlx-metal" in names) == (system == "darwin",) * 2
    assert ("mojimoji" in names) == (python != "3.13.0")


@pytest.mark.parametrize(
    ("system", "file"),
    [
        ("linux", ".config/pip/pip.conf"),
        ("linux", ".pip/pip.conf"),
        ("darwin", "Library/Application Support/pip/pip.conf"),
        ("win32", "AppData/pip/pip.ini"),
        ("win32", "pip/pip.ini"),
    ],
)
def test_pips_settings_are_found_and_its_variables_win(tmp_path, system, file):
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.write_text("\ufeff[global]\nindex_url = https://a.example/100%25\nproxy = http://p.example\n", "utf-8")
    environment = {"APPDATA": str(tmp_path / "AppData")}
    found = read_package_sources(environment, system, tmp_path)
    assert found.own
    assert "--default-index=https://a.example/100%25" in found.flags
    assert found.environment["HTTPS_PROXY"] == "http://p.example"
    overruled = read_package_sources(environment | {"PIP_INDEX_URL": "https://b.example"}, system, tmp_path)
    assert "--default-index=https://b.example" in overruled.flags


@pytest.mark.parametrize(
    ("environment", "sources"),
    [
        ({"PIP_TIMEOUT": "9", "PIP_NO_INDEX": "0", "UV_INDEX": ""}, PackageSources()),
        ({"PIP_TRUSTED_HOST": "a.example"}, PackageSources(False, (), {"UV_INSECURE_HOST": "a.example"})),
        (
            {"PIP_TRUSTED_HOST": "\na.example\nb.example"},
            PackageSources(False, (), {"UV_INSECURE_HOST": "a.example b.example"}),
        ),
        (
            {"UV_NO_INDEX": "1", "PIP_INDEX_URL": "b"},
            PackageSources(True, ("--default-index=b",)),
        ),  # uv has no such variable
        ({"UV_DEFAULT_INDEX": "a", "PIP_INDEX_URL": "b"}, PackageSources(True)),
        (
            {"PIP_EXTRA_INDEX_URL": "a b"},
            PackageSources(True, ("--index=a", "--index=b", "--index-strategy=unsafe-best-match")),
        ),
    ],
)
def test_what_counts_as_a_source_of_ones_own(tmp_path, environment, sources):
    assert read_package_sources(environment | {"PIP_CONFIG_FILE": os.devnull}, "linux", tmp_path) == sources


def test_settings_count_only_where_their_own_program_would_read_them(tmp_path):
    for file, content in {"pip/pip.conf": "[global]\nindex-url = a", "uv/uv.toml": 'index-url = "b"'}.items():
        (path := tmp_path / ".config" / file).parent.mkdir(parents=True)
        path.write_text(content)
    assert read_package_sources({}, "linux", tmp_path).flags == ()
    environment = {"UV_NO_CONFIG": "true", "PIP_CONFIG_FILE": str(tmp_path / "absent")}
    assert "--default-index=a" in read_package_sources(environment, "linux", tmp_path).flags


def test_spoilt_pip_settings_are_named(tmp_path):
    (file := tmp_path / "pip.conf").write_text("index-url = before any section")
    with pytest.raises(SetupError, match=r"pip\.conf cannot be read"):
        read_package_sources({"PIP_CONFIG_FILE": str(file)}, "linux", tmp_path)


def test_a_terminal_shows_how_much_has_arrived(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with SetupConsole(tmp_path / "setup.log").show_progress(lambda: 1.5, 3):
        wait_until(lambda: "[############............] 1.50 of about 3 GB" in capsys.readouterr().err)

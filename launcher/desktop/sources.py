"""This module decides where an archive gets its packages, PyTorch in particular.

uv reads its own settings and the system's proxy, so only pip's settings have to be translated for it.
"""

import configparser
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from launcher.desktop.console import SetupError
from launcher.torch_builds import MIRROR_VARIABLE, TORCH_INDEX, choose_torch_build, driver_advice, torch_index_url

SOURCE_KEYS = {"index", "default-index", "index-url", "extra-index-url", "find-links", "no-index"}
SOURCE_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
CONNECTION_SETTINGS = {  # pip's setting, and the variables that mean the same to uv
    "proxy": ("HTTPS_PROXY", "HTTP_PROXY"),
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "trusted-host": ("UV_INSECURE_HOST",),
}


@dataclass(frozen=True)
class PackageSources:
    """The user's own package sources and connection settings, as flags and environment variables for uv."""

    own: bool = False  # whether the user has configured any source
    flags: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TorchChoice:
    """The PyTorch that a computer gets: the index that it comes from, whether it has CUDA, and why."""

    index: str | None  # None if PyTorch comes from the same source as everything else
    cuda: bool
    reason: str

    @property
    def download_gb(self) -> float:
        return 3.6 if self.cuda else 0.8

    @property
    def disk_gb(self) -> float:
        return 8 if self.cuda else 3


def choose_torch(system: str, nvidia: str, own_sources: bool, mirror: str = "") -> TorchChoice:
    """Choose the PyTorch for this system and its NVIDIA cards.

    A user with package sources of their own is sent to no other index, unless they name a `mirror` of PyTorch's. MLX
    needs no choice here, since the lock file's markers limit it to Apple silicon.
    """
    if system == "darwin":
        return TorchChoice(None, False, "This Mac has Apple silicon, so it gets MLX.")
    build = choose_torch_build(nvidia)
    cuda = build != "cpu"
    if cuda:
        reason = "This computer has an NVIDIA card, so it gets PyTorch's CUDA build."
    elif driver_advice(nvidia):
        reason = "This computer's NVIDIA driver is too old, so for now it gets OpenVINO and the CPU build."
    else:
        reason = "No NVIDIA card that PyTorch supports was found, so this computer gets OpenVINO and the CPU build."
    usual_is_cuda = system == "linux"  # the ordinary index has one build for each system
    if not (cuda or usual_is_cuda):
        return TorchChoice(None, False, reason)
    if index := torch_index_url(build, own_sources, mirror):
        return TorchChoice(index, cuda, reason)
    usual = "includes CUDA, with or without an NVIDIA card" if usual_is_cuda else "cannot use your NVIDIA card"
    return TorchChoice(
        None,
        usual_is_cuda,
        f"PyTorch comes from the same source as the other packages, where its build usually {usual}. "
        f"For the build that fits this computer ({build}), set {MIRROR_VARIABLE} to {TORCH_INDEX} or a mirror of it.",
    )


def read_package_sources(environment: Mapping[str, str], system: str, home: Path) -> PackageSources:
    """Read the user's package sources. If uv has sources of its own, pip's are ignored."""
    pip = _pip_settings(environment, system, home)
    pip["trusted-host"] = " ".join(pip.get("trusted-host", "").split())  # uv splits only at single spaces
    connection = {name: pip[key] for key, names in CONNECTION_SETTINGS.items() if pip.get(key) for name in names}
    if _uv_has_sources(environment, system, home):
        return PackageSources(True, (), connection)
    flags = tuple(_as_uv_flags(pip))
    return PackageSources(bool(flags), flags, connection)


def _as_uv_flags(pip: Mapping[str, str]) -> Iterator[str]:
    yield from (f"--find-links={place}" for place in pip.get("find-links", "").split())
    if _is_on(pip.get("no-index")):
        yield "--no-index"
        return
    if index := pip.get("index-url"):
        yield f"--default-index={index}"
    if extras := pip.get("extra-index-url", "").split():
        yield from (f"--index={extra}" for extra in extras)
        yield "--index-strategy=unsafe-best-match"  # pip pools its indexes; uv would stop at the first with the name


def _pip_settings(environment: Mapping[str, str], system: str, home: Path) -> dict[str, str]:
    files = configparser.RawConfigParser(strict=False)
    for path in _pip_files(environment, system, home):
        try:
            files.read_string(path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError:
            continue
        except configparser.Error:
            raise SetupError(f"pip's settings in {path} cannot be read; correct that file, or delete it.") from None
    pairs = [pair for section in ("global", "install") if section in files for pair in files.items(section)]
    pairs += [(name.removeprefix("PIP_"), value) for name, value in environment.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}


def _pip_files(environment: Mapping[str, str], system: str, home: Path) -> list[Path]:
    """Return pip's configuration files in the order that it reads them, in which the last one wins."""
    shared, personal = _config_folders(environment, system, home)
    if system == "win32":
        system_files = [shared / "pip/pip.ini"]
        user_files = [home / "pip/pip.ini", personal / "pip/pip.ini"]
    else:
        system_files = [
            shared / "pip/pip.conf",
            Path("/etc/pip.conf"),
            Path("/Library/Application Support/pip/pip.conf"),
        ]
        user_files = [
            home / ".pip/pip.conf",
            personal / "pip/pip.conf",
            home / "Library/Application Support/pip/pip.conf",
        ]
    if (named := environment.get("PIP_CONFIG_FILE", "")) in ("/dev/null", "nul"):
        return []
    return [*system_files, *([Path(named)] if os.path.exists(named) else user_files)]


def _uv_has_sources(environment: Mapping[str, str], system: str, home: Path) -> bool:
    keys: set[str] = set()
    folders = () if _is_on(environment.get("UV_NO_CONFIG")) else (*_config_folders(environment, system, home), "/etc")
    usual = [Path(folder, "uv/uv.toml") for folder in folders]
    named = environment.get("UV_CONFIG_FILE")
    for path in [Path(named)] if named else usual:
        with suppress(OSError, ValueError):  # uv will say what is wrong with it
            settings = tomllib.loads(path.read_text(encoding="utf-8"))
            keys |= {key for key, value in (settings | settings.get("pip", {})).items() if value}
    return bool(keys & SOURCE_KEYS) or any(map(environment.get, SOURCE_VARIABLES))


def _is_on(switch: str | None) -> bool:
    return configparser.RawConfigParser.BOOLEAN_STATES.get((switch or "").lower(), False)


def _config_folders(environment: Mapping[str, str], system: str, home: Path) -> tuple[Path, Path]:
    """Return the system-wide and the user's configuration folders."""
    if system == "win32":
        return Path(environment.get("PROGRAMDATA", "C:/ProgramData")), Path(environment.get("APPDATA", home))
    shared = (environment.get("XDG_CONFIG_DIRS") or "/etc/xdg").partition(":")[0]
    return Path(shared), Path(environment.get("XDG_CONFIG_HOME") or home / ".config")

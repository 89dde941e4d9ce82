"""Where the user gets packages. uv reads its own settings and the system's proxy; pip's have to be put to it."""

import configparser
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from launcher.desktop.window import SetupError

SOURCE_KEYS = {"index", "default-index", "index-url", "extra-index-url", "find-links", "no-index"}
SOURCE_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
CONNECTION = {  # pip's setting, and the variables that mean the same to uv
    "proxy": ("HTTPS_PROXY", "HTTP_PROXY"),
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "trusted-host": ("UV_INSECURE_HOST",),
}


@dataclass(frozen=True)
class Sources:
    own: bool = False  # whether the user has named any
    flags: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


def users_sources(environment: Mapping[str, str], system: str, home: Path) -> Sources:
    """If uv has sources of its own, pip's are left aside."""
    pip = _pip_settings(environment, system, home)
    pip["trusted-host"] = " ".join(pip.get("trusted-host", "").split())  # uv parts them at single spaces only
    connection = {name: pip[key] for key, names in CONNECTION.items() if pip.get(key) for name in names}
    if _uv_has_sources(environment, system, home):
        return Sources(True, (), connection)
    return Sources(bool(flags := tuple(_as_uv_flags(pip))), flags, connection)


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
    """In pip's order, the last one winning."""
    shared, personal = _config_folders(environment, system, home)
    if system == "win32":
        everyones, mine = [shared / "pip/pip.ini"], [home / "pip/pip.ini", personal / "pip/pip.ini"]
    else:
        everyones = [shared / "pip/pip.conf", Path("/etc/pip.conf"), Path("/Library/Application Support/pip/pip.conf")]
        mine = [home / ".pip/pip.conf", personal / "pip/pip.conf", home / "Library/Application Support/pip/pip.conf"]
    if (named := environment.get("PIP_CONFIG_FILE", "")) in ("/dev/null", "nul"):
        return []
    return [*everyones, *([Path(named)] if os.path.exists(named) else mine)]


def _uv_has_sources(environment: Mapping[str, str], system: str, home: Path) -> bool:
    keys: set[str] = set()
    folders = () if _is_on(environment.get("UV_NO_CONFIG")) else (*_config_folders(environment, system, home), "/etc")
    usual = [Path(folder, "uv/uv.toml") for folder in folders]
    for path in [Path(named)] if (named := environment.get("UV_CONFIG_FILE")) else usual:
        with suppress(OSError, ValueError):  # uv will say what is wrong with it
            settings = tomllib.loads(path.read_text(encoding="utf-8"))
            keys |= {key for key, value in (settings | settings.get("pip", {})).items() if value}
    return bool(keys & SOURCE_KEYS) or any(map(environment.get, SOURCE_VARIABLES))


def _is_on(switch: str | None) -> bool:
    return configparser.RawConfigParser.BOOLEAN_STATES.get((switch or "").lower(), False)


def _config_folders(environment: Mapping[str, str], system: str, home: Path) -> tuple[Path, Path]:
    """The computer's, and the user's."""
    if system == "win32":
        return Path(environment.get("PROGRAMDATA", "C:/ProgramData")), Path(environment.get("APPDATA", home))
    shared = (environment.get("XDG_CONFIG_DIRS") or "/etc/xdg").partition(":")[0]
    return Path(shared), Path(environment.get("XDG_CONFIG_HOME") or home / ".config")

"""This module installs packages into a checkout's `.venv` with pip."""

import os
import re
import ssl
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.request import getproxies_environment

from launcher.commands import output_of, respell_socks_proxies
from launcher.torch_builds import (
    MIRROR_VARIABLE,
    QUICK_TIMEOUT_S,
    IndexFault,
    choose_torch_build,
    is_custom_build,
    query_nvidia_cards,
    read_build,
    torch_index_url,
    torch_pins,
)

OWN_SOURCES = re.compile(r"^\S*\.(index-url|extra-index-url|find-links|no-index)=", re.MULTILINE)
# Debian 12's pip rejects PyTorch's index. This one also trusts the system's certificates, and resumes downloads.
MIN_PIP_VERSION = (25, 3)


def say(text: str) -> None:
    print(f"Tonewright: {text}", file=sys.stderr, flush=True)


def run_step(what: str, *command: str | Path, environment: Mapping[str, str] | None = None) -> None:
    """Announce a set-up step and run its command. Exit with a message if it fails."""
    say(f"{what}…")
    if not _run_with_output(command, environment):
        sys.exit(f"Set-up failed while {what}; fix the cause shown above and run the same command again.")


def torch_index(pip_config: str, build: str, platform: str, mirror: str = "") -> str | None:
    """Return the index that has this build of PyTorch, or None if pip should use its configured sources."""
    return None if platform == "darwin" else torch_index_url(build, bool(OWN_SOURCES.search(pip_config)), mirror)


class PipInstaller:
    """This installer runs pip in a checkout's `.venv`, and copes with proxies, mirrors and an old pip."""

    say = staticmethod(say)

    def __init__(self, python: Path, lock: Path) -> None:
        self.pins = torch_pins(lock.read_text())
        self._python = python
        self._venv = python.parents[1]
        self._install = [str(python), "-m", "pip", "install", "--disable-pip-version-check"]
        self._environment = respell_socks_proxies(os.environ)
        self._replacing = self._venv / "replacing-torch"  # this marker stays if a replacement is interrupted

    def install(self, what: str, *arguments: str | Path) -> None:
        run_step(f"installing {what}", *self._install, *arguments, environment=self._environment)

    def prepare_pip(self) -> None:
        """Add SOCKS support and update pip where needed. A failure is ignored, as a later step will show it."""
        self._add_socks_support()
        found = re.match(r"pip (\d+)\.(\d+)", output_of(self._python, "-m", "pip", "--version"))
        if found and tuple(map(int, found.groups())) < MIN_PIP_VERSION:
            say("updating pip…")
            self._install_tool("pip>={}.{}".format(*MIN_PIP_VERSION), {})

    def install_torch(self) -> None:
        installed = read_build(self._python)
        build = installed if is_custom_build(installed) else choose_torch_build(query_nvidia_cards())
        mirror = os.environ.get(MIRROR_VARIABLE, "")
        index = torch_index(self._pip_config(), build, sys.platform, mirror)
        if index and (fault := self._resolve(index, *self.pins)):
            if mirror:
                sys.exit(
                    f"{fault.describe(index, self.pins)}; check {MIRROR_VARIABLE}, and run the same command again."
                )
            say(f"{fault.describe(index, self.pins)}, so PyTorch comes from the same source as the other packages.")
            index = None
        self.install("PyTorch", *self.pins, *(["--index-url", index] if index else []))

    def installed_build(self) -> str:
        return "" if self._replacing.exists() else read_build(self._python)

    def has_own_sources(self) -> bool:
        return bool(OWN_SOURCES.search(self._pip_config()))

    def probe_index(self, index: str, build: str) -> IndexFault | None:
        self._add_socks_support()
        return self._resolve(index, "--retries", "0", "--timeout", str(QUICK_TIMEOUT_S), *self._pins_of(build))

    def replace_torch(self, index: str, build: str) -> bool:
        """Install another build. pip downloads before it uninstalls, and rolls back if it fails."""
        command = [*self._install, "--index-url", index, *self._pins_of(build)]
        was_cut_short = self._replacing.exists()
        self._replacing.touch()
        commands = [command, [*command, "--force-reinstall", "--no-deps"]] if was_cut_short else [command]
        if not all(_run_with_output(one, self._environment) for one in commands):
            return False
        self._replacing.unlink()
        return True

    def _pins_of(self, build: str) -> list[str]:
        """Return the pins with the build's local version, since any build would satisfy the plain pins."""
        return [f"{pin}+{build}" for pin in self.pins]

    def _resolve(self, index: str, *arguments: str) -> IndexFault | None:
        """Return why the index cannot supply the packages, or None if it can.

        pip reports both kinds of failure as "No matching distribution", and only its verbose output tells them apart.
        """
        done = self._run_quietly("--dry-run", "--no-deps", "-vv", "--index-url", index, *arguments)
        if not done.returncode:
            return None
        is_answered = "No matching distribution" in done.stdout and "Could not fetch URL" not in done.stdout
        return IndexFault.NO_SOLUTION if is_answered else IndexFault.UNREACHABLE

    def _add_socks_support(self) -> None:
        proxies = getproxies_environment()
        if not any(proxies.get(kind, proxies.get("all", "")).startswith("socks") for kind in ("http", "https")):
            return
        if not output_of(self._python, "-I", "-c", "import socks; print(socks)"):
            say("pip needs PySocks to use your SOCKS proxy, so that one small package is fetched without the proxy…")
            socks = [name for name, value in os.environ.items() if name.lower().endswith("_proxy") and "socks" in value]
            self._install_tool("pysocks", dict.fromkeys(socks, ""))
        if ".cert=" not in self._pip_config():
            # pip 26.3 fails on any SOCKS proxy unless a bundle is named. Naming its own changes nothing else.
            where = "from pip._vendor import certifi; print(certifi.where())"
            self._environment["PIP_CERT"] = output_of(self._python, "-I", "-c", where).strip()

    def _install_tool(self, requirement: str, changes: Mapping[str, str]) -> None:
        """Install a package that pip itself needs, retrying with the system's certificates.

        An old pip trusts only its own certificates, which fails behind a company's proxy.
        """
        if self._run_quietly("--retries", "1", requirement, changes=changes).returncode:
            certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
            file = self._venv / "system-certificates.pem"
            file.write_text("".join(map(ssl.DER_cert_to_PEM_cert, certificates)))
            self._run_quietly("--retries", "1", "--cert", file, requirement, changes=changes)

    def _pip_config(self) -> str:
        return output_of(self._python, "-m", "pip", "config", "list")

    def _run_quietly(
        self, *arguments: str | Path, changes: Mapping[str, str] | None = None
    ) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            [*self._install, *arguments],
            env={**self._environment, **(changes or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )


def _run_with_output(command: Sequence[str | Path], environment: Mapping[str, str] | None) -> bool:
    return not subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode

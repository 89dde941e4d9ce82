"""This module installs an archive's Python environment with uv, in `app` under the studio's home.

app/python/               a Python that uv fetched
app/cache-<torch>/        packages that have arrived; the environment's files are links to these
app/env-<lock>/           the environment, which is complete once it has both stamps
app/env-<lock>-<build>/   its successor, if another build of PyTorch had to take the first one's place
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from launcher.commands import respell_socks_proxies
from launcher.desktop.console import SetupConsole, SetupError
from launcher.desktop.sources import PackageSources, TorchChoice, choose_torch, read_package_sources
from launcher.torch_builds import (
    MIRROR_VARIABLE,
    QUICK_TIMEOUT_S,
    IndexFault,
    query_nvidia_cards,
    read_build,
    torch_pins,
)

LOCK = "requirements.txt"
HEADROOM_GB = 0.5
# uv restarts an interrupted download from the beginning, so be patient and fetch few at a time.
SLOW_NETWORK_SETTINGS = {"UV_HTTP_TIMEOUT": "120", "UV_CONCURRENT_DOWNLOADS": "4"}
QUICK_PROBE_SETTINGS = {"UV_HTTP_TIMEOUT": str(QUICK_TIMEOUT_S), "UV_HTTP_RETRIES": "0"}
CAUSES = {  # keyed by the words to look for in uv's error
    ("no space left", "not enough space", "quota"): "the disk is full; free some space",
    ("certificate",): "a package source's certificate is not trusted; name your network's own in SSL_CERT_FILE",
    ("failed to fetch", "failed to download", "error sending request"): (
        "a package source could not be reached; check the connection, and any proxy or mirror that you have set"
    ),
    ("no solution found",): "a package is not available for this computer; check your mirror, if you have one",
}


class UvError(SetupError):
    """A uv command failed. The message gives the likely cause, and `output` holds uv's own error text."""

    def __init__(self, output: str) -> None:
        super().__init__(f"Set-up stopped because {_find_cause(output)}, then start Tonewright again.")
        self.output = output


class AppEnvironment:
    """The virtual environment in which an archive runs the studio. This class installs and updates it with uv."""

    def __init__(self, files: Path, wheel: str, folder: Path, console: SetupConsole) -> None:
        self._files = files
        self._wheel = wheel
        self._folder = folder
        self._console = console
        self.pins = torch_pins((files / LOCK).read_text(encoding="utf-8"))
        self.say = console.say
        self._name = f"env-{_digest(files / LOCK)}"  # short, for Windows' limit on a path's length
        self._cache = folder / f"cache-{self.pins[0].partition('==')[2]}"
        self._use(self._newest_environment())

    def is_ready(self) -> bool:
        """Return whether the environment is complete and holds this archive's version of the studio."""
        self._use(self._newest_environment())  # another launcher may have made it meanwhile
        return self._studio_stamp.exists() and self._has_libraries()

    def install(self) -> None:
        """Install whatever is missing. The caller must hold the launcher's lock."""
        if not self._has_libraries():
            self._install_libraries()
        self._install_studio()

    def installed_build(self) -> str:
        return read_build(self.python)

    def has_own_sources(self) -> bool:
        return _read_sources().own

    def probe_index(self, index: str, build: str) -> IndexFault | None:
        return self._resolve(_index_flags(index), QUICK_PROBE_SETTINGS)

    def replace_torch(self, index: str, build: str) -> bool:
        """Build a second environment with this PyTorch. The working one is removed only when that is complete."""
        working = self._environment
        successor = self._folder / f"{self._name}-{build}"
        self._use(self._folder / self._name if successor == working else successor)
        try:
            choice = TorchChoice(index, cuda=True, reason="")
            self._create_environment(choice)
            self._fetch_libraries(choice)
            self._install_studio()
        except (SetupError, OSError) as error:
            self.say(str(error))
            shutil.rmtree(self._environment, ignore_errors=True)
            self._use(working)
            return False
        return True

    def _newest_environment(self) -> Path:
        """Return the most recently completed environment, or else the path for a new one."""
        made = {}
        for stamp in self._folder.glob(f"{self._name}*/libraries.stamp"):
            with suppress(OSError):
                made[stamp.parent] = stamp.stat().st_mtime_ns
        return max(made, key=made.__getitem__, default=self._folder / self._name)

    def _use(self, environment: Path) -> None:
        self._environment = environment
        self._libraries_stamp = environment / "libraries.stamp"
        self._studio_stamp = environment / f"studio-{_digest(self._files / self._wheel)}.stamp"
        self.python = environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def _install_studio(self) -> None:
        for stamp in self._environment.glob("studio-*.stamp"):
            stamp.unlink()
        self._console.say("Installing the studio...")
        self._run_uv("pip", "install", "--no-index", "--no-deps", "--reinstall", f"./{self._wheel}")
        self._studio_stamp.touch()
        # Old environments go only now, so that an earlier archive still starts if this one fails to install.
        for outdated in {*self._folder.glob("env-*"), *self._folder.glob("cache-*")} - {self._environment, self._cache}:
            shutil.rmtree(outdated, ignore_errors=True)

    def _has_libraries(self) -> bool:
        """Return whether the libraries are installed and their Python, which an upgrade may remove, still runs."""
        check = [str(self.python), "-I", "-c", "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"]
        with suppress(OSError):
            return self._libraries_stamp.exists() and not subprocess.run(check, capture_output=True).returncode
        return False

    def _install_libraries(self) -> None:
        sources = _read_sources()
        cards = query_nvidia_cards()
        mirror = os.environ.get(MIRROR_VARIABLE, "")
        choice = choose_torch(sys.platform, cards, sources.own, mirror)
        self._create_environment(choice)
        if choice.index and not mirror and (fault := self._find_lasting_fault(choice.index)):
            self._console.say(f"{fault.describe(choice.index, self.pins)}, but the usual source has PyTorch.")
            choice = choose_torch(sys.platform, cards, own_sources=True)
            self._announce(choice)
        self._fetch_libraries(choice)

    def _create_environment(self, choice: TorchChoice) -> None:
        """Create an empty environment, since an interrupted one may hold half a package. The cache never does."""
        for leftover in (self._environment, *self._cache.glob(".tmp*")):
            shutil.rmtree(leftover, ignore_errors=True)
        self._announce(choice)
        self._run_uv("venv", "--no-project", "--allow-existing", str(self._environment), python=sys.executable)

    def _fetch_libraries(self, choice: TorchChoice) -> None:
        flags = _read_sources().flags
        with self._console.show_progress(self._unpacked_gb, choice.disk_gb):
            self._console.say("Installing PyTorch...")
            self._fetch(*self.pins, *(_index_flags(choice.index) if choice.index else flags))
            self._console.say("Installing the other libraries...")
            self._fetch("--no-deps", "--requirements", LOCK, *flags)
        self._libraries_stamp.touch()

    def _announce(self, choice: TorchChoice) -> None:
        """Tell the user what will be downloaded, and raise `SetupError` if the disk lacks the space."""
        if choice.reason:
            self._console.say(choice.reason)
        self._console.say(
            f"Setting up downloads about {choice.download_gb:g} GB, once, and takes about {choice.disk_gb:g} GB in "
            f"{self._folder}. If this window is closed, the next start goes on from the packages that have arrived."
        )
        needed_gb = max(choice.disk_gb - self._unpacked_gb(), 0) + HEADROOM_GB
        if (free_gb := shutil.disk_usage(self._folder).free / 1e9) < needed_gb:
            raise SetupError(
                f"The disk that holds {self._folder} is too full ({needed_gb:.1f} GB needed, {free_gb:.1f} GB free); "
                "free some space, or set TONEWRIGHT_HOME to a folder on another drive."
            )

    def _find_lasting_fault(self, index: str) -> IndexFault | None:
        """Return the fault of PyTorch's index if it fails twice while the usual index works.

        Some networks let only the usual index through. With no network at all, neither answers.
        """
        self._console.say("Looking for PyTorch...")
        if self._resolve(_index_flags(index)) and not self._resolve(_read_sources().flags):
            return self._resolve(_index_flags(index))
        return None

    def _resolve(self, flags: Sequence[str], settings: Mapping[str, str] | None = None) -> IndexFault | None:
        try:
            self._fetch("--dry-run", "--reinstall", "--no-deps", *self.pins, *flags, settings=settings, quietly=True)
        except UvError as error:
            # uv also reports a firewall's 403 or 404 as "no solution", but then says that the package was not found.
            is_answered = "No solution found" in error.output and "was not found in" not in error.output
            return IndexFault.NO_SOLUTION if is_answered else IndexFault.UNREACHABLE
        return None

    def _fetch(self, *arguments: str, settings: Mapping[str, str] | None = None, quietly: bool = False) -> None:
        self._run_uv(
            "pip", "install", *arguments, settings={**_read_sources().environment, **(settings or {})}, quietly=quietly
        )

    def _run_uv(
        self, *arguments: str, python: str = "", settings: Mapping[str, str] | None = None, quietly: bool = False
    ) -> None:
        uv = self._files / ("uv.exe" if os.name == "nt" else "uv")
        common = ["--python", python or str(self.python), "--cache-dir", str(self._cache), "--color", "never"]
        environment = respell_socks_proxies({**SLOW_NETWORK_SETTINGS, **os.environ, **(settings or {})})
        environment.pop("UV_PYTHON_PREFERENCE", None)  # that was for finding the Python that runs this
        with subprocess.Popen(
            [str(uv), *arguments, *common],
            cwd=self._files,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            close_fds=False,  # uv keeps the launcher's lock if it outlives us
        ) as process:
            output: list[str] = []
            for line in map(str.rstrip, process.stdout or ()):
                if output or line.lstrip().startswith(("error", "×")):
                    output.append(line)
                shown = not quietly and (output or line.startswith("Downloading"))
                if shown:
                    self._console.say(line)
                else:
                    self._console.log_line(line)
        if process.returncode:
            raise UvError(" ".join(" ".join(output).split()))

    def _unpacked_gb(self) -> float:
        total = 0
        for parent, _, names in os.walk(self._cache):
            for name in names:
                with suppress(OSError):  # uv moves a package once it is whole
                    total += os.lstat(f"{parent}/{name}").st_size
        return total / 1e9


def _read_sources() -> PackageSources:
    return read_package_sources(os.environ, sys.platform, Path.home())


def _index_flags(index: str) -> list[str]:
    return [f"--index={index}", f"--default-index={index}"]


def _find_cause(output: str) -> str:
    found = (cause for signs, cause in CAUSES.items() if any(sign in output.lower() for sign in signs))
    return next(found, "the installer failed; fix what it reported")


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:8]

"""The environment that an archive installs, in `app` under the studio's home.

app/python/               a Python that uv fetched
app/cache-<torch>/        packages that have arrived; the environment's files are links to these
app/env-<lock>/           the environment, whole once it has both stamps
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
from launcher.desktop.packages import Choice, choose
from launcher.desktop.sources import Sources, users_sources
from launcher.desktop.window import SetupError, Window
from launcher.torch_builds import MIRROR, QUICK_TIMEOUT_S, IndexFault, nvidia_cards, read_build, torch_pins

LOCK = "requirements.txt"
HEADROOM_GB = 0.5
FOR_BAD_WIFI = {"UV_HTTP_TIMEOUT": "120", "UV_CONCURRENT_DOWNLOADS": "4"}  # a package that is cut off starts again
IMPATIENT = {"UV_HTTP_TIMEOUT": str(QUICK_TIMEOUT_S), "UV_HTTP_RETRIES": "0"}
CAUSES = {  # by words in uv's complaint
    ("no space left", "not enough space", "quota"): "the disk is full; free some space",
    ("certificate",): "a package source's certificate is not trusted; name your network's own in SSL_CERT_FILE",
    ("failed to fetch", "failed to download", "error sending request"): (
        "a package source could not be reached; check the connection, and any proxy or mirror that you have set"
    ),
    ("no solution found",): "a package is not to be had for this computer; check your mirror, if you have one",
}


class UvError(SetupError):
    def __init__(self, complaint: str) -> None:
        super().__init__(f"Set-up stopped because {_cause(complaint)}, then start Tonewright again.")
        self.complaint = complaint


class Runtime:
    def __init__(self, files: Path, wheel: str, folder: Path, window: Window) -> None:
        self._files, self._wheel, self._folder, self._window = files, wheel, folder, window
        self.pins, self.say = torch_pins((files / LOCK).read_text(encoding="utf-8")), window.say
        self._name = f"env-{_digest(files / LOCK)}"  # short, for Windows' limit on a path's length
        self._cache = folder / f"cache-{self.pins[0].partition('==')[2]}"
        self._use(self._newest_environment())

    def is_ready(self) -> bool:
        self._use(self._newest_environment())  # another window may have made it since
        return self._studio_stamp.exists() and self._has_libraries()

    def install(self) -> None:
        """Only the holder of the launcher's lock may."""
        if not self._has_libraries():
            self._install_libraries()
        self._install_studio()

    def installed_build(self) -> str:
        return read_build(self.python)

    def has_own_sources(self) -> bool:
        return _sources().own

    def ask_index(self, index: str, build: str) -> IndexFault | None:
        return self._resolve(_only(index), IMPATIENT)

    def replace_torch(self, index: str, build: str) -> bool:
        """Installs beside the working environment, which goes only when the new one is whole."""
        working, successor = self._environment, self._folder / f"{self._name}-{build}"
        self._use(self._folder / self._name if successor == working else successor)
        try:
            self._create_environment(choice := Choice(index, cuda=True, reason=""))
            self._fetch_libraries(choice)
            self._install_studio()
        except (SetupError, OSError) as error:
            self.say(str(error))
            shutil.rmtree(self._environment, ignore_errors=True)
            self._use(working)
            return False
        return True

    def _newest_environment(self) -> Path:
        """Returns the one that was last made whole, or else the place for a new one."""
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
        self._window.say("Installing the studio...")
        self._uv("pip", "install", "--no-index", "--no-deps", "--reinstall", f"./{self._wheel}")
        self._studio_stamp.touch()
        # Not before now, so that an earlier archive still starts if this one could not be installed.
        for outdated in {*self._folder.glob("env-*"), *self._folder.glob("cache-*")} - {self._environment, self._cache}:
            shutil.rmtree(outdated, ignore_errors=True)

    def _has_libraries(self) -> bool:
        """A system's upgrade may have removed or replaced the Python that they were installed for."""
        check = [str(self.python), "-I", "-c", "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"]
        with suppress(OSError):
            return self._libraries_stamp.exists() and not subprocess.run(check, capture_output=True).returncode
        return False

    def _install_libraries(self) -> None:
        sources, cards, mirror = _sources(), nvidia_cards(), os.environ.get(MIRROR, "")
        self._create_environment(choice := choose(sys.platform, cards, sources.own, mirror))
        if choice.index and not mirror and (fault := self._find_lasting_fault(choice.index)):
            self._window.say(f"{fault.describe(choice.index, self.pins)}, but the usual source has PyTorch.")
            self._announce(choice := choose(sys.platform, cards, own_sources=True))
        self._fetch_libraries(choice)

    def _create_environment(self, choice: Choice) -> None:
        """Starts empty, since one that was cut short may hold half a package. The cache holds only whole ones."""
        for leftover in (self._environment, *self._cache.glob(".tmp*")):
            shutil.rmtree(leftover, ignore_errors=True)
        self._announce(choice)
        self._uv("venv", "--no-project", "--allow-existing", str(self._environment), python=sys.executable)

    def _fetch_libraries(self, choice: Choice) -> None:
        flags = _sources().flags
        with self._window.counting(self._arrived_gb, choice.disk_gb):
            self._window.say("Installing PyTorch...")
            self._fetch(*self.pins, *(_only(choice.index) if choice.index else flags))
            self._window.say("Installing the other libraries...")
            self._fetch("--no-deps", "--requirements", LOCK, *flags)
        self._libraries_stamp.touch()

    def _announce(self, choice: Choice) -> None:
        if choice.reason:
            self._window.say(choice.reason)
        self._window.say(
            f"Setting up downloads about {choice.download_gb:g} GB, once, and takes about {choice.disk_gb:g} GB in "
            f"{self._folder}. If this window is closed, the next start goes on from the packages that have arrived."
        )
        needed_gb = max(choice.disk_gb - self._arrived_gb(), 0) + HEADROOM_GB
        if (free_gb := shutil.disk_usage(self._folder).free / 1e9) < needed_gb:
            raise SetupError(
                f"The disk that holds {self._folder} is too full ({needed_gb:.1f} GB needed, {free_gb:.1f} GB free); "
                "free some space, or set TONEWRIGHT_HOME to a folder on another drive."
            )

    def _find_lasting_fault(self, index: str) -> IndexFault | None:
        """Some networks let only the usual index through. With no network at all, neither answers."""
        self._window.say("Looking for PyTorch...")
        if self._resolve(_only(index)) and not self._resolve(_sources().flags):
            return self._resolve(_only(index))
        return None

    def _resolve(self, flags: Sequence[str], settings: Mapping[str, str] | None = None) -> IndexFault | None:
        try:
            self._fetch("--dry-run", "--reinstall", "--no-deps", *self.pins, *flags, settings=settings, quietly=True)
        except UvError as error:
            # A firewall's 403 or 404 is "no solution" to uv too, but then it has found no such package at all.
            is_answered = "No solution found" in error.complaint and "was not found in" not in error.complaint
            return IndexFault.NO_SOLUTION if is_answered else IndexFault.UNREACHABLE
        return None

    def _fetch(self, *arguments: str, settings: Mapping[str, str] | None = None, quietly: bool = False) -> None:
        self._uv("pip", "install", *arguments, settings={**_sources().environment, **(settings or {})}, quietly=quietly)

    def _uv(
        self, *arguments: str, python: str = "", settings: Mapping[str, str] | None = None, quietly: bool = False
    ) -> None:
        uv = self._files / ("uv.exe" if os.name == "nt" else "uv")
        common = ["--python", python or str(self.python), "--cache-dir", str(self._cache), "--color", "never"]
        environment = respell_socks_proxies({**FOR_BAD_WIFI, **os.environ, **(settings or {})})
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
            close_fds=False,  # so that it holds the launcher's lock, should it outlive us
        ) as process:
            complaint: list[str] = []
            for line in map(str.rstrip, process.stdout or ()):
                if complaint or line.lstrip().startswith(("error", "×")):
                    complaint.append(line)
                shown = not quietly and (complaint or line.startswith("Downloading"))
                (self._window.say if shown else self._window.note)(line)
        if process.returncode:
            raise UvError(" ".join(" ".join(complaint).split()))

    def _arrived_gb(self) -> float:
        total = 0
        for parent, _, names in os.walk(self._cache):
            for name in names:
                with suppress(OSError):  # uv moves a package once it is whole
                    total += os.lstat(f"{parent}/{name}").st_size
        return total / 1e9


def _sources() -> Sources:
    return users_sources(os.environ, sys.platform, Path.home())


def _only(index: str) -> list[str]:
    return [f"--index={index}", f"--default-index={index}"]


def _cause(complaint: str) -> str:
    found = (cause for signs, cause in CAUSES.items() if any(sign in complaint.lower() for sign in signs))
    return next(found, "the installer failed; mend what it reported")


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:8]

"""`python -m launcher.build [FOLDER]` writes the three archives, the wheel and the sdist. It needs only pip."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from launcher.archives import uv_files, write_archive
from launcher.bootstrap import LOCK, ROOT, TEST_LOCK

WHEEL_TAGS = {"windows-x86_64": "win_amd64", "macos-arm64": "macosx_14_0_arm64", "linux-x86_64": "manylinux2014_x86_64"}


def build(folder: Path, scratch: Path) -> list[Path]:
    wheel, sdist = _build_package(folder, scratch)
    archives = [
        write_archive(name, wheel, LOCK, uv_files(_download_uv(tag, scratch)), folder)
        for name, tag in WHEEL_TAGS.items()
    ]
    return [*archives, wheel, sdist]


def _build_package(folder: Path, scratch: Path) -> tuple[Path, Path]:
    _run_pip("install", "--no-warn-conflicts", "--target", scratch / "tools", _read_pin("hatchling"))
    command = [sys.executable, "-m", "hatchling", "build", "--directory", str(folder)]
    environment = os.environ | {"PYTHONPATH": str(scratch / "tools")}
    subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=True)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    return folder / f"tonewright-{version}-py3-none-any.whl", folder / f"tonewright-{version}.tar.gz"


def _download_uv(tag: str, scratch: Path) -> Path:
    """Download uv's wheel for a platform, at the version that the tests use."""
    _run_pip(
        "download", "--only-binary", ":all:", "--no-deps", "--platform", tag, "--dest", scratch / tag, _read_pin("uv")
    )
    return next((scratch / tag).glob("uv-*.whl"))


def _read_pin(package: str) -> str:
    return re.findall(rf"^{package}==\S+", TEST_LOCK.read_text(encoding="utf-8"), re.MULTILINE)[0]


def _run_pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check", *arguments], check=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        try:
            built = build(Path(sys.argv[1] if sys.argv[1:] else ROOT / "dist").resolve(), Path(temporary))
        except subprocess.CalledProcessError:
            sys.exit("The build failed; fix the cause shown above and run the same command again.")
    for file in built:
        print(f"{file.stat().st_size / 1e6:5.1f} MB  {file}")

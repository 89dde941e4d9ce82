"""This script sets up `.venv` if it is missing or stale, and runs the command in it. It needs no packages."""

import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

if __name__ == "__main__":  # it is run by its path, from any folder
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from launcher.commands import hand_over, output_of
from launcher.pip_installer import PipInstaller, run_step
from launcher.torch_builds import fit_torch_to_card

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# This file marks a `.venv` whose set-up never finished, so that run.sh and run.bat look for a Python again.
UNFINISHED = VENV / "unfinished"
LOCK = ROOT / "requirements.txt"
TEST_LOCK = ROOT / "requirements-test.txt"
SUPPORTED_PYTHONS = ("3.11", "3.12", "3.13", "3.14")  # those for which the lock has wheels


def describe_python(python: str | Path) -> str:
    """Return a Python's version and install folder, or an empty string if it does not start."""
    return output_of(python, "-I", "-c", "import sys; print('%d.%d' % sys.version_info[:2], ascii(sys.base_prefix))")


def make_venv() -> None:
    """Create `.venv` anew if it is broken, has an unsupported Python, or was left unfinished by another Python."""
    found = describe_python(PYTHON)
    is_supported = found.partition(" ")[0] in SUPPORTED_PYTHONS
    if not is_supported or (UNFINISHED.exists() and found != describe_python(sys.executable)):
        run_step("making .venv", sys.executable, "-m", "venv", "--clear", "--without-pip", VENV)
        UNFINISHED.touch()
    if "pip" not in output_of(PYTHON, "-m", "pip", "--version"):
        what = "adding pip to .venv (on Debian and Ubuntu this needs python3-venv)"
        run_step(what, PYTHON, "-m", "ensurepip", "--default-pip")


def install_studio() -> None:
    make_venv()
    pip = PipInstaller(PYTHON, LOCK)
    pip.prepare_pip()
    pip.install_torch()
    pip.install("the other libraries", "-r", LOCK)
    pip.install("the studio", "--no-deps", "--editable", ROOT)
    UNFINISHED.unlink(missing_ok=True)


def install_test_tools() -> None:
    pip = PipInstaller(PYTHON, LOCK)
    pip.prepare_pip()
    pip.install("the test tools", "-r", TEST_LOCK)


def bring_up_to_date(testing: bool) -> None:
    """Run the set-up steps whose inputs have changed. A step is stamped only once it succeeds."""
    steps = [("studio", [LOCK, ROOT / "pyproject.toml"], install_studio)]
    if testing:
        steps.append(("tests", [TEST_LOCK], install_test_tools))
    for name, inputs, step in steps:
        stamp = VENV / f"{name}.stamp"
        if not (stamp.exists() and stamp.read_text() == _digest(inputs)):
            step()
            stamp.write_text(_digest(inputs))


def _digest(inputs: Sequence[Path]) -> str:
    """Hash a step's inputs, with the folder that the editable install points at and the Python in use."""
    parts = [bytes(ROOT), describe_python(PYTHON).encode(), *(path.read_bytes() for path in inputs)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def main(arguments: Sequence[str]) -> None:
    testing = list(arguments[:1]) == ["test"]
    bring_up_to_date(testing)
    fit_torch_to_card(PipInstaller(PYTHON, LOCK))
    if testing:
        os.chdir(ROOT)
    hand_over([str(PYTHON), "-P", "-m", *(["pytest", *arguments[1:]] if testing else ["studio", *arguments])])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)

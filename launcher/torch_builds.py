"""Which build of PyTorch a computer needs, where it comes from, and replacing one that cannot use the card."""

import math
import os
import re
from enum import Enum
from pathlib import Path
from typing import Protocol

from launcher.commands import output_of

TORCH_INDEX = "https://download.pytorch.org/whl/"
MIRROR = "TONEWRIGHT_TORCH_INDEX"
# Best first: the oldest driver, and the compute capabilities from the first up to but not including the second.
CUDA_BUILDS = {"cu130": (580, 7.5, math.inf), "cu126": (528, 5.0, 10.0)}
QUICK_TIMEOUT_S = 5  # for asking an index when the studio could start without it
READ_BUILD = """
import importlib.util, pathlib, runpy
made = runpy.run_path(str(pathlib.Path(importlib.util.find_spec("torch").origin).with_name("version.py")))
untagged = "cu" + made["cuda"].replace(".", "") if made["cuda"] else "rocm" if made["hip"] else "cpu"
print(made["__version__"].partition("+")[2] or untagged)
"""


class IndexFault(Enum):
    UNREACHABLE = "could not be reached"
    NO_SOLUTION = "answers, but lacks {pins} for this computer"

    def describe(self, index: str, pins: list[str]) -> str:
        address = re.sub(r"//[^/]*@", "//", index)  # a mirror's address may hold a password
        return f"PyTorch's index at {address} {self.value.format(pins=' or '.join(pins))}"


class TorchInstaller(Protocol):
    pins: list[str]

    def say(self, text: str) -> None: ...

    def installed_build(self) -> str:
        """Returns the name of the build that is there, or nothing if none is there whole."""

    def has_own_sources(self) -> bool: ...

    def ask_index(self, index: str, build: str) -> IndexFault | None:
        """Asks briefly whether the index has that build, and installs nothing."""

    def replace_torch(self, index: str, build: str) -> bool:
        """Returns whether it did. If not, what was installed still works."""


def nvidia_cards() -> str:
    """Returns a line of "driver version, compute capability" for each card that the user has not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    return output_of("nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader")


def torch_build(nvidia: str) -> str:
    """Returns PyTorch's name for the build that fits. `nvidia` is what `nvidia_cards` gives."""
    return next((build for build in CUDA_BUILDS if _can_use_card(build, nvidia)), "cpu")


def index_of(build: str, own_sources: bool, mirror: str) -> str | None:
    """A user with package sources of their own is sent to no other, unless they name a mirror of PyTorch's index."""
    return f"{(mirror or TORCH_INDEX).rstrip('/')}/{build}" if mirror or not own_sources else None


def torch_pins(lock: str) -> list[str]:
    """The pair must come from one index: one's CUDA build does not import beside the other's CPU build."""
    return re.findall(r"^torch(?:audio)?==[\w.]+", lock, re.MULTILINE)


def read_build(python: Path) -> str:
    """Returns the build that an environment has, such as cu130, without importing torch; nothing if it has none."""
    return output_of(python, "-I", "-c", READ_BUILD).strip()


def is_users_own(build: str) -> bool:
    """Returns whether set-up would never choose this build, as with ROCm."""
    return build not in ("", "cpu", *CUDA_BUILDS)


def driver_advice(nvidia: str) -> str:
    """Returns a sentence if only its driver keeps a card from being used."""
    predates_our_query = "compute_cap" in nvidia  # such a driver complains of that field
    is_new_enough = any(capability >= 5 for _, capability in _parse_cards(nvidia))
    if torch_build(nvidia) != "cpu" or not (is_new_enough or predates_our_query):
        return ""
    return (
        "The NVIDIA driver is too old for PyTorch to use this card, so the studio runs on the CPU; "
        f"update the driver to version {CUDA_BUILDS['cu130'][0]} or later, and the next start will use the card."
    )


def fit_torch_to_card(installer: TorchInstaller) -> None:
    """Runs at every start. If the installed build cannot use the card, replaces it or says why it cannot."""
    if not (nvidia := nvidia_cards()):
        return
    installed, build = installer.installed_build(), torch_build(nvidia)
    if is_users_own(installed) or _can_use_card(installed, nvidia):
        return
    if build == "cpu":
        if advice := driver_advice(nvidia):
            installer.say(advice)
    elif obstacle := _replace(installer, build):
        installer.say(f"The installed PyTorch cannot use your NVIDIA card, so the studio runs on the CPU. {obstacle}.")


def _replace(installer: TorchInstaller, build: str) -> str:
    """Returns what stood in the way, if anything did."""
    if not (index := index_of(build, installer.has_own_sources(), os.environ.get(MIRROR, ""))):
        return f"You have a package source of your own; to get {build}, set {MIRROR} to {TORCH_INDEX} or a mirror of it"
    if fault := installer.ask_index(index, build):
        return f"{fault.describe(index, installer.pins)}; the next start tries again"
    installer.say(f"PyTorch's {build} build can use your NVIDIA card, so it is installed now (about 3 GB).")
    return "" if installer.replace_torch(index, build) else "Replacing it failed; the next start tries again"


def _can_use_card(build: str, nvidia: str) -> bool:
    if build not in CUDA_BUILDS:
        return False
    oldest_driver, lowest, limit = CUDA_BUILDS[build]
    return any(driver >= oldest_driver and lowest <= capability < limit for driver, capability in _parse_cards(nvidia))


def _parse_cards(nvidia: str) -> list[tuple[int, float]]:
    return [(int(driver), float(capability)) for driver, capability in re.findall(r"(\d+)[\d.]*, (\d+\.\d+)", nvidia)]

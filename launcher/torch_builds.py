"""This module picks the build of PyTorch that a computer needs, and replaces one that cannot use its GPU."""

import math
import os
import re
from enum import Enum
from pathlib import Path
from typing import Protocol

from launcher.commands import output_of

TORCH_INDEX = "https://download.pytorch.org/whl/"
MIRROR_VARIABLE = "TONEWRIGHT_TORCH_INDEX"
# The builds, best first, each with its minimum driver version and its half-open range of compute capabilities.
CUDA_BUILDS = {"cu130": (580, 7.5, math.inf), "cu126": (528, 5.0, 10.0)}
QUICK_TIMEOUT_S = 5  # for probing an index when the studio could start without it
READ_BUILD_SCRIPT = """
import importlib.util, pathlib, runpy
made = runpy.run_path(str(pathlib.Path(importlib.util.find_spec("torch").origin).with_name("version.py")))
untagged = "cu" + made["cuda"].replace(".", "") if made["cuda"] else "rocm" if made["hip"] else "cpu"
print(made["__version__"].partition("+")[2] or untagged)
"""


class IndexFault(Enum):
    """The reason that a package index cannot supply PyTorch. Each value completes a sentence for the user."""

    UNREACHABLE = "could not be reached"
    NO_SOLUTION = "answers, but lacks {pins} for this computer"

    def describe(self, index: str, pins: list[str]) -> str:
        address = re.sub(r"//[^/]*@", "//", index)  # a mirror's address may hold a password
        return f"PyTorch's index at {address} {self.value.format(pins=' or '.join(pins))}"


class TorchInstaller(Protocol):
    """The operations that `fit_torch_to_card` needs from an installer, which uses either pip or uv."""

    pins: list[str]

    def say(self, text: str) -> None: ...

    def installed_build(self) -> str:
        """Return the name of the installed build, or an empty string if none is completely installed."""

    def has_own_sources(self) -> bool:
        """Return whether the user has configured package sources of their own."""

    def probe_index(self, index: str, build: str) -> IndexFault | None:
        """Check quickly whether the index has this build, without installing it. Return the fault, if any."""

    def replace_torch(self, index: str, build: str) -> bool:
        """Install this build and return whether that worked. If not, the earlier build still works."""


def query_nvidia_cards() -> str:
    """Return a line of "driver version, compute capability" for each NVIDIA card that the user has not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    return output_of("nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader")


def choose_torch_build(nvidia: str) -> str:
    """Return PyTorch's name for the build that suits the cards which `query_nvidia_cards` reported."""
    return next((build for build in CUDA_BUILDS if _can_use_card(build, nvidia)), "cpu")


def torch_index_url(build: str, own_sources: bool, mirror: str) -> str | None:
    """Return the URL of the index for a build, or None if the user has their own sources and has named no mirror."""
    return f"{(mirror or TORCH_INDEX).rstrip('/')}/{build}" if mirror or not own_sources else None


def torch_pins(lock: str) -> list[str]:
    """Return the pins of torch and torchaudio. They must come from one index, as mixed builds do not import."""
    return re.findall(r"^torch(?:audio)?==[\w.]+", lock, re.MULTILINE)


def read_build(python: Path) -> str:
    """Return an environment's build of PyTorch, such as cu130, without importing it. It is empty if there is none."""
    return output_of(python, "-I", "-c", READ_BUILD_SCRIPT).strip()


def is_custom_build(build: str) -> bool:
    """Return whether the user must have installed this build, such as ROCm, since set-up never chooses it."""
    return build not in ("", "cpu", *CUDA_BUILDS)


def driver_advice(nvidia: str) -> str:
    """Return advice to update the driver if only that keeps a card from being used, or else an empty string."""
    predates_our_query = "compute_cap" in nvidia  # such a driver complains of that field
    is_new_enough = any(capability >= 5 for _, capability in _parse_cards(nvidia))
    if choose_torch_build(nvidia) != "cpu" or not (is_new_enough or predates_our_query):
        return ""
    return (
        "The NVIDIA driver is too old for PyTorch to use this card, so the studio runs on the CPU; "
        f"update the driver to version {CUDA_BUILDS['cu130'][0]} or later, and the next start will use the card."
    )


def fit_torch_to_card(installer: TorchInstaller) -> None:
    """Replace the installed build if it cannot use the NVIDIA card, or explain why not. Every start calls this."""
    if not (nvidia := query_nvidia_cards()):
        return
    installed = installer.installed_build()
    build = choose_torch_build(nvidia)
    if is_custom_build(installed) or _can_use_card(installed, nvidia):
        return
    if build == "cpu":
        if advice := driver_advice(nvidia):
            installer.say(advice)
    elif obstacle := _replace(installer, build):
        installer.say(f"The installed PyTorch cannot use your NVIDIA card, so the studio runs on the CPU. {obstacle}.")


def _replace(installer: TorchInstaller, build: str) -> str:
    """Install the build, and return what prevented that, or an empty string on success."""
    index = torch_index_url(build, installer.has_own_sources(), os.environ.get(MIRROR_VARIABLE, ""))
    if not index:
        advice = f"set {MIRROR_VARIABLE} to {TORCH_INDEX} or a mirror of it"
        return f"You have a package source of your own; to get {build}, {advice}"
    if fault := installer.probe_index(index, build):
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

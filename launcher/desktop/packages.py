"""Which PyTorch a computer gets, and what that costs. The lock's own markers keep MLX to Apple silicon."""

from dataclasses import dataclass

from launcher.torch_builds import MIRROR, TORCH_INDEX, driver_advice, index_of, torch_build


@dataclass(frozen=True)
class Choice:
    index: str | None  # none where PyTorch comes from the same place as everything else
    cuda: bool
    reason: str

    @property
    def download_gb(self) -> float:
        return 3.5 if self.cuda else 0.7

    @property
    def disk_gb(self) -> float:
        return 8 if self.cuda else 3


def choose(system: str, nvidia: str, own_sources: bool, mirror: str = "") -> Choice:
    """A user with sources of their own is sent to no other, unless they name a `mirror` of PyTorch's index."""
    if system == "darwin":
        return Choice(None, False, "This Mac has Apple silicon, so it gets MLX.")
    cuda = (build := torch_build(nvidia)) != "cpu"
    if cuda:
        reason = "This computer has an NVIDIA card, so it gets PyTorch's CUDA build."
    elif driver_advice(nvidia):
        reason = "This computer's NVIDIA driver is too old, so for now it gets OpenVINO and the CPU build."
    else:
        reason = "No NVIDIA card that PyTorch supports was found, so this computer gets OpenVINO and the CPU build."
    usual_is_cuda = system == "linux"  # the ordinary index has one build for each system
    if not (cuda or usual_is_cuda):
        return Choice(None, False, reason)
    if index := index_of(build, own_sources, mirror):
        return Choice(index, cuda, reason)
    usual = "includes CUDA, with or without an NVIDIA card" if usual_is_cuda else "cannot use your NVIDIA card"
    return Choice(
        None,
        usual_is_cuda,
        f"PyTorch comes from the same source as the other packages, where its build usually {usual}. "
        f"For the build that fits this computer ({build}), set {MIRROR} to {TORCH_INDEX} or a mirror of it.",
    )

"""Weights that come to the device when they are needed, and may leave it again."""

import torch
from torch import Tensor, nn

MATRIX_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d)
HEADROOM_BYTES = 500_000_000  # for libraries' workspaces, and for gaps between blocks


class OffloadedModule:
    """A module whose weights stay as they were loaded, mostly in a mapped file, so leaving copies nothing back."""

    def __init__(self, module: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
        self.module, self.present, self._device = module, False, device
        # Only matrices take a half precision: norms, tables and the residual stream stay in float32.
        self._tensors: list[tuple[nn.Module, str, Tensor, torch.dtype]] = []
        for layer in module.modules():
            own = dtype if isinstance(layer, MATRIX_LAYERS) else torch.float32
            self._tensors += [(layer, *named, own) for named in layer.named_parameters(recurse=False)]
            self._tensors += [(layer, *named, named[1].dtype) for named in layer.named_buffers(recurse=False)]

    def arrive(self) -> None:
        if self.present:
            return
        self._release_idle_blocks()
        copies: dict[tuple[int, torch.dtype], Tensor] = {}  # so that tied weights stay tied
        for _, _, tensor, dtype in self._tensors:
            if (id(tensor), dtype) not in copies:
                copy = tensor.detach().to(self._device, dtype)
                copies[id(tensor), dtype] = nn.Parameter(copy, False) if isinstance(tensor, nn.Parameter) else copy
        for layer, name, tensor, dtype in self._tensors:
            setattr(layer, name, copies[id(tensor), dtype])
        self.present = True

    def leave(self) -> None:
        for layer, name, tensor, _ in self._tensors:
            setattr(layer, name, tensor)
        self.present = False
        self._release_idle_blocks()

    def settle(self) -> None:
        """Arrive for good, letting the originals go."""
        self.arrive()
        self._tensors = []

    def _release_idle_blocks(self) -> None:
        """Torch keeps what it frees, and weights and activations do not fit each other's blocks."""
        if self._device.type == "cuda":
            torch.cuda.empty_cache()


def has_room(device: torch.device, needed_bytes: int) -> bool:
    """Asked ahead, since on Windows a full card does not fail: it spills into main memory, and crawls."""
    torch.cuda.empty_cache()
    return needed_bytes + HEADROOM_BYTES <= torch.cuda.mem_get_info(device)[0]

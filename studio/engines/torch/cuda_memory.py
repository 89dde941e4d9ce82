"""This module moves a module's weights to the GPU when they are needed, and off it again."""

import torch
from torch import Tensor, nn

MATRIX_LAYERS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d)
HEADROOM_BYTES = 500_000_000  # for libraries' workspaces, and for fragmentation


class OffloadedModule:
    """This wrapper copies a module's weights to a device on demand, and can drop those copies again.

    The original weights, which are mostly in a memory-mapped file, are kept, so offloading copies nothing back.
    """

    def __init__(self, module: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
        self.module = module
        self.is_on_device = False
        self._device = device
        # Only matrices take a half precision: norms, tables and the residual stream stay in float32.
        self._tensors: list[tuple[nn.Module, str, Tensor, torch.dtype]] = []
        for layer in module.modules():
            parameter_dtype = dtype if isinstance(layer, MATRIX_LAYERS) else torch.float32
            for name, parameter in layer.named_parameters(recurse=False):
                self._tensors.append((layer, name, parameter, parameter_dtype))
            for name, buffer in layer.named_buffers(recurse=False):
                self._tensors.append((layer, name, buffer, buffer.dtype))

    def move_to_device(self) -> None:
        if self.is_on_device:
            return
        self._release_idle_blocks()
        copies: dict[tuple[int, torch.dtype], Tensor] = {}  # so that tied weights stay tied
        for _, _, tensor, dtype in self._tensors:
            if (id(tensor), dtype) not in copies:
                copy = tensor.detach().to(self._device, dtype)
                copies[id(tensor), dtype] = nn.Parameter(copy, False) if isinstance(tensor, nn.Parameter) else copy
        for layer, name, tensor, dtype in self._tensors:
            setattr(layer, name, copies[id(tensor), dtype])
        self.is_on_device = True

    def offload(self) -> None:
        for layer, name, tensor, _ in self._tensors:
            setattr(layer, name, tensor)
        self.is_on_device = False
        self._release_idle_blocks()

    def move_permanently(self) -> None:
        """Move the weights to the device for good, and release the originals."""
        self.move_to_device()
        self._tensors = []

    def _release_idle_blocks(self) -> None:
        """Empty torch's allocator cache, since weights and activations cannot reuse each other's blocks."""
        if self._device.type == "cuda":
            torch.cuda.empty_cache()


def has_room(device: torch.device, needed_bytes: int) -> bool:
    """Return whether the GPU has this much memory free.

    We ask beforehand because on Windows a full GPU raises no error: it spills into main memory and becomes very slow.
    """
    torch.cuda.empty_cache()
    return needed_bytes + HEADROOM_BYTES <= torch.cuda.mem_get_info(device)[0]

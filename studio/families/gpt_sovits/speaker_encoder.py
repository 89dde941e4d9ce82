"""ERes2NetV2, which tells the Pro versions who is speaking. Its batch norms are folded into its convolutions."""

import re

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from studio.families.gpt_sovits.weights import Network, Tensors
from studio.nn.checkpoint import find_tensor

SPEAKER_WIDTH = 20_480  # 2048 channels of 10 bins
GROUPS = 4
CONVOLUTION_BEFORE = {"bn": "conv", "shortcut.1": "shortcut.0", "att.1": "att.0", "att.4": "att.3"}  # each norm


def clipped(x: Tensor) -> Tensor:
    return x.clamp(0, 20)


class Fusion(nn.Module):
    """Mixes two maps, with weights chosen at each point."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze, self.expand = nn.Conv2d(2 * width, width // 4, 1), nn.Conv2d(width // 4, width, 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        tilt = self.expand(nn.functional.silu(self.squeeze(torch.cat([x, y], 1)))).tanh()
        return x * (1 + tilt) + y * (1 - tilt)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, fuses: bool) -> None:
        super().__init__()
        width = outputs * 3 // 32
        self.conv1 = nn.Conv2d(inputs, GROUPS * width, 1, stride)
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(GROUPS))
        self.fuse_models = nn.ModuleList(Fusion(width) for _ in range(GROUPS - 1)) if fuses else None
        self.conv3 = nn.Conv2d(GROUPS * width, outputs, 1)
        self.shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride)) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        first, *others = clipped(self.conv1(x)).chunk(GROUPS, 1)
        done = [clipped(self.convs[0](first))]
        for index, group in enumerate(others):
            joined = self.fuse_models[index](done[-1], group) if self.fuse_models else done[-1] + group
            done.append(clipped(self.convs[index + 1](joined)))
        return clipped(self.conv3(torch.cat(done, 1)) + self.shortcut(x))


def blocks(count: int, inputs: int, outputs: int, stride: int, fuses: bool) -> nn.Sequential:
    later = (Block(outputs, outputs, 1, fuses) for _ in range(count - 1))
    return nn.Sequential(Block(inputs, outputs, stride, fuses), *later)


class SpeakerEncoder(Network):
    unused = r"^seg_1\.|num_batches_tracked"
    renames = ((r"local_att\.0", "squeeze"), (r"local_att\.3", "expand"))

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 64, 3, padding=1)
        self.layer1, self.layer2 = blocks(3, 64, 256, 1, fuses=False), blocks(4, 256, 512, 2, fuses=False)
        self.layer3, self.layer4 = blocks(6, 512, 1024, 2, fuses=True), blocks(3, 1024, 2048, 2, fuses=True)
        self.layer3_ds, self.fuse34 = nn.Conv2d(1024, 2048, 3, 2, padding=1, bias=False), Fusion(2048)

    def forward(self, filter_bank: Tensor) -> Tensor:
        """[1, frames, 80] to [1, 20480]."""
        third = self.layer3(self.layer2(self.layer1(self.conv1(filter_bank.transpose(1, 2)[:, None]).relu())))
        return self.fuse34(self.layer4(third), self.layer3_ds(third)).mean(-1).flatten(1)

    def own_tensors(self, tensors: Tensors) -> Tensors:
        tensors = {name: tensor.float() for name, tensor in tensors.items()}
        for norm in [name.removesuffix(".running_var") for name in tensors if name.endswith(".running_var")]:
            _fold(tensors, norm, re.sub("|".join(CONVOLUTION_BEFORE), lambda at: CONVOLUTION_BEFORE[at[0]], norm))
        return super().own_tensors(tensors)


def _fold(tensors: Tensors, norm: str, conv: str) -> None:
    names = [f"{norm}.{part}" for part in ("running_mean", "running_var", "weight", "bias")]
    mean, variance, scale, shift = (find_tensor(tensors, name) for name in names)
    weight, bias = find_tensor(tensors, f"{conv}.weight"), tensors.get(f"{conv}.bias")
    folded = fuse_conv_bn_weights(weight, bias, mean, variance, 1e-5, scale, shift)
    tensors[f"{conv}.weight"], tensors[f"{conv}.bias"] = folded
    for name in names:
        del tensors[name]

"""ERes2NetV2, the speaker encoder of the Pro versions. Its batch norms are folded into its convolutions."""

import re

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from studio.families.gpt_sovits.weights import CheckpointNetwork, Tensors
from studio.nn.checkpoint import find_tensor

SPEAKER_WIDTH = 20_480  # 2048 channels of 10 bins
GROUPS = 4
CONVOLUTION_BEFORE = {"bn": "conv", "shortcut.1": "shortcut.0", "att.1": "att.0", "att.4": "att.3"}  # each norm


def clipped_relu(x: Tensor) -> Tensor:
    return x.clamp(0, 20)


class AttentionalFusion(nn.Module):
    """Mixes two feature maps, with weights that it predicts at each point."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(2 * width, width // 4, 1)
        self.expand = nn.Conv2d(width // 4, width, 1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        tilt = self.expand(nn.functional.silu(self.squeeze(torch.cat([x, y], 1)))).tanh()
        return x * (1 + tilt) + y * (1 - tilt)


class Res2NetBlock(nn.Module):
    """A residual block that convolves its channels in groups, each fed by the one before."""

    def __init__(self, inputs: int, outputs: int, stride: int, fuses: bool) -> None:
        super().__init__()
        width = outputs * 3 // 32
        self.conv1 = nn.Conv2d(inputs, GROUPS * width, 1, stride)
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(GROUPS))
        self.fuse_models = nn.ModuleList(AttentionalFusion(width) for _ in range(GROUPS - 1)) if fuses else None
        self.conv3 = nn.Conv2d(GROUPS * width, outputs, 1)
        self.shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride)) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        first, *others = clipped_relu(self.conv1(x)).chunk(GROUPS, 1)
        done = [clipped_relu(self.convs[0](first))]
        for index, group in enumerate(others):
            joined = self.fuse_models[index](done[-1], group) if self.fuse_models else done[-1] + group
            done.append(clipped_relu(self.convs[index + 1](joined)))
        return clipped_relu(self.conv3(torch.cat(done, 1)) + self.shortcut(x))


def build_blocks(count: int, inputs: int, outputs: int, stride: int, fuses: bool) -> nn.Sequential:
    later = (Res2NetBlock(outputs, outputs, 1, fuses) for _ in range(count - 1))
    return nn.Sequential(Res2NetBlock(inputs, outputs, stride, fuses), *later)


class SpeakerEncoder(CheckpointNetwork):
    """The ERes2NetV2 network, which turns a recording's filter bank into a speaker embedding."""

    unused = r"^seg_1\.|num_batches_tracked"
    renames = ((r"local_att\.0", "squeeze"), (r"local_att\.3", "expand"))

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 64, 3, padding=1)
        self.layer1 = build_blocks(3, 64, 256, 1, fuses=False)
        self.layer2 = build_blocks(4, 256, 512, 2, fuses=False)
        self.layer3 = build_blocks(6, 512, 1024, 2, fuses=True)
        self.layer4 = build_blocks(3, 1024, 2048, 2, fuses=True)
        self.layer3_ds = nn.Conv2d(1024, 2048, 3, 2, padding=1, bias=False)
        self.fuse34 = AttentionalFusion(2048)

    def forward(self, filter_bank: Tensor) -> Tensor:
        """Map a filter bank [1, frames, 80] to an embedding [1, 20480]."""
        third = self.layer3(self.layer2(self.layer1(self.conv1(filter_bank.transpose(1, 2)[:, None]).relu())))
        return self.fuse34(self.layer4(third), self.layer3_ds(third)).mean(-1).flatten(1)

    def own_tensors(self, tensors: Tensors) -> Tensors:
        tensors = {name: tensor.float() for name, tensor in tensors.items()}
        for norm in [name.removesuffix(".running_var") for name in tensors if name.endswith(".running_var")]:
            _fold_batch_norm(
                tensors, norm, re.sub("|".join(CONVOLUTION_BEFORE), lambda at: CONVOLUTION_BEFORE[at[0]], norm)
            )
        return super().own_tensors(tensors)


def _fold_batch_norm(tensors: Tensors, norm: str, conv: str) -> None:
    names = [f"{norm}.{part}" for part in ("running_mean", "running_var", "weight", "bias")]
    mean, variance, scale, shift = (find_tensor(tensors, name) for name in names)
    weight = find_tensor(tensors, f"{conv}.weight")
    bias = tensors.get(f"{conv}.bias")
    folded = fuse_conv_bn_weights(weight, bias, mean, variance, 1e-5, scale, shift)
    tensors[f"{conv}.weight"], tensors[f"{conv}.bias"] = folded
    for name in names:
        del tensors[name]

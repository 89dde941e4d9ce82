"""The toy's pipeline, which has one stage."""

from pathlib import Path

import torch
from torch import nn

from studio.core.events import Audio, Progress
from studio.engines.base import Spec
from studio.nn.checkpoint import load_module

RATE = 16_000


class Oscillator(nn.Module):
    def __init__(self):
        super().__init__()
        self.overtones = nn.Embedding(1, 2)

    def forward(self, cycles):
        waves = torch.stack([torch.sin(2 * torch.pi * cycles), torch.sin(4 * torch.pi * cycles)])
        return self.overtones.weight @ waves


class Drone:
    def __init__(self, folder, engine):
        weights = folder / "drone.safetensors"
        spec = Spec(
            name="oscillator",
            module=lambda: load_module(Oscillator, weights),
            example=lambda: (torch.zeros(3),),
            shapes=[(-1,)],
            sources=[weights, Path(__file__)],
        )
        self._oscillator = engine.stage(spec)

    def run(self, options, source=None, raw=False):
        yield Progress("compose", "Droning", 0)
        if source:
            yield Audio(source.samples[:, ::-1].copy(), source.rate)
        else:
            times = torch.arange(round(RATE * options.expected_s())) / RATE
            yield Audio(self._oscillator(options.pitch_hz * times).cpu().numpy(), RATE)


load = Drone

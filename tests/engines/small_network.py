"""A two-layer network for the tests of the engines."""

from torch import nn

from tests.support.checkpoint import noise

X = noise("x", (9, 256))


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(256, 256), nn.Linear(256, 256)
        self.load_state_dict({name: noise(name, value.shape) / 16 for name, value in self.state_dict().items()})
        self.requires_grad_(False)

    def forward(self, x):
        return self.second(self.first(x).relu())[1:]  # an open-ended slice, which cached blobs used to spoil

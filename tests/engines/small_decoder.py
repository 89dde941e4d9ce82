"""This module builds a two-layer Qwen3 with synthetic weights, and runs it without a cache for reference."""

from functools import partial

import torch

from studio.engines.base import DecoderSpec, MlxPort, Numerics
from studio.nn import attention
from studio.nn.qwen3 import Qwen3, Qwen3Config
from tests.support.checkpoint import noise

PUBLISHED_FORM = {
    "num_hidden_layers": 2,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
}
CONFIG = Qwen3Config.read(PUBLISHED_FORM)
X = noise("x", (3, 40, CONFIG.width))
CLOSE = 5e-6


def network():
    stack = Qwen3(CONFIG)
    weights = {name: noise(name, slot.shape) for name, slot in stack.state_dict().items()}
    stack.load_state_dict({name: 1 + w / 8 if w.ndim == 1 else w / 12 for name, w in weights.items()})
    return stack.requires_grad_(False)


SIZES = CONFIG.width, CONFIG.layers, CONFIG.key_heads, CONFIG.head_dim
SPEC = DecoderSpec(
    "net", network, [], *SIZES, Numerics.QUANTISED, mlx_port=MlxPort("studio.nn.mlx_qwen3:Qwen3", CONFIG)
)


def causal(steps):
    return torch.ones(steps, steps, dtype=torch.bool).tril()


def uncached(x, sees=None):
    mask = torch.where(causal(x.shape[1]) if sees is None else sees, 0, -torch.inf)
    return network()(x, torch.arange(x.shape[1])[None], partial(attention.attend, mask=mask))


def fed(context, x, sizes):
    return torch.cat([context(piece).float().cpu() for piece in x.split(sizes, 1)], 1)

"""These tests try the self-check's bounds on a real language model, SmolLM2, which is Qwen3 without QK norms."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from torch import nn

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, Numerics
from studio.engines.torch.engine import TorchEngine
from studio.nn import checkpoint
from studio.nn.qwen3 import Qwen3, Qwen3Config
from studio.workers.channel import RunRequest
from studio.workers.self_check import SelfCheck

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "The morning train was late again, so we walked down to the harbour and watched the fishing boats come in."
TORCH = Plan("torch", "cpu", "fp32")


@pytest.fixture(scope="module")
def model():
    names = ("config.json", "tokenizer.json", "model.safetensors")
    config, tokenizer, weights = (Path(hf_hub_download(REPOSITORY, name)) for name in names)
    sizes = Qwen3Config.read(json.loads(config.read_bytes()) | {"head_dim": 64})

    def build():
        stack = Qwen3(sizes)
        for layer in stack.layers:
            layer.self_attn.q_norm = layer.self_attn.k_norm = nn.Identity()
        return stack

    module = partial(checkpoint.load_module, build, weights, "model.")
    shape = sizes.width, sizes.layers, sizes.key_heads, sizes.head_dim
    ids = torch.tensor(Tokenizer.from_file(str(tokenizer)).encode(TEXT).ids)
    table = checkpoint.read_tensor(weights, "model.embed_tokens.weight")
    return SimpleNamespace(spec=DecoderSpec("lm", module, [], *shape, Numerics.QUANTISED), ids=ids, table=table)


class Rounding(TorchEngine):
    """This engine quantises each group of a matrix's weights with a scale and an offset, as the real ones do."""

    def __init__(self, bits, group):
        super().__init__(TORCH)
        self.top, self.group = 2**bits - 1, group

    def decoder(self, spec):
        module = spec.module()
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                groups = layer.weight.float().view(-1, self.group or layer.in_features)
                low, high = groups.aminmax(dim=1, keepdim=True)
                step = (high - low) / self.top
                rounded = ((groups - low) / step).round() * step + low
                layer.weight = nn.Parameter(rounded.view_as(layer.weight), requires_grad=False)
        return super().decoder(DecoderSpec(**vars(spec) | {"module": lambda: module}))


def judge(model, engine, precision):
    """Return the self-check's verdict on the engine, and the model's perplexity on it."""
    perplexities = []

    def load(checking):
        def run(*_):
            hidden = checking.decoder(model.spec).open(1, len(model.ids))(model.table[model.ids][None])[0]
            perplexities.append(float(F.cross_entropy(hidden[:-1] @ model.table.T, model.ids[1:]).exp()))
            return []

        return SimpleNamespace(run=run)

    check = SelfCheck(load, lambda: engine, Plan("openvino", "cpu", precision), {}, Mock(), Mock())
    return check.run(RunRequest(None, None, raw=False)), perplexities[-1]


@pytest.mark.slow
def test_good_int8_and_int4_pass_and_weights_that_ruin_the_model_do_not(model):
    int8, sound = judge(model, Rounding(8, None), "int8")
    int4, _ = judge(model, Rounding(4, 64), "int4")
    int5, _ = judge(model, Rounding(5, 64), "int8")
    int3, ruined = judge(model, Rounding(3, 16), "int4")
    print("8, 5, 4 and 3 bits:", *(f"{one.distance:.2f}" for one in (int8, int5, int4, int3)))
    print(f"Perplexity at 8 and 3 bits: {sound:.0f}, {ruined:.0f}")
    assert sound < 40  # so the network is the real one
    assert ruined > 1.8 * sound
    assert [one.fault for one in (int8, int4, int5, int3)] == [None, None, "diverged", "diverged"]

"""These tests cover Qwen3 and each engine's KV cache, on a small network with synthetic weights."""

from dataclasses import replace
from functools import cache, partial

import pytest
import torch
from torch import nn

from studio.engines.base import Spec
from studio.nn.qwen3 import Qwen3Config
from tests.engines.small_decoder import CLOSE, CONFIG, PUBLISHED_FORM, SPEC, X, causal, fed, network, uncached
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error
from tests.support.packs import PLACEMENTS

pytestmark = pytest.mark.mlx_ported


@pytest.fixture(scope="module", params=PLACEMENTS, ids="-".join)
def engine(request, compiled):
    name, device = request.param
    return engine_for(name, "fp32", compiled, device)


@pytest.fixture(scope="module")
def decoder(engine):
    return engine.decoder(SPEC)


def test_the_stack_is_the_one_in_transformers():
    from transformers import Qwen3Config as TheirConfig
    from transformers import Qwen3Model

    theirs = Qwen3Model(TheirConfig(vocab_size=1, **PUBLISHED_FORM)).requires_grad_(False)
    assert theirs.load_state_dict(network().state_dict(), strict=False) == (["embed_tokens.weight"], [])
    assert error(uncached(X), theirs(inputs_embeds=X).last_hidden_state) < CLOSE
    assert Qwen3Config.read(theirs.config.to_dict()) == CONFIG


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = network()

    def forward(self, x, positions, wanted, mask):
        return self.stack.run_bidirectional(x, positions, wanted, mask)


def packed(first, second):
    """This network packs two sequences into one row, and returns the last two steps of each."""
    positions, owners = torch.cat([torch.arange(first), torch.arange(second)]), torch.arange(first + second) < first
    mask = torch.where(owners[:, None] == owners, 0.0, -1e4)[None, None]
    wanted = torch.tensor([first - 2, first - 1, first + second - 2, first + second - 1])
    return X[:1, : first + second], positions[None], wanted, mask


def test_packed_sequences_read_both_ways_are_what_each_is_alone(engine):
    shapes = [(1, -1, CONFIG.width), (1, -1), (-1,), (1, 1, -1, -1)]
    stage = engine.stage(Spec("packed", Packed, partial(packed, 3, 2), shapes, []))
    for first, second in (9, 4), (5, 30):
        alone = [uncached(x, torch.tensor([[True]]))[:, -2:] for x in X[:1, : first + second].split([first, second], 1)]
        assert error(stage(*packed(first, second)), torch.cat(alone, 1)) < CLOSE


@pytest.mark.parametrize("sizes", [40, 1, [7, 1, 1, 20, 11]])
@pytest.mark.parametrize("capacity", [2, 10**9])
def test_any_pieces_give_the_whole_whatever_the_capacity(decoder, sizes, capacity):
    context = decoder.open(3, capacity)
    assert error(fed(context, X, sizes), uncached(X)) < CLOSE
    assert context.length == 40


def test_padding_anywhere_changes_nothing(decoder):
    valid, context = noise("valid", (3, 40)) > -0.5, decoder.open(3, 40)
    valid[0, :12] = False
    output = torch.cat([context(x, part) for x, part in zip(X.split(10, 1), valid.split(10, 1), strict=True)], 1).cpu()
    assert output.isfinite().all()
    for row, real in enumerate(valid):
        assert error(output[row, real], uncached(X[None, row, real])[0]) < CLOSE


def test_a_prefill_may_see_ahead(decoder):
    sees, context = causal(40) | (torch.arange(40) < 9), decoder.open(3, 40)
    output = torch.cat([context(X[:, :20], sees=sees[:20, :20]).cpu(), fed(context, X[:, 20:], 1)], 1)
    assert error(output, uncached(X, sees)) < CLOSE


def test_rows_leave_a_batch_and_multiply(decoder):
    context, expected = decoder.open(3, 40), uncached(X)
    context(X[:, :10])
    for start, kept, rows in (10, [2, 0], [2, 0]), (15, [1], [0]), (20, [0, 0], [0, 0]):
        context.keep(kept)
        assert error(fed(context, X[rows, start : start + 5], 1), expected[rows, start : start + 5]) < CLOSE
    with pytest.raises(ValueError, match="2 rows"):
        context(X[:, :1])


@pytest.mark.parametrize("length", [0, 10, 20])
def test_a_rewound_context_has_forgotten_the_rest(engine, decoder, length):
    context = decoder.open(3, 40)
    context(torch.cat([X[:, :length], -X[:, length:20]], 1))
    context.rewind(length)
    assert error(fed(context, X[:, length:], 5), uncached(X)[:, length:]) < CLOSE
    with pytest.raises(ValueError, match="window"):
        engine.decoder(replace(SPEC, window=6)).open(3, 12).rewind(length)


@pytest.mark.parametrize("shared", [0, 10])
def test_forks_and_stages_leave_each_other_alone(engine, decoder, shared):
    stages = [engine.stage(Spec(name, nn.ReLU, lambda: (X,), [(-1, -1, -1)], [])) for name in ("one", "two")]
    prefix = decoder.open(1, 40)
    if shared:
        prefix(X[:1, :shared])
    contexts = [prefix.fork(), prefix.fork().fork(), prefix]
    inputs = torch.cat([X[:1, :shared].expand(3, -1, -1), X[:, shared:20]], 1)
    for step, expected in enumerate(uncached(inputs)[:, shared:].unbind(1), shared):
        for row, context in enumerate(contexts):
            assert error(context(inputs[None, None, row, step])[0, 0], expected[row]) < CLOSE
            stages[row % 2](X)


@pytest.mark.parametrize("sizes", [40, 1, 3, [2, 17, 1, 20]])
def test_a_window_is_exact_and_bounds_the_cache(engine, sizes):
    context = engine.decoder(replace(SPEC, window=6)).open(3, 12)
    assert error(fed(context, X, sizes), uncached(X, causal(40).triu(-5))) < CLOSE
    assert context.length < 9


@pytest.mark.parametrize(
    ("name", "precision", "least", "most"),
    [
        ("torch", "bf16", 1e-4, 3e-2),
        ("openvino", "fp32", 0, CLOSE),
        ("openvino", "bf16", 0, 3e-2),
        ("openvino", "int8", 1e-4, 4e-2),
        ("openvino", "int4", 2e-2, 0.4),
    ],
)
def test_each_precision_is_what_it_says_cold_and_warm_and_far_along(tmp_path, name, precision, least, most):
    x, outputs, module = noise("long", (1, 700, CONFIG.width)), [], cache(network)
    for _ in "cold", "warm":
        context = engine_for(name, precision, tmp_path).decoder(replace(SPEC, module=module)).open(1, 700)
        context(x[:, :690])
        outputs.append(fed(context.fork(), x[:, 690:], [1, 1, 8]))
    assert least <= error(outputs[0], uncached(x)[:, 690:]) < most
    assert torch.equal(*outputs)
    assert module.cache_info().hits == (name == "torch")  # a warm OpenVINO start builds no module


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.slow
def test_openvino_fuses_every_attention_with_its_cache(compiled, precision):
    for _ in "cold", "warm":
        cache = engine_for("openvino", precision, compiled).decoder(SPEC).new_cache(1)
        kinds = [node.get_rt_info()["layerType"].astype(str) for node in cache._model.get_runtime_model().get_ops()]
        assert kinds.count("ScaledDotProductAttention") == CONFIG.layers
    with pytest.raises(RuntimeError, match="0 cached"):
        cache.step(X[:, :1], torch.zeros(3, 1, dtype=torch.long), torch.zeros(3, 1, 1, 5))

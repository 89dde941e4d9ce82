"""These tests run each engine on a two-layer network."""

import shutil
import weakref
from functools import cached_property

import pytest
import torch

from studio.engines.base import Numerics, Spec
from tests.engines.small_network import Network, X
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error


@pytest.mark.parametrize(
    ("engine", "precision", "least", "most"),
    [
        ("torch", "fp32", 0, 1e-6),
        ("torch", "bf16", 1e-4, 1e-2),
        ("openvino", "fp32", 0, 2e-6),
        ("openvino", "int8", 1e-4, 2e-2),
        ("openvino", "int4", 2e-2, 0.2),
    ],
)
def test_each_precision_is_what_it_says_cold_and_warm(spec, cache, engine, precision, least, most, monkeypatch):
    monkeypatch.delenv("NNCF_DISABLE_OPTIMIZED_COMPRESSION")  # so that the weights are compressed as a user's are
    cold, warm = (engine_for(engine, precision, cache).stage(spec)(X) for _ in range(2))
    assert least <= error(cold, Network()(X)) < most
    assert torch.equal(cold, warm)


def test_converting_leaves_torch_as_it_was(spec, cache):
    engine_for("openvino", "fp32", cache).stage(spec)
    assert error(torch.bmm(X[None], X.T[None])[0], X @ X.T) < 1e-6


def test_an_exact_stage_stays_float32_at_int8(spec, cache):
    exact = Spec(**vars(spec) | {"numerics": Numerics.EXACT})
    assert error(engine_for("openvino", "int8", cache).stage(exact)(X), Network()(X)) < 2e-6


@pytest.mark.parametrize("name", ["torch", "openvino"])
def test_a_lora_equals_merged_weights(spec, cache, name):
    engine, merged = engine_for(name, "fp32", cache), Network()
    stage, down, up = engine.stage(spec), noise("a", (4, 256)), noise("b", (256, 4))
    base = stage(X)
    engine.set_lora({"first": (lent := down.clone(), up.clone(), 0.5)})
    lent = weakref.ref(lent)
    merged.first.weight += 0.5 * up @ down
    assert error(stage(X), merged(X)) < 1e-5
    engine.set_lora({})
    assert torch.equal(stage(X), base)
    assert lent() is None  # and its memory is given back


def test_outputs_outlive_later_calls_and_a_stage_that_was_let_go(spec, cache, monkeypatch):
    monkeypatch.setattr("studio.engines.openvino.engine.MIN_DROPPED_WEIGHT_BYTES", 0)
    engine = engine_for("openvino", "fp32", cache)
    passing, other = engine.stage(Spec(**vars(spec) | {"once_per_job": True})), engine.stage(spec)
    first = passing(X)
    passing(-X)
    other(2 * X)
    shutil.rmtree(cache)  # as if another process cleared it
    assert torch.equal(passing(X), first)
    assert error(first, Network()(X)) < 2e-6


def test_a_network_that_keeps_a_constant_from_its_first_call_converts(spec, cache):
    class Keeping(Network):
        @cached_property
        def signs(self):
            return torch.tensor([-1.0, 1.0]).repeat(128)

        def forward(self, x):
            return super().forward(x) * self.signs

    stage = engine_for("openvino", "fp32", cache).stage(Spec(**vars(spec) | {"module": Keeping}))
    assert error(stage(X), Keeping()(X)) < 2e-6

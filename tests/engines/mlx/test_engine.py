"""These tests cover the MLX engine's converted weights and KV caches, on a small Qwen3 with synthetic weights."""

import shutil
from dataclasses import replace
from functools import cache

import mlx.core as mx
import pytest
import torch

from studio.core.errors import DiskFullError, InputError
from studio.core.plan import Plan
from studio.engines.base import Numerics
from studio.engines.mlx.engine import torch_device
from studio.families.omnivoice import stages
from tests.engines.small_decoder import CLOSE, CONFIG, SPEC, X, causal, fed, network, uncached
from tests.support.checkpoint import noise
from tests.support.helpers import error, is_one_sentence
from tests.support.packs import Pack


def output(engine, spec=SPEC):
    return fed(engine.decoder(spec).open(3, 40), X, [38, 1, 1])


@pytest.mark.parametrize(("precision", "least", "most"), [("int8", 1e-4, 4e-2), ("int4", 2e-2, 0.4)])
def test_integer_weights_are_converted_once(mlx_at, precision, least, most):
    spec, cold, warm = replace(SPEC, module=cache(network)), mlx_at(precision), mlx_at(precision)
    ours = output(cold, spec)
    assert torch.equal(ours, output(warm, spec))
    assert least < error(ours, uncached(X)) < most
    assert cold.compile_s > warm.compile_s == spec.module.cache_info().hits == 0


@pytest.mark.parametrize("numerics", [Numerics.EXACT, Numerics.HALF])
def test_only_quantised_stages_are_quantised(mlx_at, numerics):
    assert error(output(mlx_at("int4", kv_cache="int8"), replace(SPEC, numerics=numerics)), uncached(X)) < CLOSE


def test_converted_weights_follow_their_sources(mlx_at, tmp_path):
    spec = replace(SPEC, sources=[source := tmp_path / "weights"])
    for content in "one", "two":
        source.write_text(content)
        (engine := mlx_at("int8")).decoder(spec)
        assert engine.compile_s > 0
    assert len(list(tmp_path.rglob("*.safetensors"))) == 1


@pytest.mark.parametrize("bytes_left", [0, 5, -1, None])
def test_damaged_weights_are_converted_again(mlx_at, tmp_path, bytes_left):
    expected, (file,) = output(mlx_at("int8")), tmp_path.rglob("*.safetensors")
    file.unlink() if bytes_left is None else file.write_bytes(file.read_bytes()[:bytes_left])
    assert torch.equal(output(mlx_at("int8")), expected)


def test_loaded_weights_outlive_their_file(mlx_at, tmp_path):
    expected, decoder = output(mlx_at("int8")), mlx_at("int8").decoder(SPEC)
    next(tmp_path.rglob("*.safetensors")).write_bytes(b"")
    assert torch.equal(fed(decoder.open(3, 40), X, [38, 1, 1]), expected)


def test_a_full_disk_is_named_and_leaves_nothing(mlx_at, tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(DiskFullError):
        mlx_at("int8").decoder(SPEC)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_quantised_kv_cache_grows_forks_and_keeps_a_window(mlx_at):
    x = noise("long", (3, 90, CONFIG.width))
    context = mlx_at("fp32", kv_cache="int8").decoder(replace(SPEC, window=50)).open(3, 32)
    fed(context, x[:, :80], [1, 40, 39])
    (fork := context.fork()).keep([2, 0])
    context(-x[:, 80:])
    assert 1e-4 < error(fed(fork, x[[2, 0], 80:], 1), uncached(x, causal(90).triu(-49))[[2, 0], 80:]) < 2e-2


def test_a_quantised_kv_cache_takes_less_memory(mlx_at):
    def held(kv_cache):
        context = mlx_at("bf16", kv_cache).decoder(SPEC).open(3, 256)
        context(X)
        mx.synchronize()
        before = mx.get_active_memory()
        del context._cache._layers
        return before - mx.get_active_memory()

    assert 0 < held("int8") < 0.6 * held("")


def test_an_unknown_kv_cache_is_refused(mlx_at):
    with pytest.raises(InputError, match="set it to int8") as refusal:
        mlx_at("int8", kv_cache="yes")
    assert is_one_sentence(refusal.value)


@pytest.mark.parametrize(
    ("device", "macos", "expected"),
    [("gpu", (15, 1), "mps"), ("gpu", (14, 7), "cpu"), ("gpu", None, "cpu"), ("cpu", (15, 1), "cpu")],
)
def test_the_other_stages_run_on_mps_where_it_can_take_them(monkeypatch, device, macos, expected):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: bool(macos))
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: macos >= version)
    assert torch_device(Plan("mlx", device, "int8")) == expected


@pytest.mark.pack
def test_omnivoices_codec_stays_off_mps(mlx_at, pack_root, monkeypatch):
    monkeypatch.setattr("studio.engines.mlx.engine.torch_device", lambda plan: "meta")  # which computes nothing
    engine, folder = mlx_at("fp32"), pack_root(Pack("omnivoice")) / "k2-fsa" / "OmniVoice"
    for spec in (stages.codec_decoder(folder), stages.codec_encoder(folder)):
        assert engine.stage(spec)(*spec.example()).isfinite().all()

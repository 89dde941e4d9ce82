"""These tests cover the decoders that the OpenVINO engine leaves to Numba: their KV cache, their weights and ports."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import pytest
import torch

from studio.core.plan import Plan
from studio.engines.base import NumbaPort, Numerics
from studio.engines.numba.decoder import NumbaKVCache
from studio.engines.openvino.placement import runs_on_numba
from tests.engines import small_decoder
from tests.engines.family_stages import gpt_sovits, moss_realtime
from tests.engines.small_decoder import CONFIG, X, causal, fed, network, uncached
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error

pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs an x86 CPU")

INT8 = replace(small_decoder.SPEC, numba_port=NumbaPort("studio.nn.numba_qwen3:Qwen3", CONFIG))
INT16 = replace(INT8, numerics=Numerics.HALF)  # so near to float32 that any slip in the cache shows
CLOSE = 1e-3


@pytest.fixture
def engine(tmp_path):
    return engine_for("openvino", "int8", tmp_path)


@pytest.mark.parametrize(
    ("spec", "device", "precision", "expected"),
    [
        (INT8, "cpu", "int8", True),
        (INT16, "npu", "int8", True),
        (INT8, "gpu.1", "int8", False),
        (INT8, "cpu", "int4", False),
        (INT8, "cpu", "fp32", False),
        (replace(INT8, numerics=Numerics.EXACT), "cpu", "int8", False),
        (small_decoder.SPEC, "cpu", "int8", False),
    ],
)
def test_only_a_ported_decoder_at_int8_on_a_cpu_is_left_to_numba(spec, device, precision, expected):
    assert runs_on_numba(spec, Plan("openvino", device, precision)) == expected


@pytest.mark.parametrize("sizes", [1, 150, [63, 1, 1, 70, 15]])
def test_any_pieces_give_the_whole(engine, sizes):
    x = noise("long", (3, 150, CONFIG.width))
    assert error(fed(engine.decoder(INT16).open(3, 2), x, sizes), uncached(x)) < CLOSE


def test_padding_changes_nothing_in_the_prompt_or_the_steps_after_it(engine):
    valid, context = (noise("valid", (3, 40)) > -0.5) | (torch.arange(40) >= 30), engine.decoder(INT16).open(3, 40)
    valid[0, :12] = False
    output = torch.cat([context(X[:, :30], valid[:, :30]), fed(context, X[:, 30:], 1)], 1)
    assert output.isfinite().all()
    for row, real in enumerate(valid):
        assert error(output[row, real], uncached(X[None, row, real])[0]) < CLOSE


def test_a_prompt_may_see_ahead(engine):
    sees, context = causal(40) | (torch.arange(40) < 9), engine.decoder(INT16).open(3, 40)
    output = torch.cat([context(X[:, :20], sees=sees[:20, :20]), fed(context, X[:, 20:], 1)], 1)
    assert error(output, uncached(X, sees)) < CLOSE


@pytest.mark.parametrize("length", [0, 10])
def test_a_context_is_forked_rewound_and_thinned_with_no_effect_on_another(engine, length):
    context, expected = engine.decoder(INT16).open(3, 40), uncached(X)
    context(X[:, :20])
    fork = context.fork()
    fork.rewind(length)
    fork(-X[:, length:30])
    fork.rewind(length)
    fork.keep([2, 0, 0])
    assert error(fed(fork, X[[2, 0, 0], length:], 5), expected[[2, 0, 0], length:]) < CLOSE
    assert error(fed(context, X[:, 20:], 1), expected[:, 20:]) < CLOSE


@pytest.mark.parametrize("sizes", [40, 1, [2, 17, 1, 20]])
def test_a_window_is_kept(engine, sizes):
    context = engine.decoder(replace(INT16, window=6)).open(3, 12)
    assert error(fed(context, X, sizes), uncached(X, causal(40).triu(-5))) < CLOSE


def test_two_threads_may_step_at_once(engine):
    decoder = engine.decoder(INT16)
    with ThreadPoolExecutor(2) as pool:
        outputs = list(pool.map(lambda x: fed(decoder.open(1, 40), x, 1), X.split(1)))
    assert error(torch.cat(outputs), uncached(X)) < CLOSE


def test_a_mask_that_does_not_fit_the_cache_is_refused(engine):
    with pytest.raises(RuntimeError, match="0 cached"):
        engine.decoder(INT8).new_cache(1).step(X[:, :1], torch.zeros(3, 1, dtype=torch.long), torch.zeros(3, 1, 1, 5))


def test_weights_are_converted_once_and_again_when_damaged(tmp_path):
    def run():
        engine, module = engine_for("openvino", "int8", tmp_path), cache(network)
        output = fed(engine.decoder(replace(INT8, module=module)).open(3, 40), X, 20)
        assert 1e-3 < error(output, uncached(X)) < 4e-2
        assert bool(engine.compile_s) == bool(module.cache_info().misses)
        return bool(engine.compile_s)

    assert (run(), run()) == (True, False)
    next(tmp_path.rglob("weights.bin")).write_bytes(b"cut short")
    assert (run(), run()) == (True, False)


@pytest.mark.slow
def test_they_replace_the_same_decoders_conversion_for_openvino(engine, tmp_path):
    engine.decoder(small_decoder.SPEC)
    engine.decoder(INT8)
    assert not list(tmp_path.rglob("model.bin"))


def test_a_cpu_that_hides_float16_is_left_to_openvino(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "f16c": False})
    assert not runs_on_numba(INT8, Plan("openvino", "cpu", "int8"))


@pytest.mark.slow
def test_kernels_are_compiled_once_and_again_when_damaged_and_leave_torchs_threads_alone(tmp_path):
    script = (
        "import pathlib, sys, torch\n"
        "from studio.engines.cache import CompiledCache\n"
        "from studio.engines.numba.kernels import import_kernels\n"
        "seconds = import_kernels(CompiledCache(pathlib.Path(sys.argv[1])), 'model', lambda step: print(step.phase))\n"
        "print(seconds > 0, torch.get_num_threads())"
    )

    def run():
        settings = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "2"}
        return subprocess.check_output([sys.executable, "-c", script, tmp_path], env=settings, text=True).split()

    assert run() == ["convert", "True", "1"]
    next(tmp_path.rglob("*_rotate*.nbi")).write_bytes(b"")
    assert [run(), run()] == [["convert", "True", "1"], ["False", "1"]]


@pytest.mark.pack
@pytest.mark.slow
@pytest.mark.parametrize(("family", "decoders"), [(gpt_sovits, 1), (moss_realtime, 6)])
def test_each_port_is_near_its_torch_module(family, decoders, pack_root, compiled, monkeypatch):
    expected = family(pack_root, engine_for("torch", "fp32", compiled))
    stepped, step = set(), NumbaKVCache.step
    monkeypatch.setattr(NumbaKVCache, "step", lambda self, *inputs: stepped.add(self._spec.name) or step(self, *inputs))
    found = family(pack_root, engine_for("openvino", "int8", compiled))
    assert len(stepped) == decoders
    assert all(error(found[network], expected[network]) < 3e-2 for network in expected)

"""These tests compare each MLX port with its torch module. The parity tests compare both with the originals."""

import json
from functools import cache, partial

import pytest
import soundfile
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from studio.families.ace_step.pipeline import AceStep
from studio.families.moss_realtime.language_model import LocalTransformer
from studio.library.loras import lora_file
from tests.engines.family_stages import (
    ACE,
    MOSS,
    ace_step,
    first_case,
    gpt_sovits,
    moss_realtime,
    omnivoice,
    velocity,
)
from tests.support.helpers import ACE_STEP, engine_for, error, results, tonewright

pytestmark = pytest.mark.pack


def watched(run):
    """Return the result of `run`, and the kinds of torch module that it called."""
    called = set()
    with register_module_forward_pre_hook(lambda module, _: called.add(type(module))):
        return run(), called


@pytest.fixture(scope="module")
def on_torch(pack_root, compiled):
    return cache(lambda family: watched(partial(family, pack_root, engine_for("torch", "fp32", compiled))))


FAMILIES = [ace_step, omnivoice, gpt_sovits, moss_realtime]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_ports_do_the_work_and_not_torch(family, pack_root, on_torch, mlx_at):
    (expected, called_by_torch), (ours, called) = on_torch(family), watched(lambda: family(pack_root, mlx_at("fp32")))
    assert called_by_torch >= expected.keys()
    assert not called & expected.keys()
    assert max(error(ours[network], expected[network]) for network in expected) < 1e-4


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("fp16", 1e-5, 1e-2), ("bf16", 1e-4, 5e-2), ("int8", 1e-4, 5e-2), ("int4", 1e-2, 0.4)],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_lower_precisions_stay_near_float32(family, precision, least, most, pack_root, on_torch, mlx_at):
    expected, _ = on_torch(family)
    errors = {network: error(ours, expected[network]) for network, ours in family(pack_root, mlx_at(precision)).items()}
    print(family.__name__, precision, {network.__name__: f"{value:.1e}" for network, value in errors.items()})
    assert all(least < value < most for value in errors.values())


@pytest.mark.parametrize("family", [gpt_sovits, moss_realtime])
def test_so_do_8_bit_weights_with_an_8_bit_kv_cache(family, pack_root, on_torch, mlx_at):
    (expected, _), plain = on_torch(family), family(pack_root, mlx_at("int8"))
    for network, ours in family(pack_root, mlx_at("int8", kv_cache="int8")).items():
        print(family.__name__, network.__name__, f"{error(ours, expected[network]):.1e}")
        assert error(ours, expected[network]) < 5e-2
        # The local transformer's cache is too short to be worth it.
        assert torch.equal(ours, plain[network]) == (network is LocalTransformer)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_switching_lora_converts_nothing_and_none_is_exactly_the_base(precision, pack_root, mlx_at, tmp_path):
    root, engine = pack_root(ACE), mlx_at(precision)
    model, lora = AceStep(root / ACE_STEP, engine), lora_file(root / first_case(ACE, "lora")["options"]["lora"])

    def conversions():
        return engine.compile_s, {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*")}

    base, before = velocity(model.stages), conversions()
    model.use_lora(str(lora), 1)
    assert all(error(adapted, base[network]) > 1e-2 for network, adapted in velocity(model.stages).items())
    model.use_lora(None, 1)
    assert all(torch.equal(restored, base[network]) for network, restored in velocity(model.stages).items())
    assert conversions() == before


@pytest.mark.parametrize("case", MOSS.cases("requests", lambda case: case["name"] == "short_text"))
def test_the_command_reproduces_a_request(case, pack_root, home, tmp_path, monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_MODELS", str(pack_root(MOSS)))
    recipe = tmp_path / "recipe.json"
    recipe.write_text(json.dumps({key: case[key] for key in ("task", "model", "options")}))
    flags = "--raw", "--engine", "mlx", "--precision", "fp32", "--json"
    (take,) = results(tonewright("render", recipe, *flags, "-o", tmp_path / "out.wav"))
    assert (take["engine"], take["precision"]) == ("mlx", "fp32")
    assert error(soundfile.read(take["path"])[0], soundfile.read(MOSS.file(case["expected"]))[0]) < case["tolerance"]

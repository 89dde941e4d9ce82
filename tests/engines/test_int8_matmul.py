"""These tests cover int8 matrix multiplication with a scale for each row, on matrices just large enough for it."""

import weakref

import openvino as ov
import pytest
import torch
from torch import nn

from studio.core.errors import InputError
from studio.engines.base import DeviceHints, Numerics, Spec
from studio.engines.environment import read_vnni_override
from studio.engines.openvino import int8_matmul
from studio.nn import attention
from tests.engines import small_decoder
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error

WIDTH = 1024
X = noise("x", (2, 7, WIDTH))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.up, self.small = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 64)
        self.load_state_dict({name: noise(name, value.shape) / 32 for name, value in self.state_dict().items()})
        self.requires_grad_(False)

    def forward(self, x):
        return self.small(self.gate(x).sigmoid() * self.up(x))


@pytest.fixture(scope="module", params=["0", "1"], ids=["avx2", "vnni-and-bf16"])
def vnni(request):
    return request.param


@pytest.fixture(scope="module")
def started(tmp_path_factory, vnni):
    cache = tmp_path_factory.mktemp("cache")
    traits = {"lora_targets": ["up"], "device_hints": DeviceHints(tolerates_bf16=True)}
    spec = Spec("net", Gated, lambda: (X,), [(-1, -1, WIDTH)], [], Numerics.QUANTISED, **traits)

    def start():
        engine = engine_for("openvino", "int8", cache)
        engine._cpu_has_bf16 = vnni == "1"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TONEWRIGHT_VNNI", vnni)
            return engine, engine.stage(spec), cache

    return start


def test_large_matrices_are_stored_as_bytes_and_give_the_same_from_the_cache(started, vnni):
    (_, cold, cache), (_, warm, _) = started(), started()
    (xml,) = cache.rglob("model.xml")
    kinds = [node.get_type_name() for node in ov.Core().read_model(xml).get_ops()]
    assert (kinds.count("Convolution"), kinds.count("FakeQuantize")) == (0 if vnni == "1" else 2, 1)
    assert sum(file.stat().st_size for file in cache.rglob("*") if file.is_file()) < 2.5 * WIDTH**2
    assert 1e-4 < error(cold(X), Gated()(X)) < 2e-2
    assert torch.equal(cold(X), warm(X))


class Turned(Gated):
    """The converter folds this transpose into the matrix multiplications, as it does in ACE-Step's patch embedding."""

    def forward(self, x):
        return super().forward(x.transpose(1, 2))


@pytest.mark.parametrize("adapted", [False, True])
def test_a_product_that_transposes_its_input_is_right(tmp_path, monkeypatch, adapted):
    monkeypatch.setenv("TONEWRIGHT_VNNI", "0")
    x, merged, engine = X.transpose(1, 2).contiguous(), Turned(), engine_for("openvino", "int8", tmp_path)
    shapes, paths = [(-1, WIDTH, -1)], ["up"] * adapted
    stage = engine.stage(Spec("net", Turned, lambda: (x,), shapes, [], Numerics.QUANTISED, lora_targets=paths))
    down, up = noise("a", (4, WIDTH)) / 8, noise("b", (WIDTH, 4)) / 8
    engine.set_lora({"up": (down, up, 1.0)})
    merged.up.weight += adapted * up @ down
    assert error(stage(x), merged(x)) < 2e-2


def test_a_huge_channel_or_row_leaves_the_others_their_precision(started):
    x, network = X.clone(), Gated()
    x[..., 5], x[0, 0], x[1, 1] = 40, 1e4 * x[0, 0], 0
    assert error(started()[1](x)[:, 1:], network(x)[:, 1:]) < 2.5e-2


def test_a_lora_is_added_to_a_large_product(started):
    (engine, stage, _), merged = started(), Gated()
    down, up = noise("a", (4, WIDTH)) / 8, noise("b", (WIDTH, 4)) / 8
    engine.set_lora({"up": (down, up, 1.0)})
    merged.up.weight += up @ down
    assert error(stage(X), merged(X)) < 2e-2 < 0.1 * error(Gated()(X), merged(X))


def test_an_unknown_setting_of_the_switch_is_refused(monkeypatch):
    monkeypatch.setenv("TONEWRIGHT_VNNI", "yes")
    with pytest.raises(InputError, match="set it to 0 or 1"):
        read_vnni_override()


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = small_decoder.network()

    def forward(self, x, positions):
        return self.stack(x, positions, attention.attend)


@pytest.mark.slow
def test_late_positions_keep_their_angles_in_a_fused_embedding_and_no_input_is_kept(tmp_path, monkeypatch, vnni):
    monkeypatch.setenv("TONEWRIGHT_VNNI", vnni)
    monkeypatch.setattr(int8_matmul, "MIN_WEIGHTS", 0)
    x, positions, engine = (
        small_decoder.X,
        torch.arange(3000, 3040).repeat(3, 1),
        engine_for("openvino", "int8", tmp_path),
    )
    engine._cpu_has_bf16 = vnni == "1"
    shapes, hints = [(-1, -1, x.shape[2]), (-1, -1)], DeviceHints(tolerates_bf16=True)
    stage = engine.stage(
        Spec("net", Attending, lambda: (x, positions), shapes, [], Numerics.QUANTISED, device_hints=hints)
    )
    assert error(stage(x, positions), Attending()(x, positions)) < 5e-2
    (compiled,) = engine._stages
    nodes = compiled._network.model.get_runtime_model().get_ops()
    assert [node.get_rt_info()["layerType"].astype(str) for node in nodes].count("RoPE") == 4
    given = x.numpy().copy()
    compiled([given, positions.numpy()])
    kept = weakref.ref(given)
    del given
    assert kept() is None

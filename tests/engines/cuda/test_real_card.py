"""These tests need an NVIDIA GPU. When there is one, the parity tests also run on it, with CUDA graphs."""

import pytest
import torch

from studio.core.plan import Plan
from studio.engines.environment import CUDA_GRAPHS_VARIABLE
from studio.engines.torch.engine import TorchEngine
from tests.engines.cuda.families import CASES, arguments, distance, load, sound
from tests.engines.cuda.full_size import hollow_checkpoint, song
from tests.engines.small_decoder import SPEC, X, fed, uncached
from tests.support.helpers import error
from tests.support.packs import ABSENT, REFERENCE, Pack

pytestmark = pytest.mark.gpu


def on_the_card(precision="fp32"):
    if precision == "bf16" and not torch.cuda.is_bf16_supported(including_emulation=False):
        precision = "fp16"
    return TorchEngine(Plan("torch", "cuda", precision))


@pytest.fixture
def replays(monkeypatch):
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(replay(graph)))
    return seen


@pytest.mark.parametrize("graphs", ["0", "1"])
@pytest.mark.parametrize(("family", "case"), CASES)
def test_a_request_gives_what_the_original_does(family, case, graphs, pack_root, replays, logged, monkeypatch):
    monkeypatch.setenv(CUDA_GRAPHS_VARIABLE, graphs)
    root = pack_root(Pack(family))
    assert distance(family, case, root, load(family, root, on_the_card())) < case["tolerance"]
    assert bool(replays) == (graphs == "1")
    assert not logged


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize(("family", "case"), CASES)
def test_half_precision_is_captured_too(family, case, precision, pack_root, replays, logged):
    root = pack_root(Pack(family))
    events = load(family, root, on_the_card(precision)).run(*arguments(family, case, root), raw=True)
    assert torch.from_numpy(sound(events)).isfinite().all()
    assert replays
    assert not logged


@pytest.mark.parametrize(("precision", "most"), [("fp32", 1e-5), ("fp16", 1e-2), ("bf16", 3e-2)])
def test_a_replayed_decoder_stays_near_the_cpu(precision, most, replays):
    assert error(fed(on_the_card(precision).decoder(SPEC).open(3, 40), X, 1), uncached(X)) < most
    assert len(replays) == 39


def test_four_minutes_of_music_fit_an_8_gb_card(tmp_path, monkeypatch):
    if not REFERENCE.is_dir():
        pytest.skip(ABSENT)
    room = 7.5e9  # the rest is the driver's
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (room - torch.cuda.memory_reserved(), room))
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    model = load("ace-step", hollow_checkpoint("ace-step", tmp_path), on_the_card("bf16"))
    assert sound(song(240)(model)).shape[1] > 239 * 44_100
    assert torch.cuda.max_memory_reserved() < room


def test_the_card_still_works_after_a_capture_fails(logged):
    """This test comes last, since a failed capture may leave the process unable to make another."""
    step = on_the_card().capture(lambda x: x * x.sum().item())
    assert [step(torch.full((2,), float(n))).tolist() for n in range(4)] == [[2 * n * n] * 2 for n in range(4)]
    assert len(logged) == 1
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert error(fed(on_the_card().decoder(SPEC).open(3, 40), X, 1), uncached(X)) < 1e-5

"""These tests run whole requests on fake CUDA tensors."""

from dataclasses import replace
from itertools import takewhile

import pytest
import torch
from torch import nn

from studio.core.plan import Plan
from studio.engines.base import Numerics, Spec
from studio.engines.torch.cuda_memory import HEADROOM_BYTES
from studio.engines.torch.engine import TorchEngine
from tests.engines.cuda.fake_card import fake_card
from tests.engines.cuda.families import arguments, load, requests, sound
from tests.engines.cuda.full_size import hollow_checkpoint, peak_gb, song
from tests.support.mappings import ONCE_READ_ONLY, mappings_under
from tests.support.packs import ABSENT, REFERENCE, Pack

# A CPU build of torch refuses to index even a fake CUDA tensor, so there these skip with the tests of a real card.
pytestmark = pytest.mark.slow if torch.backends.cuda.is_built() else pytest.mark.gpu
CASES = requests(
    ace_step=["audio2audio"],
    ace_step_15=["music_metadata_reference"],
    gpt_sovits=["speak_zh"],
    moss_realtime=["voice_greedy"],
    omnivoice=["clone_greedy"],
)
BRIEFLY = {
    "ace-step": {"steps": 6, "guidance_interval": 0},
    "ace-step-1.5": {"steps": 3, "lyrics": ""},
    "gpt-sovits": {"max_tokens": 11},
    "moss-realtime": {"max_frames": 2, "temperature": 0.8},
    "omnivoice": {"steps": 3, "class_temperature": 1, "position_temperature": 1},
}
NETWORKS = {"ace-step": 12, "ace-step-1.5": 10, "gpt-sovits": 9, "moss-realtime": 10, "omnivoice": 3}


class Watched(TorchEngine):
    """This engine notes which of its networks have run, and holds their weights as they were loaded."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.ran, self._weights = set(), []

    def stage(self, spec):
        return super().stage(self._watched(spec))

    def decoder(self, spec):
        return super().decoder(self._watched(spec))

    def _watched(self, spec):
        def module():
            (network := spec.module()).register_forward_hook(lambda *_: self.ran.add(spec.name))
            self._weights += network.parameters()
            return network

        return replace(spec, module=module)


def on_the_card(precision="fp32"):
    return TorchEngine(Plan("torch", "cuda", precision))


@pytest.mark.pack
@pytest.mark.parametrize(("family", "case"), CASES)
def test_every_network_runs_with_no_tensor_left_on_the_cpu_and_each_file_mapped_once(family, case, pack_root):
    root = pack_root(Pack(family))
    request = arguments(family, case | {"options": case["options"] | BRIEFLY[family]}, root)
    with fake_card() as card:
        engine = Watched(Plan("torch", "cuda", "bf16"), card.record)
        assert sound(load(family, root, engine).run(*request, raw=True)).size
    assert len(engine.ran) == NETWORKS[family], engine.ran
    assert card.captures
    assert set(map(tuple, mappings_under(root).values())) == {tuple(ONCE_READ_ONLY)}, mappings_under(root)


def test_a_tensor_left_on_the_cpu_is_noticed():
    class Forgetful(nn.Module):
        def forward(self, x):
            return x + torch.arange(len(x))

    with fake_card(), pytest.raises(AssertionError, match="still on the CPU"):
        on_the_card().stage(Spec("net", Forgetful, tuple, (), ()))(torch.ones(3))


@pytest.mark.parametrize(
    ("precision", "expected"),
    [
        ("bf16", [torch.float32, torch.bfloat16, torch.bfloat16]),
        ("fp16", [torch.float32, torch.float32, torch.float16]),
    ],
)
def test_a_stage_falls_only_as_far_as_its_numerics_allow(precision, expected):
    specs = [Spec("net", lambda: nn.Linear(4, 4), tuple, (), (), numerics) for numerics in Numerics]
    with fake_card():
        assert [on_the_card(precision).stage(spec)(torch.ones(2, 4)).dtype for spec in specs] == expected


def test_weights_are_on_the_card_only_while_there_is_call_and_room_for_them():
    spec, weight_bytes = Spec("net", lambda: nn.Linear(500, 500, bias=False), tuple, (), ()), 10**6
    with fake_card((HEADROOM_BYTES + 2 * weight_bytes) / 1e9) as card:
        engine = on_the_card()
        large = engine.stage(replace(spec, evictable=True))
        visitor = engine.stage(replace(spec, once_per_job=True, working_bytes=lambda x: len(x) * weight_bytes))
        held = []
        for stage, rows in (visitor, 1), (visitor, 2), (large, 1):
            stage(torch.ones(rows, 500))
            held.append(card.used_bytes)
    assert held == [weight_bytes, 0, weight_bytes]


@pytest.mark.pack
def test_four_minutes_of_music_leave_room_on_an_8_gb_card(tmp_path):
    if not REFERENCE.is_dir():
        pytest.skip(ABSENT)

    def up_to_the_first_chunks(model):
        """Run only the first chunks of decoding, since the others need the same memory."""
        return takewhile(lambda event: event.phase != "decode" or event.fraction < 0.33, song(240)(model))

    assert 5 < peak_gb("ace-step", hollow_checkpoint("ace-step", tmp_path), "bf16", up_to_the_first_chunks, 8) < 7

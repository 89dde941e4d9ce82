"""These tests run the families with imitation CUDA graphs, which refuse any step that would wait for the host."""

import pytest

from studio.core.plan import Plan
from studio.engines.torch.engine import TorchEngine
from tests.engines.cuda.families import CASES, distance, load
from tests.engines.cuda.tape import Recorder
from tests.support.packs import Pack

pytestmark = [pytest.mark.pack, pytest.mark.slow]


@pytest.mark.parametrize(("family", "case"), CASES)
def test_a_request_gives_what_the_original_does(family, case, pack_root):
    root, recorder = pack_root(Pack(family)), Recorder()
    model = load(family, root, TorchEngine(Plan("torch", "cpu", "fp32"), recorder))
    assert distance(family, case, root, model) < case["tolerance"]
    assert recorder.replays > len(recorder.tapes) > 0

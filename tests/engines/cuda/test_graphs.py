"""These tests cover capturing and replaying CUDA graphs, and failing to, with `tape.py` in place of CUDA."""

import weakref

import pytest
import torch
from torch import nn

from studio.core.errors import InputError
from studio.core.plan import Plan
from studio.engines.base import Spec, bucket_length
from studio.engines.environment import CUDA_GRAPHS_VARIABLE
from studio.engines.torch import cuda_decoder
from studio.engines.torch.cuda_graphs import MAX_GRAPHS
from studio.engines.torch.engine import TorchEngine
from studio.families.moss_realtime import sampling, whole_frame
from tests.engines.cuda.tape import Recorder
from tests.engines.small_decoder import CLOSE, SPEC, X, fed, uncached
from tests.families.moss_realtime.helpers import speak_options
from tests.support.checkpoint import noise
from tests.support.helpers import error, is_one_sentence

CPU = Plan("torch", "cpu", "fp32")


@pytest.fixture
def recorder():
    return Recorder()


@pytest.fixture
def engine(recorder, monkeypatch):
    monkeypatch.setattr(cuda_decoder, "MIN_SPAN", 8)  # so that short inputs outgrow it
    return TorchEngine(CPU, recorder)


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x * x.sum().item(),
        lambda x: x if x.any() else -x,
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x + torch.tensor([1.0, 2.0]),
        lambda x: torch.multinomial(x, 1),
    ],
)
def test_the_tape_refuses_what_a_graph_cannot_hold(recorder, step):
    with pytest.raises(AssertionError, match="cannot be captured"):
        recorder(lambda: step(torch.ones(2)))


def test_a_replay_leaves_earlier_results_and_the_inputs_alone(engine, recorder):
    step, inputs = engine.capture(lambda x: (2 * x, x + 1)), [torch.full((3,), float(n)) for n in range(4)]
    results = [step(x) for x in inputs]
    assert [(float(x[0]), float(a[0]), float(b[0])) for x, (a, b) in zip(inputs, results, strict=True)] == [
        (n, 2 * n, n + 1) for n in range(4)
    ]
    assert (len(recorder.tapes), recorder.replays) == (1, 3)


def test_only_the_latest_shapes_that_came_twice_keep_a_graph(engine, recorder):
    step = engine.capture(torch.neg)
    for length in range(100, 200):
        step(torch.ones(length))
    assert not recorder.tapes
    for length in range(2, 3 * MAX_GRAPHS):
        for own in length, length, 1:
            assert step(torch.ones(own)).sum() == -own
    assert len(step.graphs_by_shape) == MAX_GRAPHS
    assert len(recorder.tapes) == 3 * MAX_GRAPHS - 1  # the shape in steady use was never dropped


def test_a_graph_follows_a_switch_of_lora(engine):
    stage = engine.stage(Spec("net", lambda: nn.Sequential(nn.Linear(4, 4)), tuple, (), (), lora_targets=["0"]))
    step, x, seen = engine.capture(stage), noise("x", (2, 4)), []
    for lora in {}, {"0": (noise("down", (2, 4)), noise("up", (4, 2)), 1.0)}, {}:
        engine.set_lora(lora)
        seen.append(stage(x))
        assert all(torch.equal(step(x), seen[-1]) for _ in range(3))
    assert not torch.equal(seen[0], seen[1])


def test_a_dropped_step_frees_its_graphs_at_once(engine):
    step = engine.capture(torch.neg)
    step(X), step(X)
    (recording,) = map(weakref.ref, step.graphs_by_shape.values())
    del step
    assert recording() is None


@pytest.mark.parametrize("captures", [0, 2])
def test_a_failed_capture_is_logged_once_and_the_work_goes_on(recorder, captures, logged, monkeypatch):
    def record(work):
        if len(recorder.tapes) == captures:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing\nFor debugging, ...")
        return recorder(work)

    monkeypatch.setattr(cuda_decoder, "MIN_SPAN", 8)
    engine = TorchEngine(CPU, record)
    assert error(fed(engine.decoder(SPEC).open(3, 40), X, 1), uncached(X)) < CLOSE
    step = engine.capture(torch.neg)
    assert all(torch.equal(step(X), -X) for _ in range(3))
    (line,) = logged
    assert line.strip().endswith("when stream is capturing")


def test_the_switch_turns_graphs_off(recorder, monkeypatch):
    monkeypatch.setenv(CUDA_GRAPHS_VARIABLE, "0")
    engine = TorchEngine(CPU, recorder)
    assert engine.capture(torch.neg) is torch.neg
    assert error(fed(engine.decoder(SPEC).open(3, 40), X, 1), uncached(X)) < CLOSE
    assert not recorder.tapes
    monkeypatch.setenv(CUDA_GRAPHS_VARIABLE, "off")
    with pytest.raises(InputError, match=CUDA_GRAPHS_VARIABLE) as refusal:
        TorchEngine(CPU, recorder)
    assert is_one_sentence(refusal.value)


@pytest.mark.parametrize("sizes", [1, [7, 1, 1, 1, 3, 1, 1, 20, 1, 1, 3]])
def test_a_static_cache_gives_the_whole_as_it_grows(engine, recorder, sizes):
    assert error(fed(engine.decoder(SPEC).open(3, 2), X, sizes), uncached(X)) < CLOSE
    assert recorder.replays


def test_contexts_take_turns_fork_shrink_and_rewind_on_one_graph_a_shape(engine, recorder):
    decoder, expected = engine.decoder(SPEC), uncached(X)
    poisoned, first = decoder.open(3, 40), decoder.open(3, 40)
    fed(poisoned, torch.full_like(X, torch.nan), [38, 1, 1])
    fed(first, X[:, :18], [16, 1, 1])
    second, graphs = first.fork([2, 1, 0]), len(recorder.tapes)
    for step in range(18, 22):
        for context, rows in (first, [0, 1, 2]), (second, [2, 1, 0]):
            assert error(context(X[rows, step, None])[:, 0], expected[rows, step]) < CLOSE
    assert len(recorder.tapes) == graphs
    second.keep([2])
    second.rewind(10)
    assert error(fed(second, X[:1, 10:], 1), expected[:1, 10:]) < CLOSE
    assert error(fed(first, X[:, 22:], 1), expected[:, 22:]) < CLOSE


def test_padding_stays_hidden_in_a_static_cache(engine):
    valid, context = noise("valid", (3, 40)) > -0.5, engine.decoder(SPEC).open(3, 40)
    output = torch.cat([context(*step) for step in zip(X.split(1, 1), valid.split(1, 1), strict=True)], 1)
    for row, real in enumerate(valid):
        assert error(output[row, real], uncached(X[None, row, real])[0]) < CLOSE


def test_buckets_are_few_and_waste_little():
    buckets = {length: bucket_length(length, 64, 8) for length in range(1, 2049)}
    assert all(0 <= padded - length < max(64, length / 8) for length, padded in buckets.items())
    assert len(set(buckets.values())) == 24


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0, "repetition_penalty": 2},
        {"top_k": 1},
        {"top_k": 5000, "top_p": 1, "temperature": 2},
        {"top_p": 0},
        {"top_k": 5000, "top_p": 0.9, "repetition_window": 0, "repetition_penalty": 2},
        {"repetition_window": 1, "repetition_penalty": 2},
    ],
)
def test_noise_drawn_ahead_chooses_the_same_codes_and_leaves_the_same_generator(options):
    options, frames = speak_options(**options), torch.empty(0, 16, dtype=torch.long)
    stepwise, ahead = (torch.Generator().manual_seed(3) for _ in range(2))
    logits = (3 * noise("logits", (16, whole_frame.IDS))).bfloat16().float()  # which has ties
    for _ in range(6):
        expected = torch.stack(
            [sampling.sample_code(*own, options, stepwise) for own in zip(logits, frames.T, strict=True)]
        )
        settings, *draws = whole_frame.draw_noise(frames, options, ahead)
        assert torch.equal(whole_frame.sample_code(logits, settings.expand(16, -1), *draws), expected)
        frames = torch.cat([frames, expected[None]])
    assert torch.equal(stepwise.get_state(), ahead.get_state())

"""These tests check the lyrics' times. The pack's weights are noise, so a real alignment is imitated."""

import numpy as np
import pytest
import torch

from studio.core.events import LyricLine, LyricTimesEvent
from studio.documents.captions import Caption, format_captions
from studio.families.ace_step_15 import alignment, prompts
from studio.families.ace_step_15.conditioning import Denoiser
from studio.families.ace_step_15.config import ALIGNMENT_HEADS
from studio.families.ace_step_15.options import TASKS
from tests.support.helpers import error, tone

LYRICS = "[Verse]\nThe river is running\n我们在河边\n\n[Chorus]\nOh [softly] oh\nThe river is running"
SUNG = ["The river is running", "我们在河边", "Oh  oh", "The river is running"]


def best_total(scores):
    totals = np.full((len(scores) + 1, scores.shape[1] + 1), -np.inf)
    totals[0, 0] = 0
    for (row, column), score in np.ndenumerate(scores):
        totals[row + 1, column + 1] = score + max(totals[row, column], totals[row, column + 1], totals[row + 1, column])
    return totals[-1, -1]


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (7, 30), (30, 7)])
def test_warping_finds_the_best_path(shape):
    scores = np.random.default_rng(0).normal(size=shape)
    spans = alignment.warp(scores)
    assert (spans[0, 0], spans[-1, 1]) == (0, shape[1] - 1)
    assert set(spans[1:, 0] - spans[:-1, 1]) <= {0, 1}
    total = sum(row[first : last + 1].sum() for row, (first, last) in zip(scores, spans, strict=True))
    assert total == pytest.approx(best_total(scores))


def test_attention_that_follows_the_tokens_gives_their_times():
    generator = torch.Generator().manual_seed(0)
    lengths = torch.randint(2, 9, (20,), generator=generator)
    sung = torch.nn.functional.one_hot(torch.arange(20).repeat_interleave(lengths)).T
    heads = [(6 * sung + torch.randn(sung.shape, generator=generator)).softmax(0) for _ in range(7)]
    assert alignment.warp(alignment.score_tokens(heads))[:, 1].tolist() == (lengths.cumsum(0) - 1).tolist()


@pytest.mark.pack
def test_each_line_gets_the_times_of_its_own_tokens(model):
    song = prompts.Song("", LYRICS, "en", 60, None, None, None)
    tokens = model.tokenizer.lyric_spans(song)
    by_character = np.array([[token.start, token.end] for token in tokens], float)
    lines = alignment.time_lines(LYRICS, tokens, by_character)
    assert lines[:2] == [LyricLine(SUNG[0], 8, 28), LyricLine(SUNG[1], 29, 34)]
    assert [line.text for line in lines] == SUNG


@pytest.mark.pack
def test_the_attention_is_that_of_the_chosen_heads(model, monkeypatch):
    stages, seen = model.stages, []
    original = torch.nn.functional.scaled_dot_product_attention

    def watch(queries, keys, *rest):
        if keys.shape[2] == 11:
            seen.append((queries @ keys.mT * keys.shape[3] ** -0.5).softmax(3).reshape(16, -1, 11))
        return original(queries, keys, *rest)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watch)
    context = torch.randn(1, 11, stages.transformer.config["hidden_size"], generator=torch.Generator().manual_seed(0))
    denoiser = Denoiser(stages, context, stages.silence(30), model.conditioner.times([0.3]))
    denoiser(stages.silence(30), 0)
    expected = [seen[layer][head].T[2:9] for layer, heads in ALIGNMENT_HEADS.items() for head in heads]
    assert error(torch.stack(list(denoiser.attention_to(slice(2, 9)))), torch.stack(expected)) < 1e-5


@pytest.mark.pack
@pytest.mark.parametrize("given", [{"duration": 2}, {"duration": 9.3}, {"source": "song", "before": 1.01, "after": 2}])
def test_the_lines_are_in_order_and_within_the_song(model, given):
    source = tone(3) if "source" in given else None
    options = TASKS["extend" if source else "music"].parse(given | {"lyrics": LYRICS, "steps": 1, "seed": 1})
    options = options.with_source(3)
    (event,) = (event for event in model.run(options, source) if isinstance(event, LyricTimesEvent))
    times = [0, *(time for line in event.lines for time in (line.start_s, line.end_s)), options.expected_s()]
    assert [line.text for line in event.lines] == SUNG
    assert times == sorted(times)


def test_lrc_clears_a_line_at_a_pause_and_at_the_end():
    captions = [Caption("One", 1.234, 3), Caption("Two\nlines", 3.5, 5), Caption("Three", 59.999, 61)]
    assert format_captions(captions, ".lrc") == (
        "[00:01.23]One\n[00:03.50]Two lines\n[00:05.00]\n[01:00.00]Three\n[01:01.00]\n"
    )

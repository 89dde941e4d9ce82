"""Tests of the token loop, on a scripted network and on a small random one."""

from types import SimpleNamespace

import pytest
import torch

from studio.core.errors import StudioError
from studio.engines.base import DecoderSpec
from studio.families.gpt_sovits.checkpoint_info import GptSizes
from studio.families.gpt_sovits.gpt import GptEmbeddings, GptTransformer
from studio.families.gpt_sovits.sampling import END_TOKEN, GptSampler, SamplingSettings, SentenceRow
from studio.families.gpt_sovits.speech_job import batch_lines
from tests.support.helpers import engine_for

MODEL = GptSizes(hidden_dim=32, head=2, n_layer=2, phoneme_vocab_size=732, vocab_size=1025)


class ScriptedDecoder:
    """A decoder and its context, which gives every row `scores(step)` and -9 for the other tokens."""

    def __init__(self, scores):
        self.scores, self.step = scores, -1

    def open(self, batch, capacity):
        return self

    def __call__(self, x, valid=None, sees=None):
        self.step += 1
        logits = torch.full((len(x), END_TOKEN + 1), -9.0)
        for token, score in self.scores(self.step).items():
            logits[:, token] = score
        return logits


def row(length):
    return SentenceRow(torch.arange(length) * 7, torch.zeros(length, 1024), torch.Generator().manual_seed(5))


def sample_scripted(scores, count=1, prompt=(), penalty=1.35, most=20):
    rows, gpt = [row(4 + n) for n in range(count)], GptSampler(GptEmbeddings(MODEL), ScriptedDecoder(scores))
    list(gpt.steps(rows, torch.tensor(prompt, dtype=torch.long), SamplingSettings(1, 1, 1, penalty, most)))
    return rows


@pytest.mark.parametrize("prompt", [(), (900, 901)])
def test_the_limit_keeps_exactly_the_first_tokens(prompt):
    [only] = sample_scripted(lambda step: {step + 100: 5}, prompt=prompt, most=3)
    assert (only.tokens, only.cut_off) == ([100, 101, 102], True)


def test_a_sentence_that_ends_at_the_limit_is_not_cut_off():
    [only] = sample_scripted(lambda step: {END_TOKEN if step == 12 else step: 5}, most=12)
    assert (len(only.tokens), only.cut_off) == (12, False)


def test_no_row_ends_before_eleven_tokens_and_all_may_end_together():
    assert [one.tokens for one in sample_scripted(lambda step: {END_TOKEN: 9, step: 5}, count=3)] == [
        list(range(11))
    ] * 3


@pytest.mark.parametrize(("penalty", "tokens"), [(1, [7, 7]), (1.35, [7, 8]), (0, [7, 7])])
def test_the_penalty_is_the_one_asked_for_without_a_prompt_too(penalty, tokens):
    assert sample_scripted(lambda step: {7: 5, 8: 4}, penalty=penalty, most=2)[0].tokens == tokens


@pytest.mark.parametrize(("prompt", "first"), [((3,), 0), ((0,), 8)])
def test_token_zero_is_penalised_only_once_it_was_heard(prompt, first):
    assert sample_scripted(lambda step: {0: 5, 8: 4}, prompt=prompt, most=1)[0].tokens == [first]


def test_invalid_logits_are_an_error():
    with pytest.raises(StudioError, match="NaN"):
        sample_scripted(lambda step: {0: torch.nan})


def test_a_sampled_batch_gives_what_each_row_gives_alone(tmp_path):
    torch.manual_seed(0)
    network, embeddings = GptTransformer(MODEL), GptEmbeddings(MODEL).requires_grad_(False)
    network.head.weight.data[END_TOKEN] *= 2.5  # so that rows end, at different steps
    decoder = engine_for("torch", "fp32", tmp_path).decoder(DecoderSpec("gpt", lambda: network, [], 32, 2, 2, 16))

    def tokens(*lengths):
        rows = list(map(row, lengths))
        list(GptSampler(embeddings, decoder).steps(rows, torch.arange(5), SamplingSettings(50, 0.9, 0.8, 1.35, 60)))
        return [one.tokens for one in rows]

    together = tokens(3, 40, 11, 25)
    assert together == [*tokens(3), *tokens(40), *tokens(11), *tokens(25)]
    assert len(set(map(len, together))) > 1


def test_batches_keep_the_order_and_stay_small():
    lines = [SimpleNamespace(phonemes=[n] * length) for n, length in enumerate([50] * 11 + [1900, 50])]
    made = list(batch_lines(lines, 40))
    assert [line for batch in made for line in batch] == lines
    assert list(map(len, made)) == [1, 8, 2, 1, 1]

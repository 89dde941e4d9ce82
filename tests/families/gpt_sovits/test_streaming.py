"""Tests of a sentence whose sound is decoded while its tokens are still coming."""

import pytest
import torch

from studio.families.gpt_sovits.checkpoint_info import read_sovits_info
from studio.families.gpt_sovits.options import SpeakOptions
from studio.families.gpt_sovits.streaming import StreamedSentence
from studio.families.gpt_sovits.synthesis import Synthesiser
from tests.support.checkpoint import noise
from tests.support.helpers import engine_for, error

pytestmark = pytest.mark.pack
PHONEMES = torch.arange(5, 25)
TOKENS = [7 * index % 1024 for index in range(230)]


@pytest.fixture(scope="module")
def speak(folder, converted):
    usual = {"text": "Any.", "ref_audio": "a", "version": "v2", "noise_scale": 0}
    sovits = read_sovits_info(SpeakOptions.parse(usual).sovits_file(folder))
    synthesiser = Synthesiser(sovits, engine_for("torch", "fp32", converted))
    timbre = noise("timbre", (1, sovits.model.gin_channels, 1))

    def speak(count, speed):
        """Return each piece with the tokens that it waited for, the streamed latent's sound, and a take's."""
        sentence = StreamedSentence(synthesiser, PHONEMES, timbre, SpeakOptions.parse(usual | {"speed": speed}), 1)
        pieces = [(end, piece) for end in range(1, count + 1) for piece in sentence.add(TOKENS[:end], end == count)]
        prior = synthesiser.prior(torch.tensor(TOKENS[:count]), PHONEMES, timbre, speed)
        latents = sentence._latent, synthesiser.latent(prior, timbre, 0, torch.Generator())
        return pieces, *(synthesiser.vocode_window(latent, timbre)[0] for latent in latents)

    return speak


@pytest.mark.parametrize(("count", "speed"), [(36, 1), (37, 1), (57, 1), (101, 0.6), (150, 1.65), (230, 1)])
def test_the_pieces_join_exactly_and_are_as_long_as_the_whole_sentence(speak, count, speed):
    pieces, in_one_pass, whole = speak(count, speed)
    joined = torch.cat([piece for _, piece in pieces], 1)
    assert joined.shape == whole.shape
    assert error(joined, in_one_pass) < 1e-5


def test_the_first_sound_does_not_wait_for_the_sentence(speak):
    pieces, _, _ = speak(230, 1)
    assert pieces[0][0] == 36
    assert len(pieces) > 4


@pytest.mark.parametrize("count", [1, 35])
def test_a_short_sentence_sounds_as_it_does_in_a_take(speak, count):
    pieces, _, whole = speak(count, 1)
    assert error(torch.cat([piece for _, piece in pieces], 1), whole) < 1e-5

"""What a transcription does with a doubtful window, shown with a decoder that follows a script."""

from types import SimpleNamespace

import numpy as np
import torch

from studio.core.events import Audio, SegmentsEvent
from studio.families.whisper.decoding import EncodedWindow, Hypothesis
from studio.families.whisper.options import TranscribeOptions
from studio.families.whisper.search import BeamSearch
from studio.families.whisper.transcription import Transcription
from studio.families.whisper.vocabulary import TokenWord


class ScriptedDecoder:
    """`script(seconds, temperature)` gives the fields of each window's hypothesis that are not those of a good one."""

    config = SimpleNamespace(max_source_positions=1500)
    vocabulary = SimpleNamespace(split_words=lambda tokens: [TokenWord(" word", 0, 1, 1)])

    def __init__(self, script, languages=()):
        self.script, self.languages, self.temperatures = script, iter(languages), []

    def batch_size(self, frames):
        return 4

    def encode(self, samples, frames):
        return EncodedWindow((), len(samples) // 320)

    def detect_language(self, window):
        return next(self.languages)

    def alignment_keys(self, window):
        return torch.ones(1, window.frames, 2)

    def decode(self, windows, languages, progress, *, prompt, beams, temperature, seed):
        yield progress
        self.temperatures.append(temperature)
        good = {"no_speech_prob": 0, "tokens": [1], "queries": [np.ones((1, 2), np.float32)] * 2, "has_ended": True}
        return [
            Hypothesis(language, temperature, **good | self.script(window.frames / 50, temperature))
            for window, language in zip(windows, languages, strict=True)
        ]


def transcribe(decoder, seconds, language="en"):
    options = TranscribeOptions(source="hiss", language=language, skip_silence=False)
    hiss = Audio(np.random.default_rng(0).normal(0, 0.1, (1, seconds * 16_000)).astype(np.float32), 16_000)
    events = Transcription(decoder, options).run([hiss])
    return [segment for event in events if isinstance(event, SegmentsEvent) for segment in event.segments]


def test_an_unlikely_or_repetitive_result_is_sampled_again_until_one_passes():
    faults = {0: {"sum_logprob": -9}, 0.2: {"text": "again " * 40}}
    decoder = ScriptedDecoder(lambda seconds, temperature: faults.get(temperature, {}))
    assert [segment.temperature for segment in transcribe(decoder, 3)] == [0.4]
    assert decoder.temperatures == [0, 0.2, 0.4]


def test_no_words_come_of_what_the_model_takes_for_silence_or_of_an_endless_loop():
    assert not transcribe(ScriptedDecoder(lambda *_: {"no_speech_prob": 0.9, "sum_logprob": -9}), 3)
    assert not transcribe(ScriptedDecoder(lambda *_: {"has_ended": False}), 3)
    assert transcribe(ScriptedDecoder(lambda *_: {"no_speech_prob": 0.9}), 3)


def test_a_long_window_that_loops_is_heard_in_halves():
    decoder = ScriptedDecoder(lambda seconds, temperature: {"has_ended": seconds < 15})
    assert len(transcribe(decoder, 20)) == 2
    assert decoder.temperatures == [0, 0]


def test_a_window_has_the_recordings_language_unless_it_is_surely_in_another():
    chances = [{"de": 0.99, "nl": 0.01}, {"de": 0.4, "nl": 0.6}, {"de": 0.02, "jw": 0.98}]
    segments = transcribe(ScriptedDecoder(lambda *_: {}, chances), 70, language=None)
    assert [segment.language for segment in segments] == ["de", "de", "jv"]


def test_beams_recover_from_a_first_token_that_only_looked_best():
    chances = {(): [0.55, 0.44, 0.01], (0,): [0.33, 0.33, 0.34], (1,): [0.01, 0.01, 0.98]}

    def search(width):
        beams = BeamSearch(width, max_tokens=9, end_token=2, temperature=0, seed=0)
        while not beams.is_done:
            beams.advance(np.log([chances[beam.tokens] for beam in beams.beams]), np.zeros((width, 1)), 0)
        return beams.beams[0].tokens

    assert (search(1), search(2)) == ((0, 2), (1, 2))

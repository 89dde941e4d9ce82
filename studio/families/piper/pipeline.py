"""Piper's pipeline speaks a text a sentence at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import regex

from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress
from studio.engines.base import Engine, GraphSpec
from studio.families.piper.options import SpeakOptions
from studio.families.piper.phonemes import Phonemiser
from studio.nn.model_files import read_config

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
START = "^"
GAP = "_"
END = "$"
PAUSE_S = 0.2  # after each sentence of a raw text
LETTER_A = regex.compile(r"(?<=\b[A-Z] )A\b|\bA(?= [A-Z]\b)")
RHYTHM_NOISE_PER_ID = 2
TONE_NOISE_PER_ID = 192 * 8  # 192 channels a frame; even at half speed an id lasts under 8 frames on average


class Piper:
    """The loaded Piper voice, an ONNX graph that turns phonemes into speech."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        config = read_config(folder / f"{VOICE}.json")
        self._ids = config["phoneme_id_map"]
        self._rate = config["audio"]["sample_rate"]
        self._phonemiser = Phonemiser(config["espeak"]["voice"])
        self._voice = engine.graph(GraphSpec("voice", folder / VOICE))

    def run(self, options: SpeakOptions, source: None = None, raw: bool = False) -> Iterator[Event]:
        if not (sentences := list(self._phonemize(options, raw))):
            raise InputError("The voice found nothing it can say in this text; write it in English words.")
        generator = np.random.default_rng(options.seed)
        total = sum(len(s) for s, _ in sentences)
        done = 0
        for number, (sentence, pause_s) in enumerate(sentences, 1):
            yield Progress("speak", "Speaking", done / total, f"sentence {number} of {len(sentences)}")
            yield self._synthesise(sentence, pause_s, options, generator)
            done += len(sentence)

    def _phonemize(self, options: SpeakOptions, raw: bool) -> Iterator[tuple[str, float]]:
        """Yield each sentence's phonemes and the pause after it. The phonemiser may find several in one passage."""
        passages = ((_respell_letter_a(passage.spoken), passage.pause_s) for passage in options.reading().passages)
        texts = [(options.text, PAUSE_S)] if raw else passages
        for text, pause_s in texts:
            sentences = self._phonemiser.sentences(text)
            for number, sentence in enumerate(sentences, 1):
                yield sentence, pause_s if number == len(sentences) else PAUSE_S

    def _synthesise(
        self, phonemes: str, pause_s: float, options: SpeakOptions, generator: np.random.Generator
    ) -> Audio:
        symbols = GAP.join([START, *(phoneme for phoneme in phonemes if phoneme in self._ids), END])
        ids = np.array([[number for symbol in symbols for number in self._ids[symbol]]], np.int64)
        scales = np.array([options.noise_scale, 1 / options.speed, options.noise_w], np.float32)
        noise = [generator.standard_normal(ids.size * n, np.float32) for n in (RHYTHM_NOISE_PER_ID, TONE_NOISE_PER_ID)]
        samples = self._voice(ids, np.array([ids.size], np.int64), scales, *noise).reshape(1, -1)
        return Audio(np.pad(samples, ((0, 0), (0, round(pause_s * self._rate / options.speed)))), self._rate)


def _respell_letter_a(text: str) -> str:
    """Respell the A of "F A Q", which eSpeak would take for the article."""
    return LETTER_A.sub("eigh", text)


load = Piper

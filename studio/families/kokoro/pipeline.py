"""Kokoro's pipeline speaks a text a sentence at a time, in a voice or a blend of voices."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from studio.audio.pauses import find_sounding_frames
from studio.core.events import Audio, Event
from studio.engines.base import Engine, GraphSpec, Numerics
from studio.families.kokoro import signals
from studio.families.kokoro.options import SpeakOptions
from studio.families.kokoro.phonemes import make_phonemiser
from studio.families.kokoro.voices import parse_blend, voice_path
from studio.nn.model_files import read_config, translate_read_errors
from studio.speech.phoneme_speech import SpokenPhonemes, speak_phonemes

GRAPH = "onnx/model.onnx"
STYLES_SHAPE = (510, 1, 256)  # a voice has a style vector for each length of sentence
PAD_ID = 0
FRAME_S = 0.025
LEAD_FRAMES = 3  # a sound begins about this long before the durations say

# The tensors at which the published graph is cut.
GENERATOR = "/decoder/decoder/generator"
FEATURES = ("/encoder/MatMul_1_output_0", "/encoder/Reshape_output_0", "/encoder/Reshape_1_output_0")
DURATIONS = "/encoder/Clip_output_0"
SOURCE_WEIGHTS = ("onnx::MatMul_6993", "decoder.decoder.generator.m_source.l_linear.bias")
SOURCE_SPECTRUM = f"{GENERATOR}/Concat_3_output_0"
PREDICTION = f"{GENERATOR}/conv_post/Conv_output_0"


class Kokoro:
    """The loaded model: an encoder that predicts durations, pitch and energy, and a decoder that makes the sound."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder = folder
        self._ids = read_config(folder / "tokenizer.json")["model"]["vocab"]
        graph = folder / GRAPH
        self._encoder = engine.graph(GraphSpec("encoder", graph, outputs=(*FEATURES, DURATIONS, *SOURCE_WEIGHTS)))
        self._decoder = engine.graph(
            GraphSpec(
                "decoder", graph, (*FEATURES, SOURCE_SPECTRUM), (PREDICTION,), Numerics.HALF, long_convolutions=True
            )
        )

    def run(self, options: SpeakOptions, source: None = None, raw: bool = False) -> Iterator[Event]:
        voice = options.chosen_voice()
        noise = np.random.default_rng(options.seed)
        say = partial(self.say, self.read_styles(voice.name), options.speed, noise, raw=raw)
        yield from speak_phonemes(options, raw, make_phonemiser(voice.language, voice.region), say)

    def read_styles(self, voice: str) -> np.ndarray:
        """Return the style vectors of a voice, or the weighted mean of a blend's."""
        weights = parse_blend(voice)
        tables = []
        for name in weights:
            path = self._folder / voice_path(name)
            with translate_read_errors(path):
                tables.append(np.fromfile(path, "<f4").reshape(STYLES_SHAPE))
        return np.average(tables, axis=0, weights=list(weights.values())).astype(np.float32)

    def say(
        self, styles: np.ndarray, speed: float, noise: np.random.Generator, phonemes: str, raw: bool
    ) -> SpokenPhonemes:
        ids = [self._ids[phoneme] for phoneme in phonemes if phoneme in self._ids]
        style = styles[max(len(ids) - 1, 0)]
        inputs = np.array([[PAD_ID, *ids, PAD_ID]], np.int64), style, np.array([speed], np.float32)
        content, pitch_hz, energy, durations, weights, bias = self._encoder(*inputs)
        source = signals.harmonic_source(pitch_hz[0], weights.ravel(), bias.item(), noise)
        spectrum = signals.magnitudes_and_phases(source)
        ids_before = np.cumsum([0, *(phoneme in self._ids for phoneme in phonemes)])
        starts_s = np.maximum(durations.cumsum()[ids_before] - LEAD_FRAMES, 0) * FRAME_S
        (prediction,) = self._decoder(content, pitch_hz, energy, spectrum, style)
        spoken = SpokenPhonemes(Audio(signals.to_waveform(prediction), signals.RATE), starts_s)
        return spoken if raw else _trim(spoken)


def _trim(spoken: SpokenPhonemes) -> SpokenPhonemes:
    """Cut the model's own silence, which is most of a second, so that speech starts at once and pauses are exact."""
    kept = find_sounding_frames(spoken.audio)
    audio = Audio(spoken.audio.samples[:, kept], spoken.audio.rate)
    return SpokenPhonemes(audio, (spoken.starts_s - kept.start / audio.rate).clip(0, audio.seconds))


load = Kokoro

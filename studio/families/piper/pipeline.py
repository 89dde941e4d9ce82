"""Piper's pipeline speaks a text a sentence at a time, in whichever voice a request names."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from studio.core.events import Audio, Event, Progress
from studio.engines.base import ConvolutionInput, Engine, GraphSpec, Numerics, OperationOutput
from studio.families.piper.config import END, GAP, START, config_path, read_voice_config
from studio.families.piper.options import SpeakOptions
from studio.families.piper.phonemes import make_phonemiser
from studio.nn.model_files import translate_read_errors
from studio.speech.phoneme_speech import SpokenPhonemes, speak_phonemes

MAX_LOADED_VOICES = 3
RHYTHM_NOISE_PER_ID = 2
TONE_NOISE_PER_ID = 192 * 8  # 192 channels a frame; even at half speed an id lasts under 8 frames on average
# The voices were exported over several years, so their tensors' names differ and their structure does not.
DURATIONS = OperationOutput("Ceiling")
LATENTS = ConvolutionInput(kernel=7)
ID_STEP = 64  # the encoder masks the padding up to a multiple of this, and so reuses its kernels
# The vocoder runs on windows of a few lengths, because compiling its kernels for a new one takes a third as long again.
WINDOW_STEP = 48  # frames
MAX_WINDOW = 4 * WINDOW_STEP
MARGIN = 12  # frames on each side that a sample depends on


class PiperVoice:
    """One loaded voice: an encoder from phonemes to latents and durations, and a vocoder, both from one ONNX graph."""

    def __init__(self, graph: Path, engine: Engine) -> None:
        self.config = read_voice_config(graph)
        self.phonemiser = make_phonemiser(self.config)
        clusters = sorted(map("".join, self.config.vowel_clusters or []), key=len, reverse=True)
        self._symbol = re.compile("|".join([*map(re.escape, clusters), "."]))
        self._encoder = engine.graph(GraphSpec(f"{graph.stem} encoder", graph, outputs=(LATENTS, DURATIONS)))
        self._vocoder = engine.graph(GraphSpec(f"{graph.stem} vocoder", graph, (LATENTS,), numerics=Numerics.HALF))

    def say(self, options: SpeakOptions, generator: np.random.Generator, phonemes: str) -> SpokenPhonemes:
        config = self.config
        ids, ids_before = self._to_ids(phonemes)
        noise_scale = config.noise_scale if options.noise_scale is None else options.noise_scale
        noise_w = config.noise_w if options.noise_w is None else options.noise_w
        scales = np.array([noise_scale, config.length_scale / options.speed, noise_w], np.float32)
        speaker = [np.array([options.speaker_id(config)], np.int64)] if config.speakers else []
        padded = np.pad(ids, ((0, 0), (0, -ids.size % ID_STEP)))
        sizes = (padded.size * RHYTHM_NOISE_PER_ID, ids.size * TONE_NOISE_PER_ID)
        noise = [generator.standard_normal(size, np.float32) for size in sizes]
        latents, durations = self._encoder(padded, np.array([ids.size], np.int64), scales, *speaker, *noise)
        start_frames = np.concatenate([[0], durations.cumsum()])[ids_before]
        audio = Audio(np.concatenate(list(self._vocode(latents, speaker)), axis=1), config.rate)
        return SpokenPhonemes(audio, start_frames * audio.seconds / latents.shape[2])

    def _to_ids(self, phonemes: str) -> tuple[np.ndarray, list[int]]:
        """Return the ids of the phonemes that the voice knows, and how many precede each character and the end."""
        id_map = self.config.phoneme_id_map
        ids = [*id_map[START], *id_map[GAP]]
        ids_before = []
        for symbol in self._symbol.findall(phonemes):
            ids_before += [len(ids)] * len(symbol)
            if symbol in id_map:
                ids += [*id_map[symbol], *id_map[GAP]]
        return np.array([[*ids, *id_map[END]]], np.int64), [*ids_before, len(ids)]

    def _vocode(self, latents: np.ndarray, speaker: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the samples of one window after another. They overlap, so the result is that of a single pass."""
        frames = latents.shape[2]
        done = 0
        while done < frames:
            start = max(done - MARGIN, 0)
            length = min(-(-(frames - start) // WINDOW_STEP) * WINDOW_STEP, MAX_WINDOW)
            end = frames if start + length >= frames else start + length - MARGIN
            window = latents[:, :, start : start + length]
            window = np.pad(window, ((0, 0), (0, 0), (0, length - window.shape[2])), "reflect")
            (samples,) = self._vocoder(window, *speaker)
            yield samples.reshape(length, -1)[done - start : end - start].reshape(1, -1)
            done = end


class Piper:
    """Speaks in any of Piper's voices, and keeps the last few loaded."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder = folder
        self._engine = engine
        self._voices: dict[tuple[object, ...], PiperVoice] = {}  # least recently used first

    def run(self, options: SpeakOptions, source: None = None, raw: bool = False) -> Iterator[Event]:
        graph = options.graph(self._folder)
        with translate_read_errors(graph):  # the times count, since a user may import a voice again
            key = (graph, graph.stat().st_mtime_ns, config_path(graph).stat().st_mtime_ns)
        if not (voice := self._voices.pop(key, None)):
            yield Progress("load", f"Loading {graph.stem}")
            voice = PiperVoice(graph, self._engine)
        self._voices = dict([*self._voices.items(), (key, voice)][-MAX_LOADED_VOICES:])
        say = partial(voice.say, options, np.random.default_rng(options.seed))
        yield from speak_phonemes(options, raw, voice.phonemiser, say)


load = Piper

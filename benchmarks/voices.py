"""Measure the built-in voices on their real weights: word errors, speed beside their usual runtimes, and fidelity.

    .venv/bin/python benchmarks/voices.py words [VOICE...]   # Whisper's word errors on sentences.txt
    .venv/bin/python benchmarks/voices.py piper              # a whole take, beside piper-tts
    .venv/bin/python benchmarks/voices.py kokoro             # a whole take and its word errors, beside ONNX Runtime
    .venv/bin/python benchmarks/voices.py runtimes           # why Kokoro's waveforms differ; it needs `onnx`

Set TONEWRIGHT_MODELS to the models root, and TONEWRIGHT_HOME to a folder that keeps the converted models.
`--precision fp32` measures what a processor without bf16 would run.
"""

import argparse
import json
import random
import re
import sys
import time
import wave
from collections.abc import Callable
from contextlib import closing
from io import BytesIO
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import jiwer
import numpy as np

from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.catalog.cards import card_named
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.engines.base import Engine, GraphSpec
from studio.families.kokoro import pipeline as kokoro
from studio.families.kokoro import signals
from studio.families.kokoro.phonemes import make_phonemiser
from studio.families.piper.voices import graph_path
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.library.take import Take
from studio.text.passages import PassageRules
from studio.text.reading import prepare_speech
from studio.workers.main import make_engine

T = TypeVar("T")
SENTENCES = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
VOICES = ("af_heart", "bm_george", "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
WARM_UP = "The first words of a model are slow, so these are not timed."
CLAUSES = ("When the rain stopped,", "After we had crossed the bridge,", "If you would like some more tea,")
PIPER_ROUNDS = 9
SETTLE_S = 0.3  # the other runtime's idle threads spin for a while before they sleep


def spell_out(text: str) -> list[str]:
    return [passage.spoken for passage in prepare_speech(text, "en", PassageRules()).passages]


def count_word_errors(services: Services, audio: Audio) -> float:
    """Return the share of words that Whisper gets wrong. Both texts are spelled out, so "12" equals "twelve"."""
    heard = services.queue.add(Job[str]("listen", "", lambda job: services.transcriber.transcribe(audio, job, "en")))
    texts = (" ".join(spell_out(text)) for text in (" ".join(SENTENCES), heard.result()))
    said, understood = (" ".join(re.findall(r"[\w']+", text.lower())) for text in texts)
    errors = jiwer.process_words(said, understood)
    print(jiwer.visualize_error_counts(errors), file=sys.stderr)
    return round(errors.wer, 4)


def speak(services: Services, voice: str, text: str) -> Take:
    recipe = Recipe("speak", None, {"text": text, "voice": voice, "seed": 1})
    return services.renderer.submit(services.resolver.resolve(recipe)).result()


def timed(work: Callable[..., T], *arguments: Any) -> tuple[float, T]:
    time.sleep(SETTLE_S)
    started = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - started, result


def measure_words(services: Services, voices: list[str]) -> dict[str, Any]:
    takes = {voice: speak(services, voice, " ".join(SENTENCES)) for voice in voices or VOICES}
    return {voice: count_word_errors(services, read_lossless(take.path)) for voice, take in takes.items()}


def measure_piper(services: Services, voices: list[str]) -> dict[str, Any]:
    """Time a take from its recipe to its saved file, and piper-tts from the spelled-out text to a WAV in memory."""
    from piper import PiperVoice

    voice = voices[0] if voices else VOICES[2]
    speak(services, voice, WARM_UP)
    peer = PiperVoice.load(card_named("piper").folder(services.paths.models) / graph_path(voice))

    def speak_with_peer(text: str) -> float:
        with wave.open(BytesIO(), "wb") as file:
            peer.synthesize_wav(text, file)
            return file.getnframes() / file.getframerate()

    speak_with_peer(WARM_UP)
    ours = []
    theirs = []
    for number in range(PIPER_ROUNDS):  # other sentences each time, whose lengths are mostly new, as in real use
        text = " ".join(random.Random(number).sample(SENTENCES, 16))
        ours.append(timed(speak, services, voice, text))
        theirs.append(timed(speak_with_peer, " ".join(spell_out(text))))
    return {
        "precision": ours[0][1].precision,
        "real-time factor": round(median(work_s / take.seconds for work_s, take in ours), 4),
        "piper-tts": round(median(work_s / seconds for work_s, seconds in theirs), 4),
        "times as fast": round(median(peer_s / own_s for (own_s, _), (peer_s, _) in zip(ours, theirs, strict=True)), 2),
    }


def published_inputs(folder: Path, text: str) -> dict[str, np.ndarray]:
    """Return the inputs of Kokoro's published graph, with the phonemes that the studio gives it."""
    vocabulary = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    ids = [vocabulary[phoneme] for phoneme in " ".join(make_phonemiser("en", "US").sentences(text))]
    styles = np.fromfile(folder / "voices" / f"{VOICES[0]}.bin", np.float32).reshape(kokoro.STYLES_SHAPE)
    return {"input_ids": np.array([[0, *ids, 0]]), "style": styles[len(ids) - 1], "speed": np.ones(1, np.float32)}


def measure_kokoro(services: Services, voices: list[str]) -> dict[str, Any]:
    """Time a take from its recipe to its saved file, and ONNX Runtime on the graph alone, by turns."""
    import onnxruntime

    speak(services, VOICES[0], WARM_UP)
    first_audio_s = [speak(services, VOICES[0], clause).timings["first_audio"] for clause in CLAUSES]
    folder = card_named("kokoro").folder(services.paths.models)
    session = onnxruntime.InferenceSession(folder / kokoro.GRAPH)
    session.run(None, published_inputs(folder, WARM_UP))
    ours = []
    theirs = []
    for start in range(0, len(SENTENCES), 10):
        text = " ".join(SENTENCES[start : start + 10])
        ours.append(timed(speak, services, VOICES[0], text))
        theirs += [timed(session.run, None, published_inputs(folder, sentence)) for sentence in spell_out(text)]
    own_s, peer_s = (sum(work_s for work_s, _ in runs) for runs in (ours, theirs))
    own = Audio(np.concatenate([read_lossless(take.path).samples for _, take in ours], axis=1), signals.RATE)
    peer = Audio(np.concatenate([outputs[0] for _, outputs in theirs], axis=1), signals.RATE)
    return {
        "precision": ours[0][1].precision,
        "real-time factor": round(own_s / own.seconds, 3),
        "ONNX Runtime": round(peer_s / peer.seconds, 3),
        "times as fast": round(peer_s / own_s, 2),
        "a clause's first sound": first_audio_s,
        "word errors": count_word_errors(services, own),
        "ONNX Runtime's word errors": count_word_errors(services, peer),
    }


def compare_waveforms(ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    """Return the relative L2 distance, and the mean difference of mel spectra, which ignores phase and level."""
    import torch
    from torchaudio.transforms import MelSpectrogram

    mel = MelSpectrogram(signals.RATE, n_fft=1024, hop_length=256, n_mels=80)
    own_db, their_db = (10 * mel(torch.tensor(one / one.std())).clamp(min=1e-9).log10() for one in (ours, theirs))
    is_audible = their_db > their_db.max() - 50
    return {
        "L2": float(f"{np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.2g}"),
        "mel dB": round((own_db - their_db)[is_audible].abs().mean().item(), 2),
    }


def measure_runtimes(services: Services, voices: list[str]) -> dict[str, Any]:
    """Compare with ONNX Runtime, before and after giving OpenVINO the same spectrum of the harmonic source."""
    import onnx
    import onnxruntime

    def open_engine(precision: str) -> Engine:
        return make_engine(Plan("openvino", "cpu", precision), "kokoro", services.models.cache, lambda progress: None)

    folder = card_named("kokoro").folder(services.paths.models)
    graph = folder / kokoro.GRAPH
    text = spell_out(SENTENCES[0])[0]
    inputs = published_inputs(folder, text)
    tapped = onnx.load(graph)
    tapped.graph.output.append(onnx.ValueInfoProto(name=kokoro.SOURCE_SPECTRUM))
    expected, spectrum = onnxruntime.InferenceSession(tapped.SerializeToString()).run(None, inputs)

    engine = open_engine("fp32")
    outputs = (kokoro.PREDICTION, kokoro.SOURCE_SPECTRUM)
    prediction, own_spectrum = engine.graph(GraphSpec("published", graph, outputs=outputs))(*inputs.values())
    given_spectrum = engine.graph(GraphSpec("given source", graph, (kokoro.SOURCE_SPECTRUM,), outputs[:1]))
    waveforms = {
        "the published graph on OpenVINO": signals.to_waveform(prediction),
        "the same, with ONNX Runtime's source": signals.to_waveform(*given_spectrum(spectrum, *inputs.values())),
    }
    (phonemes,) = make_phonemiser("en", "US").sentences(text)
    for precision in ("fp32", "bf16"):
        model = kokoro.Kokoro(folder, open_engine(precision))
        spoken = model.say(model.read_styles(VOICES[0]), 1, np.random.default_rng(1), phonemes, raw=True)
        waveforms[f"the studio at {precision}"] = spoken.audio.samples
    phase_errors = np.abs(own_spectrum - spectrum)[0, signals.BINS :]
    return {
        "share of the source's phases that differ by over 1 radian": round(float((phase_errors > 1).mean()), 2),
        **{name: compare_waveforms(waveform, expected) for name, waveform in waveforms.items()},
        "bf16 against fp32": compare_waveforms(waveforms["the studio at bf16"], waveforms["the studio at fp32"]),
    }


MEASURES = {"words": measure_words, "piper": measure_piper, "kokoro": measure_kokoro, "runtimes": measure_runtimes}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("voices", nargs="*")
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()
    with closing(Services(Paths.from_environment(), PlanPreference(precision=given.precision))) as opened:
        print(json.dumps(MEASURES[given.measure](opened, given.voices), indent=1))

"""Measure transcription on Piper's speech, whose words and word times are known.

    .venv/bin/python benchmarks/transcription.py silences FOLDER
    .venv/bin/python benchmarks/transcription.py speed FOLDER CTRANSLATE2_MODEL

`silences` transcribes an hour in which speech alternates with long silences, noise and chords. `speed` times ten
minutes of speech in turn with faster-whisper, which must be importable. Make its model with
`ct2-transformers-converter --model openai/whisper-base --copy_files tokenizer.json --output_dir CTRANSLATE2_MODEL`.
FOLDER keeps the speech for later runs. Set TONEWRIGHT_MODELS to the models root.
"""

import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import astuple, dataclass
from difflib import SequenceMatcher
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import jiwer
import numpy as np
import psutil
import regex
import soundfile
from prose import HARBOUR, MOUNTAIN, sentence

from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.audio.pauses import Span
from studio.audio.resampling import resample
from studio.core.events import WordTime
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.diagnostics.memory_meter import MemoryMeter
from studio.hardware.planner import PlanPreference
from studio.library.transcript import Transcript
from studio.text.passages import PassageRules
from studio.text.reading import prepare_speech

RATE = 16_000
SPEECH_S = 600
SLACK_S = 0.3  # a word that lies further than this from all speech is invented


@dataclass(frozen=True)
class Paragraph:
    """Some sentences that Piper has spoken, with the times of their words from its own durations."""

    samples: np.ndarray
    words: list[WordTime]


def speak_paragraphs(services: Services, folder: Path) -> list[Paragraph]:
    """Return ten minutes of paragraphs, speaking those that the folder lacks."""
    paragraphs: list[Paragraph] = []
    while sum(len(paragraph.samples) for paragraph in paragraphs) < SPEECH_S * RATE:
        seed = len(paragraphs)
        sound, times = folder / f"paragraph-{seed}.flac", folder / f"paragraph-{seed}.json"
        if not times.exists():
            rng = random.Random(seed)
            sentences = [rng.choice([HARBOUR, MOUNTAIN]).clauses(rng, rng.randint(1, 3)) for _ in range(1 + seed % 6)]
            recipe = Recipe("speak", "piper", {"text": " ".join(map(sentence, sentences)), "seed": seed})
            take = services.renderer.submit(services.resolver.resolve(recipe)).result()
            soundfile.write(sound, resample(read_lossless(take.path), RATE).samples[0], RATE)
            times.write_text(json.dumps([astuple(word) for word in take.words]))
            services.takes.remove(take)
        words = [WordTime(*word) for word in json.loads(times.read_text())]
        paragraphs.append(Paragraph(soundfile.read(sound, dtype="float32")[0], words))
    return paragraphs


def generate_gaps(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield 5 to 60 s of digital silence, hiss, hum and plucked chords in turn."""
    while True:
        for kind in ("silence", "hiss", "hum", "chords"):
            times = np.arange(round(rng.uniform(5, 60) * RATE)) / RATE
            if kind == "chords":
                roots = 110 * 2 ** (rng.integers(0, 24, 120)[(2 * times).astype(int)] / 12)
                notes = sum(np.sin(2 * np.pi * roots * ratio * times) for ratio in (1, 1.26, 1.5, 2, 3))
                yield 0.04 * notes * np.exp(-6 * (times % 0.5))
            elif kind == "hum":
                yield 0.02 * np.sin(2 * np.pi * 50 * times) + 0.001 * rng.standard_normal(len(times))
            else:
                yield (0.01 if kind == "hiss" else 0) * rng.standard_normal(len(times))


def write_recording(
    file: Path, paragraphs: list[Paragraph], gaps: Iterator[np.ndarray], seconds: float
) -> tuple[list[WordTime], list[Span]]:
    """Write the paragraphs between gaps until there is this much sound. Return its words, and where it has speech."""
    words: list[WordTime] = []
    speech: list[Span] = []
    with soundfile.SoundFile(file, "w", RATE, 1) as sound:
        for paragraph in cycle(paragraphs):
            sound.write(next(gaps))
            if (start_s := sound.frames / RATE) >= seconds:
                break
            sound.write(paragraph.samples)
            words += [word.shifted(start_s) for word in paragraph.words]
            speech.append(Span(start_s, sound.frames / RATE))
    return words, speech


def transcribe(services: Services, file: Path) -> Transcript:
    resolved = services.resolver.resolve(Recipe("transcribe", None, {"source": str(file)}))
    return services.transcription.submit(resolved, save=False).result()


def plain(text: str) -> str:
    return regex.sub(r"[^\p{L}\p{N} ]", "", text.casefold().replace("-", " "))


def word_error_rate(words: list[WordTime], heard: str) -> float:
    """Compare the texts with their numbers spelled out, since either may have digits."""
    texts = (" ".join(word.word for word in words), heard)
    spelled = (" ".join(one.spoken for one in prepare_speech(text, "en", PassageRules()).passages) for text in texts)
    reference, hypothesis = map(plain, spelled)
    return jiwer.wer(reference, hypothesis)


def measure_silences(services: Services, folder: Path) -> None:
    file = folder / "hour.flac"
    words, speech = write_recording(
        file, speak_paragraphs(services, folder), generate_gaps(np.random.default_rng(0)), 3600
    )
    with MemoryMeter(psutil.Process().pid) as meter:
        transcript = transcribe(services, file)
    heard = transcript.words
    invented = [
        word
        for word in heard
        if not any(one.start_s - SLACK_S <= word.start_s <= one.end_s + SLACK_S for one in speech)
    ]
    errors_s = []
    for span in speech:
        said, got = (
            [word for word in both if span.start_s - SLACK_S <= word.start_s <= span.end_s] for both in (words, heard)
        )
        matcher = SequenceMatcher(None, [plain(word.word) for word in said], [plain(word.word) for word in got])
        for a, b, size in matcher.get_matching_blocks():
            errors_s += [abs(said[a + step].start_s - got[b + step].start_s) for step in range(size)]
    print(f"{transcript.seconds / 60:.0f} min, {sum(span.seconds for span in speech) / 60:.0f} of them speech")
    print(f"{transcript.timings['generate']:.0f} s at {transcript.precision}, {meter.private_gb:.2f} GB")
    print(f"{len(words)} words spoken, {len(heard)} heard, {len(invented)} outside the speech {invented[:5]}")
    print(f"Word errors: {word_error_rate(words, transcript.text):.1%}")
    print(f"Word starts: {median(errors_s):.3f} s off at the median, {np.percentile(errors_s, 95):.3f} s at 95%")


def measure_speed(services: Services, folder: Path, rival_model: str) -> None:
    from faster_whisper import BatchedInferencePipeline, WhisperModel  # type: ignore[import-not-found]

    file = folder / "ten-minutes.flac"
    words, _ = write_recording(file, speak_paragraphs(services, folder), cycle([np.zeros(RATE // 2)]), SPEECH_S)
    rival = WhisperModel(rival_model, "cpu", compute_type="int8", cpu_threads=psutil.cpu_count())

    def run_rival(transcribe: Callable, file: Path, **settings: object) -> str:
        return "".join(segment.text for segment in transcribe(str(file), **settings)[0])

    variants: dict[str, Callable[[Path], str]] = {
        "Tonewright, with word times": lambda file: transcribe(services, file).text,
        "faster-whisper, its defaults (a beam of 5)": partial(run_rival, rival.transcribe),
        "faster-whisper, greedy and batched": partial(
            run_rival, BatchedInferencePipeline(rival).transcribe, beam_size=1
        ),
    }
    times_s = []
    for name, run in variants.items():
        run(folder / "paragraph-0.flac")  # this warms it up
        started = time.perf_counter()
        text = run(file)
        times_s.append(time.perf_counter() - started)
        errors = word_error_rate(words, text)
        print(f"{name}: {times_s[-1]:.1f} s ({times_s[-1] / times_s[0]:.2f}x ours), {errors:.1%} word errors")


if __name__ == "__main__":
    kept = Path(sys.argv[2])
    kept.mkdir(parents=True, exist_ok=True)
    with closing(Services(Paths(kept / "converted", Paths.from_environment().models), PlanPreference())) as opened:
        if sys.argv[1] == "speed":
            measure_speed(opened, kept, sys.argv[3])
        else:
            measure_silences(opened, kept)

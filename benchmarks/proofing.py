"""Count the planted faults that proof-listening catches in real Piper speech, and the clean passages that it flags.

    .venv/bin/python benchmarks/proofing.py tuning|report FOLDER [--converted]

The thresholds were chosen on `tuning`; `report` has other words and other seeds. FOLDER keeps the sound for
later runs. With --converted, Whisper is converted first, as it is after any transcription or in a long narration.
Set TONEWRIGHT_MODELS to the models root.
"""

import json
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from prose import HARBOUR, MOUNTAIN, sentence

from studio.app.services import Services
from studio.audio.encoding import encode, read_lossless
from studio.audio.levels import fade_edges, power_db
from studio.audio.pauses import trim_silence
from studio.core.events import Audio
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.queue import Job
from studio.jobs.speech.batches import ClipToTranscribe
from studio.speech.proofing import proof_passage, split_for_transcription
from studio.text.passages import Passage, PassageRules
from studio.text.reading import prepare_speech

# Each set has a vocabulary, a seed, and the number of clean passages, which is also that of faulty ones.
SETS = {"tuning": (HARBOUR, 1, 60), "report": (MOUNTAIN, 2, 100)}
FAULTS = ("dropped clause", "repeat", "cut ending", "silence", "noise")


def generate_cases(name: str) -> Iterator[tuple[str, str, str]]:
    """Yield each case's fault, its text, and the text that Piper speaks, which may drop or repeat a clause."""
    vocabulary, seed, count = SETS[name]
    rng = random.Random(seed)
    for fault in [*["clean"] * count, *FAULTS * (count // len(FAULTS))]:
        clauses = vocabulary.clauses(rng, rng.randint(2 if fault == "dropped clause" else 1, 3))
        at = rng.randrange(len(clauses))
        given = {"dropped clause": clauses[:at] + clauses[at + 1 :], "repeat": clauses[: at + 1] + clauses[at:]}
        yield fault, sentence(clauses), sentence(given.get(fault, clauses))


def plant_fault(audio: Audio, fault: str, rng: np.random.Generator) -> Audio:
    """Plant a fault in the audio.

    A cut loses 15 to 40% and fades out. Silence and noise replace all of the speech, or 25 to 50% of it.
    """
    samples = audio.samples.copy()
    length = audio.samples.shape[1]
    if fault == "cut ending":
        return fade_edges(Audio(samples[:, : round(length * rng.uniform(0.6, 0.85))], audio.rate))
    if fault in ("silence", "noise"):
        span = length if rng.random() < 0.3 else round(length * rng.uniform(0.25, 0.5))
        start = rng.integers(length - span + 1)
        level = 10 ** (power_db(audio) / 20) if fault == "noise" else 1e-4
        samples[0, start : start + span] = np.clip(level * rng.standard_normal(span), -1, 1)
    return Audio(samples, audio.rate)


def passage_of(text: str) -> Passage:
    (passage,) = prepare_speech(text, "en", PassageRules(max_s=30)).passages
    return replace(passage, pause_s=0)


def load_or_render(services: Services, file: Path, fault: str, given: str, seed: int) -> Audio:
    if not file.exists():
        take = services.renderer.submit(
            services.resolver.resolve(Recipe("speak", "piper", {"text": given, "seed": seed}))
        ).result()
        audio = trim_silence(plant_fault(trim_silence(read_lossless(take.path)), fault, np.random.default_rng(seed)))
        services.takes.remove(take)
        file.write_bytes(encode(audio, ".flac", "", ""))
    return read_lossless(file)


def transcribe(services: Services, clips: list[ClipToTranscribe]) -> tuple[dict[str, str], float]:
    """Return each clip's words as proof-listening hears them, and the real-time factor."""
    heard: dict[str, str] = {}

    def listen(job: Job[None]) -> None:
        services.renderer.batch_runner(job).transcribe(clips, heard.__setitem__)

    started = time.perf_counter()
    services.queue.add(Job("listen", "", listen)).result()
    return heard, (time.perf_counter() - started) / sum(part.seconds for clip in clips for part in clip.parts)


def main(name: str, folder: Path, converted: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cases = list(generate_cases(name))
    files = [folder / f"{name}-{number}.flac" for number in range(len(cases))]
    home = folder / ("converted" if converted else "home")
    with closing(Services(Paths(home, Paths.from_environment().models), PlanPreference())) as services:
        sounds, clips = [], []
        for number, (fault, text, given) in enumerate(cases):
            sounds.append(load_or_render(services, files[number], fault, given, 1000 * SETS[name][1] + number))
            clips.append(ClipToTranscribe(str(number), split_for_transcription(sounds[-1], passage_of(text), 1), "en"))
        if converted:
            services.transcription.submit(
                services.resolver.resolve(Recipe("transcribe", None, {"source": str(files[0])}))
            ).result()
        transcribe(services, clips[:1])  # this loads the model
        heard, clean_factor = transcribe(services, clips[: SETS[name][2]])
        heard_faulty, faulty_factor = transcribe(services, clips[SETS[name][2] :])
    heard |= heard_faulty

    made = Counter[str]()
    flagged = Counter[str]()
    for number, ((fault, text, _), audio) in enumerate(zip(cases, sounds, strict=True)):
        verdict = proof_passage(audio, passage_of(text), 1, heard[str(number)])
        made[fault] += 1
        flagged[fault] += bool(verdict.faults)
        if bool(verdict.faults) == (fault == "clean"):
            print(f"{number} ({fault}; {', '.join(verdict.faults) or 'passed'}): {text} / heard: {verdict.heard}")
    print(json.dumps({fault: f"{flagged[fault]} of {count} flagged" for fault, count in made.items()}, indent=1))
    print(f"Real-time factor: {clean_factor:.4f} for the clean passages, {faulty_factor:.4f} for the faulty ones")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), "--converted" in sys.argv)

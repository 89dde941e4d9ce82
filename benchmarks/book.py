"""Narrate generated books of 1,000 and 10,000 words to M4B with Piper, and report time, memory, loudness and chapters.

    .venv/bin/python benchmarks/book.py [flags of `narrate`]

Set TONEWRIGHT_MODELS to the models root. The home is a temporary one, in which one sentence is narrated first so that
converting the model is not counted. Loudness is read from the M4B by the ffmpeg program, which must be on PATH.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
from prose import book

from studio.diagnostics.memory_meter import MemoryMeter

BOOKS = {1000: 3, 10_000: 12}  # words: chapters


def measure_narration(text: str, file: Path) -> dict[str, object]:
    file.write_text(text, encoding="utf-8")
    output = file.with_suffix(".m4b")
    environment = os.environ | {"TONEWRIGHT_HOME": str(file.parent / "home")}
    command = [sys.executable, "-m", "studio", "narrate", str(file), "-o", str(output), "--json", *sys.argv[1:]]
    started = time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as studio, MemoryMeter(studio.pid) as meter:
        printed = studio.communicate()[0]
    wall_s = time.monotonic() - started
    if studio.returncode:
        sys.exit(studio.returncode)
    result = json.loads(printed)
    with av.open(str(output)) as container:
        titles = [chapter["metadata"]["title"] for chapter in container.chapters()]
    return {name: result[name] for name in ("seconds", "passages", "rendered", "timings")} | {
        "words": len(text.split()),
        "flagged": len(result["flagged"]),
        "wall_s": round(wall_s, 1),
        "peak_private_gb": round(meter.private_gb, 3),
        "chapters_are_right": titles == re.findall(r"(?m)^## (.*)", text),
        **measure_loudness(output),
    }


def measure_loudness(file: Path) -> dict[str, float]:
    command = ["ffmpeg", "-nostats", "-i", str(file), "-af", "ebur128=peak=true:framelog=verbose", "-f", "null", "-"]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    labels = {"lufs": "I", "true_peak_db": "Peak"}
    return {name: float(re.findall(rf"\s{label}:\s+(\S+)", summary)[-1]) for name, label in labels.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure_narration("The model is converted now.", Path(folder, "warm-up.md"))
        for words, chapters in BOOKS.items():
            print(
                json.dumps(measure_narration(book(words, chapters, seed=words), Path(folder, f"{words}.md"))),
                flush=True,
            )

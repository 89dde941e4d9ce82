"""Small tools that many tests use."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

from studio.core.events import Audio
from studio.core.plan import Plan
from studio.engines.cache import CompiledCache
from studio.library.take import Take
from studio.workers.main import make_engine

ACE_STEP = "ACE-Step/ACE-Step-v1-3.5B"
ROOT = Path(__file__).parents[2]


def error(ours, expected):
    """Relative L2 distance."""
    ours, expected = (np.asarray(torch.as_tensor(x).double().cpu()) for x in (ours, expected))
    assert ours.shape == expected.shape
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


def finish(generator):
    """Run a generator to its end, and return what it returns."""
    try:
        while True:
            next(generator)
    except StopIteration as end:
        return end.value


def engine_for(name, precision, cache, device="cpu"):
    return make_engine(Plan(name, device, precision), "model", CompiledCache(cache), lambda progress: None)


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


def tonewright(*arguments, **settings):
    """Run the command as a user would."""
    command = [sys.executable, "-m", "studio", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=ROOT, timeout=600, **settings)


def results(process):
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


def is_one_sentence(text):
    """Apart from the lines of progress that a slow machine adds."""
    text = re.sub(r"(?m)^  \w+: .*\n", "", str(text)).strip()
    return text.endswith((".", "?")) and "\n" not in text and ". " not in text and "Traceback" not in text


def tone(seconds, rate=44_100, channels=2, level=0.3):
    """A chord that swells and is never the same twice, as a 16-bit file would hold it."""
    t = np.arange(round(seconds * rate)) / rate
    pitches = np.array([[220, 1330], [277, 1661]])[:channels, :, None]
    waves = np.sin(2 * np.pi * pitches * (t + 1e-4 * t**2)).mean(1) * (0.9 + 0.1 * np.sin(t))
    return Audio((np.rint(waves / np.abs(waves).max() * level * 2**15) / 2**15).astype(np.float32), rate)


def add_take(library, audio, take_id, title="A song", **options):
    take = Take(
        id=take_id,
        path=library.folder / f"{take_id}.flac",
        title=title,
        created=f"2026-01-01T00:00:00.{take_id:0>6}+00:00",
        recipe={"task": "music", "model": "ace-step", "options": {"seed": 3} | options},
        raw=False,
        seconds=audio.seconds,
        engine="torch",
        device="cpu",
        precision="fp32",
        warnings=[],
        timings={"load": 0, "compile": 0, "generate": 1, "first_audio": 1},
        outline=[50] * 96,
    )
    library.save(take, audio)
    return take


def outside_the_checkout(**changes):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("TONEWRIGHT_", "XDG_", "PYTHON"))}
    return kept | {name: str(value) for name, value in changes.items()}


def read_until(process, words):
    for line in process.stderr:
        print(line, end="")
        if words in line:
            return line
    raise AssertionError(f"it ended without saying {words!r}")

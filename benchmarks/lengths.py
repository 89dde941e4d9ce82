"""A request at ten times its length: how time grows beside the arithmetic, and memory while the sound streams.

    .venv/bin/python benchmarks/lengths.py RECIPE.json

The recipe must fix its length, with `duration`, `max_tokens` or `max_frames`.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil
from accounts import Loaded, operations

from studio.core.events import Audio
from studio.diagnostics.memory_meter import private_bytes
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

TIMES = 10
LENGTHS = ("duration", "max_tokens", "max_frames")


def all_operations(model: Loaded) -> int:
    return sum(operations(model.engine.specs[name], account) for (name, _), account in model.engine.accounts.items())


if __name__ == "__main__":
    short = read_recipe(Path(sys.argv[1]))
    longer = {name: TIMES * value for name, value in short.options.items() if name in LENGTHS}
    loaded = Loaded(short, PlanPreference())
    short_s = median([loaded.timed(short) for _ in range(3)][1:])
    short_operations, sound_s, held, started = all_operations(loaded), 0.0, [], time.perf_counter()
    for event in loaded.events(replace(short, options={**short.options, **longer})):
        if isinstance(event, Audio):
            sound_s += event.seconds
            held.append(f"{private_bytes(psutil.Process()) / 1e9:.2f} GB at {sound_s:.1f} s")
    long_s, growth = time.perf_counter() - started, all_operations(loaded) / short_operations
    print(f"{loaded.card.id} on {loaded.plan}, {longer}: {short_s:.2f} s to {long_s:.2f} s")
    print(f"  time {long_s / short_s:.1f}x, arithmetic {growth:.1f}x")
    print("  private memory:", ", ".join(held[:: -max(len(held) // 5, 1)][::-1]))

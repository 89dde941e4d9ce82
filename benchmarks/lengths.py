"""Run a request at ten times its length, and report how its time, arithmetic and memory grow.

    .venv/bin/python benchmarks/lengths.py RECIPE.json

The recipe must fix its length, with `duration`, `max_tokens` or `max_frames`.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil
from stage_timing import TimedModel, count_flops

from studio.core.events import Audio
from studio.diagnostics.memory_meter import private_bytes
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

TIMES = 10
LENGTHS = ("duration", "max_tokens", "max_frames")


def total_flops(model: TimedModel) -> int:
    return sum(count_flops(model.engine.specs[name], calls) for (name, _), calls in model.engine.calls_by_stage.items())


if __name__ == "__main__":
    short = read_recipe(Path(sys.argv[1]))
    longer = {name: TIMES * value for name, value in short.options.items() if name in LENGTHS}
    loaded = TimedModel(short, PlanPreference())
    short_s = median([loaded.time_recipe(short) for _ in range(3)][1:])
    short_flops = total_flops(loaded)
    sound_s = 0.0
    memory_readings = []
    started = time.perf_counter()
    for event in loaded.events(replace(short, options={**short.options, **longer})):
        if isinstance(event, Audio):
            sound_s += event.seconds
            memory_readings.append(f"{private_bytes(psutil.Process()) / 1e9:.2f} GB at {sound_s:.1f} s")
    long_s = time.perf_counter() - started
    growth = total_flops(loaded) / short_flops
    print(f"{loaded.card.id} on {loaded.plan}, {longer}: {short_s:.2f} s to {long_s:.2f} s")
    print(f"  time {long_s / short_s:.1f}x, arithmetic {growth:.1f}x")
    print("  private memory:", ", ".join(memory_readings[:: -max(len(memory_readings) // 5, 1)][::-1]))

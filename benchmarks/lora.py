"""Time switching a LoRA on and off in a loaded model, and check that it compiles nothing and restores the base model.

    .venv/bin/python benchmarks/lora.py RECIPE.json LORA

Set TONEWRIGHT_MODELS to the models root.
"""

import json
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from studio.app.services import Services
from studio.audio.encoding import read_lossless
from studio.core.events import Progress
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.diagnostics.memory_meter import MemoryMeter
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe


def cache_state(home: Path) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for file in (home / "compiled").rglob("*") if file.is_file()}


def render_with_lora(services: Services, recipe: Recipe, lora: str) -> tuple[bytes, dict[str, object]]:
    began: dict[str, float] = {}

    def on_progress(progress: Progress) -> None:
        began.setdefault(progress.phase, time.monotonic())

    before = cache_state(services.paths.home)
    resolved = services.resolver.resolve(replace(recipe, options={**recipe.options, "lora": lora}), raw=True)
    take = services.renderer.submit(resolved, on_progress).result()
    with MemoryMeter() as meter:
        samples = read_lossless(take.path).samples.tobytes()
    return samples, {
        "lora": lora,
        "plan": f"{take.engine} {take.precision}",
        "switch_and_prompt_s": round(began["compose"] - began["prepare"], 1),
        "generate_s": take.timings["generate"],
        "cache_files_written": len(cache_state(services.paths.home).items() - before.items()),
        "memory_after_gb": round(meter.private_gb, 2),
    }


if __name__ == "__main__":
    with closing(Services(Paths.from_environment(), PlanPreference())) as services:
        base = None
        for name in ("none", "none", sys.argv[2], "none", sys.argv[2], "none"):
            samples, facts = render_with_lora(services, read_recipe(Path(sys.argv[1])), name)
            base = base or samples
            print(json.dumps(facts | {"same_as_base": samples == base}), flush=True)

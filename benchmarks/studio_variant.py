"""Run the studio as one of the variants that compare.py times.

    .venv/bin/python benchmarks/studio_variant.py RECIPE.json [ENGINE [PRECISION]]

For each line on stdin it makes the take, and prints its timings as a line of JSON.
"""

import json
import sys
import time
from contextlib import closing
from pathlib import Path

from studio.app.services import Services
from studio.core.events import Progress
from studio.core.paths import Paths
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

HOT_PHASES = ("compose", "speak")  # each is first reported just before the largest network's first call


def time_take(services: Services, recipe: Path) -> dict[str, object]:
    steps_at = []

    def on_progress(progress: Progress) -> None:
        if progress.phase in HOT_PHASES:
            steps_at.append(time.time())

    take = services.renderer.submit(services.resolver.resolve(read_recipe(recipe), raw=True), on_progress).result()
    plan = f"{take.engine} {take.device} {take.precision}"
    return {"generate_s": take.timings["generate"], "first_step_at": steps_at[0], "sound_s": take.seconds, "work": plan}


if __name__ == "__main__":
    file, engine, precision = [*sys.argv[1:], "auto", "auto"][:3]
    with closing(Services(Paths.from_environment(), PlanPreference(engine, "auto", precision))) as services:
        for _ in sys.stdin:
            print(json.dumps(time_take(services, Path(file))), flush=True)

"""Run one of the studio's music models as a variant for compare.py, with new words in every take.

    .venv/bin/python benchmarks/song_variant.py RECIPE.json [--model ace-step --steps 4]

The studio keeps what it last encoded and its rivals do not, so each take's tags and lyrics end in another number.
With `--steps`, only that many are run, and the time of composing is scaled to the model's default number.
"""

import argparse
import json
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from studio.app.services import Services
from studio.core.events import Progress
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.jobs.estimates import PhaseTimer
from studio.library.recipe_files import read_recipe


def change_options(recipe: Recipe, **options: object) -> Recipe:
    return replace(recipe, options={**recipe.options, **options})


def renumber(recipe: Recipe, number: int) -> Recipe:
    """Return the recipe with a number after its tags and lyrics, so that both have to be encoded again."""
    return change_options(recipe, **{name: f"{recipe.options[name]} {number}" for name in ("tags", "lyrics")})


def time_song(services: Services, recipe: Recipe, steps: int | None = None) -> dict[str, Any]:
    """Make a take, and return the answer that compare.py expects, with the seconds of each phase as its work."""
    whole = services.resolver.resolve(recipe)
    shortened = services.resolver.resolve(change_options(recipe, steps=steps)) if steps else whole
    scale = whole.options.workload()["compose"] / shortened.options.workload()["compose"]
    timer = PhaseTimer(shortened.options.workload())
    steps_at = []

    def on_progress(progress: Progress) -> None:
        timer.note(progress)
        if progress.phase == "compose":
            steps_at.append(time.time())

    take = services.renderer.submit(shortened, on_progress).result()
    spent_s = timer.spent_s()
    phases = ", ".join(f"{phase} {seconds:.1f} s" for phase, seconds in spent_s.items())
    return {
        "generate_s": take.timings["generate"] + (scale - 1) * spent_s["compose"],
        "first_step_at": steps_at[0],
        "sound_s": take.seconds,
        "work": f"{take.engine} {take.device} {take.precision}; {phases}; composing counted {scale:g} times",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--steps", type=int)
    given = parser.parse_args()
    song = read_recipe(given.recipe)
    song = replace(song, model=given.model or song.model)
    with closing(Services(Paths.from_environment(), PlanPreference())) as opened:
        for count, _ in enumerate(sys.stdin):
            print(json.dumps(time_song(opened, renumber(song, count), given.steps)), flush=True)

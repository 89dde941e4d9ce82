"""Time the first take of a model that has been prepared, and a speech model's stream.

    .venv/bin/python benchmarks/first_sound.py RECIPE.json [--stream SENTENCES]

The first take is compared with the median of three later ones. A stream says the recipe's text so many times, and
reports its first sound, and the longest wait that a player would have had if it began at that moment.
"""

import argparse
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from statistics import median

from studio.app.services import Services
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe
from studio.streaming.events import AudioChunk, Failed, StreamEvent, TurnDone

WARM_TAKES = 3


def time_take(services: Services, recipe: Recipe) -> float:
    started = time.perf_counter()
    services.takes.remove(services.renderer.submit(services.resolver.resolve(recipe)).result())
    return time.perf_counter() - started


def time_stream(services: Services, recipe: Recipe, sentences: int) -> tuple[float, float, float]:
    """Return the seconds until the first sound, the most that any later sound is late by, and the sound's length."""
    events = SimpleQueue[tuple[float, StreamEvent]]()
    options = {name: value for name, value in recipe.options.items() if name != "text"}
    stream = services.streams.open(
        replace(recipe, options=options), lambda event: events.put((time.perf_counter(), event))
    )
    started = time.perf_counter()
    stream.say(" ".join([str(recipe.options["text"])] * sentences))
    stream.end_turn()
    first_s = late_s = sound_s = 0.0
    while not isinstance((timed := events.get())[1], TurnDone):
        at, event = timed
        if isinstance(event, Failed):
            raise event.error
        if isinstance(event, AudioChunk):
            first_s = first_s or at - started
            late_s = max(late_s, at - started - first_s - sound_s)
            sound_s += event.audio.seconds
    stream.close()
    return first_s, late_s, sound_s


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--stream", type=int, metavar="SENTENCES")
    given = parser.parse_args()
    request = read_recipe(given.recipe)
    with closing(Services(Paths.from_environment(), PlanPreference())) as opened:
        resolved = opened.resolver.resolve(request)
        opened.preparer.start(resolved).result()
        first_take_s = time_take(opened, request)
        warm_s = median(time_take(opened, request) for _ in range(WARM_TAKES))
        print(f"The first take: {first_take_s:.2f} s, or {first_take_s / warm_s:.2f} times a warm one's {warm_s:.2f} s")
        for _ in range(2 if given.stream else 0):  # the first meets its vocoder's windows for the first time
            first, late, sound = time_stream(opened, request, given.stream)
            print(f"A stream of {sound:.0f} s: first sound at {first:.2f} s ({first / warm_s:.0%}), {late:.2f} s late")

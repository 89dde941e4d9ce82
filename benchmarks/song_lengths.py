"""Make a song at several lengths, and report each one's time and the peak memory of all the studio's processes.

    .venv/bin/python benchmarks/song_lengths.py RECIPE.json SECONDS SECONDS…

A take of the recipe as it is warms the model up. The lyrics are then repeated in proportion to each length.
"""

import argparse
from contextlib import closing
from pathlib import Path

from song_variant import change_options, renumber, time_song

from studio.app.services import Services
from studio.core.paths import Paths
from studio.diagnostics.memory_meter import MemoryMeter
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("seconds", type=float, nargs="+")
    given = parser.parse_args()
    song = read_recipe(given.recipe)
    with closing(Services(Paths.from_environment(), PlanPreference())) as services:
        for number, seconds in enumerate([song.options["duration"], *given.seconds]):
            verses = [song.options["lyrics"]] * max(round(seconds / song.options["duration"]), 1)
            recipe = change_options(song, duration=seconds, lyrics="\n\n".join(verses))
            with MemoryMeter() as meter:
                answer = time_song(services, renumber(recipe, number))
            print(
                f"{answer['sound_s']:g} s{'' if number else ', to warm up'}: {answer['generate_s']:.1f} s, "
                f"peak {meter.private_gb:.2f} GB private\n  {answer['work']}",
                flush=True,
            )

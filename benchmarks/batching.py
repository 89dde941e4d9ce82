"""Time eight sentences in GPT-SoVITS's text-to-semantic stage, alternating between one batch and one by one.

    .venv/bin/python benchmarks/batching.py RECIPE.json

The recipe gives the voice and the sampling. Both times include the prompts and the sampling of tokens.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from unittest.mock import patch

from stage_timing import TimedModel

from studio.families.gpt_sovits.sampling import SamplingSettings
from studio.families.gpt_sovits.speech_job import SpeechJob
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

RUNS = 3
SENTENCES = [
    "The baker opened her shop before the sun was up.",
    "A long line of geese crossed the pale sky above the marsh.",
    "Nobody in the village could remember a colder spring than that one.",
    "He folded the letter twice and put it in his coat.",
    "The last bus left the square at a quarter past nine.",
    "Somewhere down the hall a piano was being tuned very slowly.",
    "They carried the table outside and ate under the old pear tree.",
    "By morning the snow had covered every track on the hill.",
]


def time_batches(job: SpeechJob, size: int) -> tuple[float, int]:
    """Sample the sentences in batches of `size`, and return the seconds taken and the number of tokens."""
    rows = list(map(job._make_row, job.lines))
    sampling = SamplingSettings.from_options(job.options)
    started = time.perf_counter()
    for first in range(0, len(rows), size):
        list(job.gpt.steps(rows[first : first + size], job.voice.prompt, sampling))
    return time.perf_counter() - started, sum(len(row.tokens) for row in rows)


if __name__ == "__main__":
    recipe = read_recipe(Path(sys.argv[1]))
    recipe = replace(recipe, options={**recipe.options, "text": "\n".join(SENTENCES)})
    loaded = TimedModel(recipe, PlanPreference())
    with patch.object(SpeechJob, "events", autospec=True, return_value=()) as events:
        loaded.time_recipe(recipe)
    (prepared,) = events.call_args.args
    rounds = [(time_batches(prepared, len(SENTENCES)), time_batches(prepared, 1)) for _ in range(1 + RUNS)][1:]
    shares = [together[0] / alone[0] for together, alone in rounds]
    together_s, alone_s = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    print(f"{len(prepared.lines)} sentences on {loaded.plan}")
    print(f"  together {together_s:.2f} s for {rounds[0][0][1]} tokens; alone {alone_s:.2f} s for {rounds[0][1][1]}")
    print(f"  {together_s / alone_s:.2f} of the time ({min(shares):.2f}-{max(shares):.2f})")

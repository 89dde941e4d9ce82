"""Time variants of one request in turn, so that background load affects all alike. The first is the baseline.

    .venv/bin/python benchmarks/compare.py RECIPE.json VARIANT VARIANT… [--runs N]

A variant is "auto", an engine and a precision such as "torch fp32", or "!COMMAND". For each line on its stdin, such a
command runs the request and prints a line of JSON with `generate_s`, `first_step_at` (the time of day at which its
largest network was first called), `sound_s` and `work`. All are loaded at once, and only one works at a time.
Run each of the studio's variants once beforehand, or its start-up time includes converting the model.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from studio.diagnostics.doctor import describe_computer, format_facts
from studio.diagnostics.memory_meter import MemoryMeter

SETTLE_S = 1  # idle threads spin for a while before they sleep


class Variant:
    """One way to run the request, held in a subprocess that runs it again whenever it is asked."""

    def __init__(self, name: str, recipe: str, stack: ExitStack) -> None:
        ours = [sys.executable, str(Path(__file__).with_name("studio_variant.py")), recipe, *name.split()]
        self.name = name
        self.times_s = list[float]()
        started = time.time()
        command = shlex.split(name[1:]) if name.startswith("!") else ours
        self._process = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.meter = stack.enter_context(MemoryMeter(self._process.pid))
        self.first = self._request_run()
        self.start_s = self.first["first_step_at"] - started

    def run(self) -> None:
        self.times_s.append(self._request_run()["generate_s"])

    def _request_run(self) -> dict[str, Any]:
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(b"\n")
        self._process.stdin.flush()
        answer = self._process.stdout.readline()
        if not answer:
            sys.exit(f"{self.name} ended without an answer.")
        time.sleep(SETTLE_S)
        return json.loads(answer)


def report(variant: Variant, baseline: Variant) -> str:
    """Describe a variant's speed against the baseline. The range is that of the ratios within each round."""
    times_s = variant.times_s
    ratios = [a / b for a, b in zip(baseline.times_s, variant.times_s, strict=True)]
    return (
        f"{variant.name}\n  {median(baseline.times_s) / median(times_s):.2f}x ({min(ratios):.2f}-{max(ratios):.2f}); "
        f"{median(times_s):.2f} s ({min(times_s):.2f}-{max(times_s):.2f}) for {variant.first['sound_s']:.2f} s\n"
        f"  to the first step {variant.start_s:.1f} s; first take {variant.first['generate_s']:.1f} s; "
        f"peak {variant.meter.private_gb:.2f} GB private, {variant.meter.resident_gb:.2f} GB resident\n"
        f"  {variant.first['work']}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe")
    parser.add_argument("variants", nargs="+")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print(*format_facts(describe_computer()), sep="\n")
    with ExitStack() as opened:
        variants = [Variant(name, arguments.recipe, opened) for name in arguments.variants]
        for _ in range(arguments.runs):
            for each in variants:
                each.run()
    print(*(report(each, variants[0]) for each in variants), sep="\n")

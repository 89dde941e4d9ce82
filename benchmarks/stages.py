"""Profile one warm request: each stage's share of the time, and how near it comes to this computer's peak speed.

    .venv/bin/python benchmarks/stages.py RECIPE.json [--engine E] [--device D] [--precision P] [--runs N]

A decoder's single steps are compared with the memory bandwidth, and everything else with the engine's fastest matrix
multiplication at that precision.
"""

import argparse
from pathlib import Path
from statistics import median

from ceilings import bandwidth_gbs, gemm_gflops
from stage_timing import StageCalls, TimedModel, count_flops, decoder_sizes

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, Numerics, Spec
from studio.engines.openvino.placement import place_stage, runs_on_numba
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

BYTES = {"f32": 4, "bf16": 2, "f16": 2, "int16": 2, "int8": 1}
MIN_SHARE = 0.02


def arithmetic(spec: Spec | DecoderSpec, plan: Plan) -> str:
    if plan.engine == "openvino":
        if isinstance(spec, DecoderSpec) and runs_on_numba(spec, plan):
            return "int8" if spec.numerics is Numerics.QUANTISED else "int16"
        placement = place_stage(spec, plan, this_machine().cpu_bf16)
        return placement.arithmetic if placement.form.weights == "float" else "int8"
    lowered = spec.numerics is Numerics.QUANTISED or (spec.numerics is Numerics.HALF and plan.precision == "bf16")
    return plan.precision.replace("fp", "f") if lowered else "f32"


def describe_speed(spec: Spec | DecoderSpec, single: bool, calls: StageCalls, seconds: float, plan: Plan) -> str:
    kind = arithmetic(spec, plan)
    if single and isinstance(spec, DecoderSpec):
        weights, cached_per_step = decoder_sizes(spec)
        size = BYTES[kind]
        read = sum(weights * size + rows * keys * cached_per_step * max(size, 2) for rows, _, keys in calls.shapes)
        return _format_rate(1e-9 * read / seconds, bandwidth_gbs(plan.device), f"GB/s at {kind}")
    ceiling = gemm_gflops(plan.engine, "int8" if kind == "int16" else kind, plan.device)
    return _format_rate(1e-9 * count_flops(spec, calls) / seconds, ceiling, f"GFLOP/s at {kind}")


def _format_rate(rate: float, ceiling: float, unit: str) -> str:
    return f"{rate:.0f} of {ceiling:.0f} {unit}: {rate / ceiling:.0%}"


def profile(file: Path, preference: PlanPreference, runs: int) -> None:
    recipe = read_recipe(file)
    model = TimedModel(recipe, preference)
    model.time_recipe(recipe)
    totals_s = []
    rounds = []
    for _ in range(runs):
        totals_s.append(model.time_recipe(recipe))
        rounds.append(model.engine.calls_by_stage)
    total_s = median(totals_s)
    times_s = {key: median(own[key].seconds for own in rounds) for key in rounds[-1]}
    print(f"{model.card.id} on {model.plan}, {this_machine()}: {total_s:.2f} s")
    for (name, single), seconds in sorted(times_s.items(), key=lambda item: -item[1]):
        calls = rounds[-1][name, single]
        label = f"{name}, single steps" if single else name
        share = seconds / total_s
        rate = describe_speed(model.engine.specs[name], single, calls, seconds, model.plan) if share > MIN_SHARE else ""
        print(f"  {label:<36}{len(calls.shapes):>5} calls {seconds:7.2f} s {share:4.0%}  {rate}", flush=True)
    print(f"  {'between stages':<48}{total_s - sum(times_s.values()):7.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    for flag in ("--engine", "--device", "--precision"):
        parser.add_argument(flag, default="auto")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    profile(given.recipe, PlanPreference(given.engine, given.device, given.precision), given.runs)

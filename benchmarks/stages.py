"""Where one warm request's time goes: each stage's share, and how near the stage comes to this computer's ceiling.

    .venv/bin/python benchmarks/stages.py RECIPE.json [--engine E] [--device D] [--precision P] [--runs N]

A decoder's single steps are set against the rate of reading memory, and all else against the engine's best matrix
product at that precision.
"""

import argparse
from pathlib import Path
from statistics import median

from accounts import Account, Loaded, decoder_sizes, operations
from ceilings import bandwidth_gbs, gemm_gflops

from studio.core.plan import Plan
from studio.engines.base import DecoderSpec, Numerics, Spec
from studio.engines.openvino.placement import place_stage
from studio.hardware.machine import this_machine
from studio.hardware.planner import PlanPreference
from studio.library.recipe_files import read_recipe

BYTES = {"f32": 4, "bf16": 2, "f16": 2, "int8": 1}
MIN_SHARE = 0.02


def arithmetic(spec: Spec | DecoderSpec, plan: Plan) -> str:
    if plan.engine == "openvino":
        placement = place_stage(spec, plan, this_machine().cpu_bf16)
        return placement.arithmetic if placement.form.weights == "float" else "int8"
    lowered = spec.numerics is Numerics.QUANTISED or (spec.numerics is Numerics.HALF and plan.precision == "bf16")
    return plan.precision.replace("fp", "f") if lowered else "f32"


def pace(spec: Spec | DecoderSpec, single: bool, account: Account, seconds: float, plan: Plan) -> str:
    kind = arithmetic(spec, plan)
    if single and isinstance(spec, DecoderSpec):
        (weights, a_key), size = decoder_sizes(spec), BYTES[kind]
        read = sum(weights * size + rows * keys * a_key * max(size, 2) for rows, _, keys in account.shapes)
        return _against(1e-9 * read / seconds, bandwidth_gbs(plan.device), f"GB/s at {kind}")
    ceiling = gemm_gflops(plan.engine, kind, plan.device)
    return _against(1e-9 * operations(spec, account) / seconds, ceiling, f"GFLOP/s at {kind}")


def _against(rate: float, ceiling: float, unit: str) -> str:
    return f"{rate:.0f} of {ceiling:.0f} {unit}: {rate / ceiling:.0%}"


def profile(file: Path, preference: PlanPreference, runs: int) -> None:
    model = Loaded(recipe := read_recipe(file), preference)
    model.timed(recipe)
    totals_s, rounds = zip(*((model.timed(recipe), model.engine.accounts) for _ in range(runs)), strict=True)
    total_s, times_s = median(totals_s), {key: median(own[key].seconds for own in rounds) for key in rounds[-1]}
    print(f"{model.card.id} on {model.plan}, {this_machine()}: {total_s:.2f} s")
    for (name, single), seconds in sorted(times_s.items(), key=lambda item: -item[1]):
        account, label, share = rounds[-1][name, single], name + ", single steps" * single, seconds / total_s
        rate = pace(model.engine.specs[name], single, account, seconds, model.plan) if share > MIN_SHARE else ""
        print(f"  {label:<36}{len(account.shapes):>5} calls {seconds:7.2f} s {share:4.0%}  {rate}", flush=True)
    print(f"  {'between stages':<48}{total_s - sum(times_s.values()):7.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", type=Path)
    for flag in ("--engine", "--device", "--precision"):
        parser.add_argument(flag, default="auto")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    profile(given.recipe, PlanPreference(given.engine, given.device, given.precision), given.runs)

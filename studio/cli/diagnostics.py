"""The `doctor` and `bench` commands, which report on this computer and time models on it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from studio.catalog.cards import all_cards, card_named, default_card
from studio.cli.common import AsJson, Device, Engine, Precision, Yes, open_services
from studio.cli.terminal import FailureCollector, print_status, run_with_progress
from studio.core.errors import InputError
from studio.core.plan import Plan
from studio.core.tasks import SPEAK
from studio.diagnostics.bench import Benchmark, BenchmarkResult, MedianAndWorst, StartupTimings
from studio.diagnostics.doctor import collect_report, describe_computer, format_facts, format_report
from studio.diagnostics.model_status import typical_task
from studio.jobs.resolve import RecipeResolver
from studio.library.recipe_files import read_recipe


def doctor(
    engine: Engine = "auto", device: Device = "auto", precision: Precision = "auto", as_json: AsJson = False
) -> None:
    """Report this computer, and how each model runs on it. Paste it into a bug report."""
    with open_services(engine, device, precision) as services:
        report = collect_report(services.models, services.paths)
    print(json.dumps(report) if as_json else format_report(report))


BenchSubjects = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[MODEL|RECIPE.json]...",
        help="What to time. [default: the standard speech model, and every model that is downloaded]",
    ),
]


def bench(
    subjects: BenchSubjects = None,
    runs: Annotated[int, typer.Option(min=1, max=100, help="How many takes to time once the model is loaded.")] = 3,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Time models on this computer, cold and warm. Each is converted anew, which takes minutes for the largest."""
    with open_services(engine, device, precision) as services:
        benchmark = Benchmark(
            services.paths,
            services.models,
            services.resolver,
            services.renderer.estimator,
            run_with_progress,
            download=yes,
        )
        subjects = subjects or default_bench_models(services.paths.models)
        prepared = [(subject, _prepare_run(services.resolver, benchmark, subject)) for subject in subjects]
        computer = describe_computer()
        failures = FailureCollector()
        if not as_json:
            print(*format_facts(computer), sep="\n", flush=True)
        for subject, run in prepared:
            print_status(f"Timing {subject}…")
            with failures.collect():
                result = run(runs)
                print(
                    json.dumps(asdict(result) | computer) if as_json else "\n".join(_format_result(result)), flush=True
                )
    failures.exit_if_any()


def default_bench_models(models_root: Path) -> list[str]:
    """Return the models that are downloaded, and the default one for speech, which is a small download."""
    cards = [card for card in all_cards().values() if typical_task(card)]
    return [card.id for card in cards if card.id == default_card(SPEAK.name).id or not card.missing(models_root)]


def _prepare_run(resolver: RecipeResolver, benchmark: Benchmark, subject: str) -> Callable[[int], BenchmarkResult]:
    """Check a model or a recipe file before any timing starts, and return the function that times it."""
    if subject.lower().endswith(".json"):
        recipe = read_recipe(Path(subject))
        resolver.resolve(recipe)
        return partial(benchmark.run, recipe)
    card = card_named(subject)
    if not typical_task(card):
        raise InputError(f"{card.name} makes no sound to time; name a model for music or speech.")
    return partial(benchmark.run_default, card)


def _format_result(result: BenchmarkResult) -> Iterator[str]:
    def row(label: str, *cells: str) -> str:
        return f"  {label:<18}" + "".join(f"{cell:>12}" for cell in cells)

    def startup_cells(start: StartupTimings) -> list[str]:
        return [*(f"{s:.1f} s" for s in (start.compile_s, start.load_s, start.generate_s)), f"{start.memory_gb:.1f} GB"]

    def spread_cells(spread: MedianAndWorst, unit: str = "") -> list[str]:
        return [f"{value:.2f}{unit}" for value in (spread.median, spread.worst)]

    plan = Plan(result.engine, result.device, result.precision)
    yield f"\n{result.model} on {plan}: {result.seconds:.1f} s of sound"
    yield row("", "compile", "load", "first take", "memory")
    yield row("Cold start", *startup_cells(result.cold))
    yield row("Warm start", *startup_cells(result.warm))
    yield row(f"Loaded, {result.runs} runs", "median", "worst")
    yield row("Whole take", *spread_cells(result.generate_s, " s"))
    yield row("First sound", *spread_cells(result.first_audio_s, " s"))
    yield row("Real-time factor", *spread_cells(result.real_time_factor))
    yield f"  Peak memory {result.memory_gb:.1f} GB, graphics cards apart; {result.cache_gb:.1f} GB compiled on disk."
    yield from (f"  Warning: {warning}" for warning in result.warnings)

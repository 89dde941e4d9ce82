"""`tonewright doctor`."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from studio.app.services import Services
from studio.catalog.cards import all_cards, card_named
from studio.cli.common import AsJson, Device, Engine, Failures, Precision, Yes, open_services
from studio.cli.terminal import follow, say
from studio.core.errors import InputError
from studio.core.plan import Plan
from studio.diagnostics.bench import Benchmark, BenchmarkResult, MedianAndWorst, StartupTimings
from studio.diagnostics.doctor import collect_report, describe_computer, format_facts, format_report
from studio.library.recipe_files import read_recipe


def doctor(
    engine: Engine = "auto", device: Device = "auto", precision: Precision = "auto", as_json: AsJson = False
) -> None:
    """Report this computer, and how each model runs on it. Paste it into a bug report."""
    with open_services(engine, device, precision) as services:
        found = collect_report(services.models, services.paths)
    print(json.dumps(found) if as_json else format_report(found))


Subjects = Annotated[
    list[str] | None,
    typer.Argument(metavar="[MODEL|RECIPE.json]...", help="[default: Piper, and every model that is downloaded]"),
]


def bench(
    subjects: Subjects = None,
    runs: Annotated[int, typer.Option(min=1, max=100, help="Takes to time once the model is loaded.")] = 3,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Time models on this computer, cold and warm. Each is converted anew, which takes minutes for the largest."""
    with open_services(engine, device, precision) as services:
        timer = Benchmark(services, follow, download=yes)
        timings = [(subject, _timing(services, timer, subject)) for subject in subjects or _at_hand(services)]
        computer, failures = describe_computer(), Failures()
        if not as_json:
            print(*format_facts(computer), sep="\n", flush=True)
        for subject, timing in timings:
            say(f"Timing {subject}…")
            with failures.noting():
                result = timing(runs)
                print(json.dumps(asdict(result) | computer) if as_json else "\n".join(_table(result)), flush=True)
    failures.exit_if_any()


def _at_hand(services: Services) -> list[str]:
    cards = [card for card in all_cards().values() if card.tasks]
    return [card.id for card in cards if card.default or not card.missing(services.paths.models)]


def _timing(services: Services, timer: Benchmark, subject: str) -> Callable[[int], BenchmarkResult]:
    """Whatever can be refused is refused here, before the first wait."""
    if subject.lower().endswith(".json"):
        services.resolver.resolve(recipe := read_recipe(Path(subject)))
        return partial(timer.run, recipe)
    if not (card := card_named(subject)).tasks:
        raise InputError(f"{card.name} makes no sound to time; name a model for music or speech.")
    return partial(timer.run_default, card)


def _table(result: BenchmarkResult) -> Iterator[str]:
    def row(label: str, *cells: str) -> str:
        return f"  {label:<18}" + "".join(f"{cell:>12}" for cell in cells)

    def of_start(start: StartupTimings) -> list[str]:
        return [*(f"{s:.1f} s" for s in (start.compile_s, start.load_s, start.generate_s)), f"{start.memory_gb:.1f} GB"]

    def of_spread(spread: MedianAndWorst, unit: str = "") -> list[str]:
        return [f"{value:.2f}{unit}" for value in (spread.median, spread.worst)]

    plan = Plan(result.engine, result.device, result.precision)
    yield f"\n{result.model} on {plan}: {result.seconds:.1f} s of sound"
    yield row("", "compile", "load", "first take", "memory")
    yield row("Cold start", *of_start(result.cold))
    yield row("Warm start", *of_start(result.warm))
    yield row(f"Loaded, {result.runs} runs", "median", "worst")
    yield row("Whole take", *of_spread(result.generate_s, " s"))
    yield row("First sound", *of_spread(result.first_audio_s, " s"))
    yield row("Real-time factor", *of_spread(result.real_time_factor))
    yield f"  Peak memory {result.memory_gb:.1f} GB, graphics cards apart; {result.cache_gb:.1f} GB compiled on disk."
    yield from (f"  Warning: {warning}" for warning in result.warnings)

"""The commands that make audio: one for each task, and `render`."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from studio.app.services import Services
from studio.audio.encoding import check_suffix
from studio.cli.common import AsJson, Device, Engine, Failures, ModelId, NoRecipe, Precision, Ray, Yes, open_services
from studio.cli.flags import given_options, option_flags, with_flags
from studio.cli.terminal import follow, say
from studio.cluster.pool import Cluster, connect_to_cluster
from studio.cluster.takes import render_on_cluster
from studio.core.errors import InputError, StudioError
from studio.core.files import require_writable
from studio.core.formatting import format_duration
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.jobs.resolve import ResolvedRecipe
from studio.library.recipe_files import read_recipe, read_tagged_recipe
from studio.library.take import Take

Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="FILE", help="Also save here: .wav, .flac, .mp3, .m4a, .opus or .ogg."),
]
Raw = Annotated[bool, typer.Option("--raw", help="The model's own output as float32 WAV: no clean-up, no levelling.")]
Wave = list[tuple[Path, Path | None]]  # recipes that can run side by side, with their outputs
LONG_WAIT_S = 30


def task_command(task: str) -> Callable[..., None]:
    """A command with a flag for each of the task's options."""

    @with_flags(option_flags(task))
    def command(
        *,
        model: ModelId = None,
        output: Output = None,
        engine: Engine = "auto",
        device: Device = "auto",
        precision: Precision = "auto",
        raw: Raw = False,
        no_recipe: NoRecipe = False,
        as_json: AsJson = False,
        yes: Yes = False,
        **flags: Any,
    ) -> None:
        with open_services(engine, device, precision) as services:
            resolved = services.resolver.resolve(Recipe(task, model, given_options(flags)), raw=raw)
            text_files = [value for value in flags.values() if isinstance(value, Path)]
            _require_inputs_kept([output], [*resolved.input_files, *text_files])
            _check(services, resolved, output, yes)
            _make(services, resolved, output, as_json, yes, tagged=not no_recipe)

    return command


def render(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE.json...", readable=False)],
    output: Output = None,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    raw: Raw = False,
    no_recipe: NoRecipe = False,
    as_json: AsJson = False,
    yes: Yes = False,
    ray: Ray = None,
) -> None:
    """Run recipes in order, keeping models loaded. With several, -o is a folder.

    A recipe may also be an exported take, or an *_input_params.json from ACE-Step's own app.
    """
    outputs = [output] * len(recipes)
    if output and (len(recipes) > 1 or output.is_dir()):
        outputs = [output / f"{recipe.stem}.wav" for recipe in recipes]
        if len({str(path).casefold() for path in outputs}) < len(outputs):
            raise InputError(f"Two recipes have the same name and would overwrite each other in {output}; rename one.")
    _require_inputs_kept(outputs, recipes)
    with open_services(engine, device, precision) as services:
        for number, file in enumerate(recipes):  # all are checked before the first one runs
            recipe = read_recipe(file)
            if not _builds_on(recipe, outputs[:number]):
                resolved = _resolve_file(file, services, raw)
                _require_inputs_kept(outputs, resolved.input_files)
                _check(services, resolved, outputs[number], yes or bool(ray))
                continue
            # The source may be replaced only if an earlier run wrote it, and only before this recipe reads it.
            source = _source_path(recipe)
            is_an_export = os.path.isfile(source) and read_tagged_recipe(source) is not None
            _require_inputs_kept(outputs[number:] if is_an_export else outputs, [source])
        failures = Failures()
        if ray:
            # Ray and the progress bar replace sys.stdout, so it is taken before they start.
            deliver = partial(_deliver, as_json=as_json, stdout=sys.stdout, tagged=not no_recipe)
            with connect_to_cluster(ray, yes) as cluster:
                for wave in _waves(recipes, outputs):
                    _make_on(cluster, services, wave, raw, deliver, failures)
        else:
            for file, target in zip(recipes, outputs, strict=True):
                with failures.noting():
                    _make(services, _resolve_file(file, services, raw), target, as_json, yes, tagged=not no_recipe)
    failures.exit_if_any()


def _waves(recipes: Sequence[Path], outputs: Sequence[Path | None]) -> list[Wave]:
    """A recipe that builds on another waits for it."""
    waves: list[Wave] = [[]]
    for file, output in zip(recipes, outputs, strict=True):
        if _builds_on(read_recipe(file), [earlier for _, earlier in waves[-1]]):
            waves.append([])
        waves[-1].append((file, output))
    return waves


def _make_on(
    cluster: Cluster, services: Services, wave: Wave, raw: bool, deliver: Callable[..., None], failures: Failures
) -> None:
    placed: list[tuple[ResolvedRecipe, Path | None]] = []
    for file, output in wave:
        with failures.noting():
            placed.append((_resolve_file(file, services, raw), output))

    def arrived(number: int, take: Take | StudioError) -> None:
        with failures.noting():
            if isinstance(take, StudioError):
                raise take
            deliver(take, take.warnings, placed[number][1])

    follow(partial(render_on_cluster, services, cluster, [resolved for resolved, _ in placed], arrived))


def _builds_on(recipe: Recipe, outputs: Sequence[Path | None]) -> bool:
    """Whether its source is one that an earlier recipe has yet to write."""
    return any(output and Path(os.path.abspath(output)) == _source_path(recipe) for output in outputs)


def _source_path(recipe: Recipe) -> Path:
    return Path(os.path.abspath(Path(recipe.folder or "", str(recipe.options.get("source")))))


def _require_inputs_kept(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    for output in filter(None, outputs):
        require_writable(output, inputs)


def _resolve_file(file: Path, services: Services, raw: bool) -> ResolvedRecipe:
    recipe = read_recipe(file)
    try:
        return services.resolver.resolve(recipe, raw=raw)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _check(services: Services, resolved: ResolvedRecipe, output: Path | None, yes: bool) -> None:
    if output and check_suffix(output) != ".wav" and resolved.raw:
        raise InputError(f"--raw writes float32 WAV, so {output.name!r} will not do; end the name in .wav.")
    if not yes:
        services.models.require_consent(resolved.bundles)


def _make(
    services: Services, resolved: ResolvedRecipe, output: Path | None, as_json: bool, yes: bool, *, tagged: bool
) -> None:
    forecast = services.renderer.forecast(resolved)
    for warning in forecast.warnings:
        say(f"Warning: {warning}")
    if (wait_s := forecast.wait_s) > LONG_WAIT_S and not resolved.card.missing(services.paths.models):
        audio_s = resolved.options.expected_s()
        say(f"Making {audio_s:.0f} s on {resolved.plan} should take about {format_duration(wait_s)}.")
    take = follow(
        partial(
            services.renderer.submit, resolved, download=yes, forecast=forecast, rescue=output, rescue_recipe=tagged
        )
    )
    _deliver(take, take.warnings[len(forecast.warnings) :], output, as_json, sys.stdout, tagged=tagged)


def _deliver(
    take: Take, untold: list[str], output: Path | None, as_json: bool, stdout: TextIO, *, tagged: bool
) -> None:
    for warning in untold:
        say(f"Warning: {warning}")
    path = take.export(output, recipe=tagged).absolute() if output else take.path
    if as_json:
        facts = ("id", "seconds", "engine", "device", "precision", "seed", "warnings", "timings")
        print(json.dumps({"path": str(path)} | {name: getattr(take, name) for name in facts}), file=stdout, flush=True)
    else:
        plan = Plan(take.engine, take.device, take.precision)
        say(f"Made {take.seconds:.1f} s in {format_duration(take.timings['generate'])} on {plan}, seed {take.seed}.")
        print(path, file=stdout, flush=True)

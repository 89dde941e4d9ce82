"""The commands that make takes: one for each task that a model declares, and `render` for recipe files."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TextIO

import typer

from studio.audio.encoding import check_suffix
from studio.catalog.cards import transcriber_card
from studio.catalog.tasks import find_task, option_value
from studio.cli.common import AsJson, Device, Encoding, Engine, ModelId, NoRecipe, Precision, Ray, Yes, open_services
from studio.cli.export_flags import export_flags, export_options
from studio.cli.flags import options_from_flags, task_flags, text_files, with_flags
from studio.cli.lyric_captions import CAPTIONS_FLAG, caption_flags, check_captions, write_captions
from studio.cli.narration_recipes import NarrationRecipes
from studio.cli.terminal import FailureCollector, print_status, print_warnings, run_with_progress
from studio.cli.transcribe import transcribe_here
from studio.cluster.pool import connect_to_cluster
from studio.cluster.takes import ClusterRenderService
from studio.core.errors import InputError, StudioError
from studio.core.files import require_writable
from studio.core.formatting import format_duration
from studio.core.options import Role
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.core.tasks import ResultKind
from studio.jobs.models import ModelService
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.library.export_options import ExportOptions
from studio.library.recipe_files import read_recipe, read_tagged_recipe
from studio.library.take import Take, export_take
from studio.library.transcript import check_transcript_suffix
from studio.narration.recipes import NARRATE_TASK
from studio.speech.options import SpeechOptions

MIN_ANNOUNCED_WAIT_S = 30
JSON_FIELDS = ("id", "seconds", "engine", "device", "precision", "seed", "warnings", "timings")

Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="FILE", help="Also save here: .wav, .flac, .mp3, .m4a, .opus or .ogg."),
]
Raw = Annotated[
    bool, typer.Option("--raw", help="Write the model's own output as float32 WAV, with no clean-up or levelling.")
]
RecipeBatch = list[tuple[Path, Path | None]]  # recipe files that can run in parallel, each with its output


@dataclass(frozen=True)
class TakeReporter:
    """Exports a finished take if the user asked for a file, and prints its path or its JSON."""

    as_json: bool
    export: ExportOptions
    # Ray and the progress bar replace `sys.stdout`, so it is captured before they start.
    stdout: TextIO = field(default_factory=lambda: sys.stdout)

    def report(self, take: Take, output: Path | None) -> None:
        # The fade-out was checked against the expected length, which the take may fall short of.
        export = replace(self.export, fade_out_s=min(self.export.fade_out_s, take.seconds))
        path = export_take(take, output, export).absolute() if output else take.path
        if self.as_json:
            fields = {"path": str(path)} | {name: getattr(take, name) for name in JSON_FIELDS}
            line = json.dumps(fields | ({"words": [word.as_dict() for word in take.words]} if take.words else {}))
        else:
            plan = Plan(take.engine, take.device, take.precision)
            elapsed = format_duration(take.timings["generate"])
            print_status(f"Made {take.seconds:.1f} s in {elapsed} on {plan}, seed {take.seed}.")
            line = str(path)
        print(line, file=self.stdout, flush=True)


def create_task_command(task: str) -> Callable[..., None]:
    """Return the command for a task, which has a flag for each of the task's options."""
    option_flags = task_flags(task)
    record = find_task(task)
    makes_music = record and record.result is ResultKind.MUSIC
    song_flags = export_flags(without=[flag.name for flag in option_flags]) if makes_music else []

    @with_flags([*option_flags, *song_flags, *caption_flags(task)])
    def command(
        *,
        model: ModelId = None,
        output: Output = None,
        engine: Engine = "auto",
        device: Device = "auto",
        precision: Precision = "auto",
        raw: Raw = False,
        no_recipe: NoRecipe = False,
        encoding: Encoding = None,
        as_json: AsJson = False,
        yes: Yes = False,
        **flags: Any,
    ) -> None:
        export = export_options({flag.name: flags.pop(flag.name) for flag in song_flags}, output, recipe=not no_recipe)
        reporter = TakeReporter(as_json, export)
        captions = flags.pop(CAPTIONS_FLAG, None)
        with open_services(engine, device, precision) as services:
            resolved = services.resolver.resolve(Recipe(task, model, options_from_flags(flags, encoding)), raw=raw)
            inputs = [*resolved.input_files, *text_files(flags).values(), *export.input_files]
            _check_outputs([output], inputs)
            if captions:
                check_captions(captions, resolved, output, inputs)
            _check_request(services.models, resolved, output, export, download=yes)
            if captions and isinstance(resolved.options, SpeechOptions) and not resolved.options.TIMES_WORDS:
                run_with_progress(partial(services.models.download, transcriber_card()))
            take = _render_here(services.renderer, services.models, resolved, output, reporter, yes, bool(captions))
            if captions:
                write_captions(captions, take)

    return command


@with_flags(export_flags())
def render(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE.json...", readable=False)],
    output: Output = None,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    raw: Raw = False,
    no_recipe: NoRecipe = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
    yes: Yes = False,
    ray: Ray = None,
    **song_flags: Any,
) -> None:
    """Run recipes in order, keeping models loaded. With several, -o is a folder.

    A recipe may also be an exported take, or an *_input_params.json from ACE-Step's own app.
    """
    outputs = _output_paths(recipes, output, encoding)
    export = export_options(song_flags, output, recipe=not no_recipe)
    if export.title and len(recipes) > 1:
        raise InputError("--title would give every file the same title; leave it out, or render one recipe at a time.")
    _check_outputs(outputs, [*recipes, *export.input_files])
    reporter = TakeReporter(as_json, export)
    failures = FailureCollector()
    with open_services(engine, device, precision) as services:
        resolve_file = partial(_resolve_file, services.resolver, raw=raw, encoding=encoding)
        read_file = partial(read_recipe, encoding=encoding)
        narrations = NarrationRecipes(services.narration_service, export, raw, bool(ray), as_json, yes)
        for file, path in zip(recipes, outputs, strict=True):
            if (recipe := read_file(file)).task == NARRATE_TASK:
                _check_outputs(outputs, narrations.check(file, recipe, path))
        _check_recipe_files(services.models, read_file, resolve_file, recipes, outputs, export, yes or bool(ray))
        if ray:
            with connect_to_cluster(ray, yes) as cluster:
                remote = ClusterRenderService(
                    cluster, services.resolver, services.transcriber, services.takes, services.queue
                )
                for batch in _parallel_batches(read_file, recipes, outputs):
                    _render_batch(remote, resolve_file, batch, reporter, failures)
        else:
            for file, path in zip(recipes, outputs, strict=True):
                with failures.collect():
                    if (recipe := read_file(file)).task == NARRATE_TASK:
                        narrations.run(file, recipe, path)
                    elif (resolved := resolve_file(file)).makes_text:
                        transcribe_here(services.transcription, resolved, path, as_json=as_json, download=yes)
                    else:
                        _render_here(services.renderer, services.models, resolved, path, reporter, download=yes)
    failures.exit_if_any()


def _output_paths(recipes: Sequence[Path], output: Path | None, encoding: str | None) -> list[Path | None]:
    """Return each recipe's output. With several recipes, -o names a folder."""
    if not output or (len(recipes) == 1 and not output.is_dir()):
        return [output] * len(recipes)
    if len({recipe.stem.casefold() for recipe in recipes}) < len(recipes):
        raise InputError(f"Two recipes have the same name and would overwrite each other in {output}; rename one.")
    return [output / f"{recipe.stem}{_usual_suffix(recipe, encoding)}" for recipe in recipes]


def _usual_suffix(file: Path, encoding: str | None) -> str:
    task = find_task(read_recipe(file, encoding).task)
    return ".txt" if task and task.result is ResultKind.TEXT else ".wav"


def _resolve_file(resolver: RecipeResolver, file: Path, raw: bool, encoding: str | None) -> ResolvedRecipe:
    recipe = read_recipe(file, encoding)
    try:
        return resolver.resolve(recipe, raw=raw)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse an output that cannot be written, or that would replace one of the inputs."""
    for output in filter(None, outputs):
        require_writable(output, inputs)


def _check_request(
    models: ModelService, resolved: ResolvedRecipe, output: Path | None, export: ExportOptions, download: bool
) -> None:
    if output and resolved.makes_text:
        check_transcript_suffix(output)
    elif output and check_suffix(output) != ".wav" and resolved.raw:
        raise InputError(f"--raw writes float32 WAV, so {output.name!r} will not do; end the name in .wav.")
    export.require_fade_within(resolved.options.expected_s())
    if not download:
        models.require_consent(resolved.bundles)


def _check_recipe_files(
    models: ModelService,
    read_file: Callable[[Path], Recipe],
    resolve_file: Callable[[Path], ResolvedRecipe],
    files: Sequence[Path],
    outputs: Sequence[Path | None],
    export: ExportOptions,
    download: bool,
) -> None:
    """Check every recipe before the first one runs, as far as is possible for one whose source is yet to be made."""
    for index, file in enumerate(files):
        if (recipe := read_file(file)).task == NARRATE_TASK:
            continue  # `NarrationRecipes` checks it
        if source := _source_among(recipe, outputs[:index]):
            # The source may be replaced only if an earlier run wrote it, and only before this recipe reads it.
            is_export = os.path.isfile(source) and read_tagged_recipe(source) is not None
            _check_outputs(outputs[index:] if is_export else outputs, [source])
        else:
            resolved = resolve_file(file)
            _check_outputs(outputs, resolved.input_files)
            _check_request(models, resolved, outputs[index], export, download)


def _source_among(recipe: Recipe, outputs: Sequence[Path | None]) -> Path | None:
    """Return the path of the recipe's source if it is one of these outputs."""
    name = option_value(Role.SOURCE, recipe.as_dict())
    if name is None:
        return None
    source = Path(os.path.abspath(Path(recipe.folder or "", str(name))))
    return source if source in [Path(os.path.abspath(output)) for output in outputs if output] else None


def _parallel_batches(
    read_file: Callable[[Path], Recipe], files: Sequence[Path], outputs: Sequence[Path | None]
) -> list[RecipeBatch]:
    """Split recipes into batches, so that one whose source is another's output runs in a later batch."""
    batches: list[RecipeBatch] = [[]]
    for file, output in zip(files, outputs, strict=True):
        if _source_among(read_file(file), [earlier for _, earlier in batches[-1]]):
            batches.append([])
        batches[-1].append((file, output))
    return batches


def _render_here(
    renderer: RenderService,
    models: ModelService,
    resolved: ResolvedRecipe,
    output: Path | None,
    reporter: TakeReporter,
    download: bool,
    for_captions: bool = False,
) -> Take:
    forecast = renderer.forecast(resolved)
    print_warnings(forecast.warnings)
    if forecast.wait_s > MIN_ANNOUNCED_WAIT_S and not resolved.card.missing(models.store.root):
        audio_s = resolved.options.expected_s()
        print_status(f"Making {audio_s:.0f} s on {resolved.plan} should take about {format_duration(forecast.wait_s)}.")
    submit = partial(
        renderer.submit,
        resolved,
        download=download,
        forecast=forecast,
        rescue=output,
        rescue_options=reporter.export,
        time_words=for_captions or reporter.as_json,
    )
    take = run_with_progress(submit)
    print_warnings(take.warnings[len(forecast.warnings) :])
    reporter.report(take, output)
    return take


def _render_batch(
    remote: ClusterRenderService,
    resolve_file: Callable[[Path], ResolvedRecipe],
    batch: RecipeBatch,
    reporter: TakeReporter,
    failures: FailureCollector,
) -> None:
    recipes = []
    outputs = []
    for file, output in batch:
        with failures.collect():
            recipes.append(resolve_file(file))
            outputs.append(output)

    def on_result(index: int, result: Take | StudioError) -> None:
        with failures.collect():
            if isinstance(result, StudioError):
                raise result
            print_warnings(result.warnings)
            reporter.report(result, outputs[index])

    run_with_progress(partial(remote.submit, recipes, on_result))

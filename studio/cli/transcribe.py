"""The commands whose result is text, such as `transcribe`."""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.catalog.cards import default_card
from studio.cli.common import AsJson, Device, Engine, ModelId, Precision, Yes, open_services
from studio.cli.flags import options_from_flags, task_flags, with_flags
from studio.cli.terminal import print_warnings, run_with_progress
from studio.core.files import require_writable
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.transcription import TranscriptionService
from studio.library.transcript import check_transcript_suffix, format_transcript

Source = Annotated[str, typer.Argument(metavar="FILE", help="An audio or video file, or a take's id.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Save here instead: .txt, .srt, .vtt or .json.")
]


def create_text_command(task: str) -> Callable[..., None]:
    """Return the command for a task that makes text from a recording, which is its argument."""
    source_options = default_card(task).options(task).names_of(Role.SOURCE)

    @with_flags(task_flags(task, without=source_options))
    def command(
        file: Source,
        *,
        model: ModelId = None,
        output: Output = None,
        engine: Engine = "auto",
        device: Device = "auto",
        precision: Precision = "auto",
        as_json: AsJson = False,
        yes: Yes = False,
        **flags: Any,
    ) -> None:
        options = options_from_flags(flags) | dict.fromkeys(source_options, file)
        with open_services(engine, device, precision) as services:
            resolved = services.resolver.resolve(Recipe(task, model, options))
            if output:
                check_transcript_suffix(output)
                require_writable(output, resolved.input_files)
            transcribe_here(services.transcription, resolved, output, as_json=as_json, download=yes)

    return command


def transcribe_here(
    service: TranscriptionService, resolved: ResolvedRecipe, output: Path | None, *, as_json: bool, download: bool
) -> None:
    """Run a recipe whose result is text, and print its JSON, or the path of its file, or else its words."""
    transcript = run_with_progress(partial(service.submit, resolved, download=download))
    print_warnings(transcript.warnings)
    path = str(transcript.export(output).absolute()) if output else None
    if as_json:
        print(json.dumps({"path": path} | transcript.as_dict()), flush=True)
    elif path:
        print(path, flush=True)
    else:
        sys.stdout.write(format_transcript(transcript, ".txt"))

"""The `tonewright` command's entry point, which registers the commands and turns errors into exit codes."""

import io
import sys
from typing import NoReturn

import typer

from studio.catalog.tasks import all_tasks
from studio.cli import cache, diagnostics, models, narrate, narrations, render, serve, text, transcribe, voices
from studio.cli.terminal import exit_code, print_status
from studio.core.errors import InputError, StudioError, to_studio_error
from studio.core.log import log_to, logger
from studio.core.paths import Paths
from studio.core.tasks import ResultKind

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
app.callback(invoke_without_command=True)(serve.open_studio)
for task in all_tasks():
    create_command = transcribe.create_text_command if task.result is ResultKind.TEXT else render.create_task_command
    app.command(task.name, help=task.summary)(create_command(task.name))
app.command("render")(render.render)
app.command("narrate")(narrate.narrate)
app.command("text")(text.print_spoken_text)
app.command("doctor")(diagnostics.doctor)
app.command("bench")(diagnostics.bench)
app.add_typer(narrations.app, name="narrations")
app.add_typer(voices.app, name="voices")
app.add_typer(models.app, name="models")
app.add_typer(cache.app, name="cache")


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may not fit the terminal's encoding
    try:
        log_to(Paths.from_environment().log)
        sys.exit(app(prog_name="tonewright", standalone_mode=False, windows_expand_args=False))
    except typer.TyperException as error:
        failure: StudioError = _usage_error(error)
    except Exception as error:  # noqa: BLE001
        logger.opt(exception=not isinstance(error, StudioError)).error("{}", error)
        failure = to_studio_error(error)
    print_status(str(failure))
    sys.exit(exit_code(failure))


def _usage_error(error: typer.TyperException) -> InputError:
    """Reword Typer's complaint about the arguments as one sentence that says what to do."""
    message = " ".join(error.format_message().split())
    problem, _, suggestion = message.partition(". Did you mean ")
    advice = f"did you mean {suggestion}" if suggestion else "add --help to see what it takes."
    return InputError(f"{problem.rstrip('.')}; {advice}")

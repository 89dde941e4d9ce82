"""The `tonewright` command."""

import io
import sys
from typing import NoReturn

import typer

from studio.cli import cache, diagnostics, models, narrate, narrations, render, serve, text, voices
from studio.cli.terminal import say
from studio.core.errors import InputError, StudioError, to_studio_error
from studio.core.log import log_to, logger
from studio.core.paths import Paths

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
app.callback(invoke_without_command=True)(serve.open_studio)
for task, summary in {
    "music": "Make a song or an instrumental from tags and lyrics.",
    "retake": "Make a variation of a take, from its settings.",
    "repaint": "Make one span of a song anew, and leave the rest as it is.",
    "extend": "Add music before a song, after it, or both.",
    "audio2audio": "Restyle a whole recording.",
    "edit": "Give a song new lyrics or tags.",
    "speak": "Read a text aloud.",
}.items():
    app.command(task, help=summary)(render.task_command(task))
app.command("render")(render.render)
app.command("narrate")(narrate.narrate)
app.command("text")(text.show)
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
        first_sentence, _, suggestion = " ".join(error.format_message().split()).partition(". Did you mean ")
        way_out = f"did you mean {suggestion}" if suggestion else "add --help to see what it takes."
        failure: StudioError = InputError(f"{first_sentence.rstrip('.')}; {way_out}")
    except Exception as error:  # noqa: BLE001
        logger.opt(exception=not isinstance(error, StudioError)).error("{}", error)
        failure = to_studio_error(error)
    say(str(failure))
    sys.exit(2 if isinstance(failure, InputError) else 1)

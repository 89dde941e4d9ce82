"""The `text` command, which prints the words that would be spoken without loading a model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from studio.cli.common import AsJson, Encoding
from studio.cli.flags import read_text
from studio.cli.terminal import print_warnings
from studio.core.errors import InputError
from studio.jobs.speech.preview import preview_speech


def print_spoken_text(
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="Put -- before one that starts with -.")] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Read the text from a file.", readable=False)
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE|NAME", help="The text's language. It is detected unless given.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="ID", help="Use this model's passage length and tags.")] = None,
    rewrite: Annotated[bool, typer.Option(help="Spell out numbers and abbreviations, and leave out mark-up.")] = True,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Print the words that would be spoken, a passage a line."""
    if (text is None) == (file is None):
        raise InputError("Give either a text or --file FILE, and not both.")
    spoken_text = preview_speech(read_text(file, encoding) if file else text or "", language, model, rewrite)
    print_warnings(spoken_text.warnings)
    for passage in spoken_text.passages:
        print(json.dumps(asdict(passage)) if as_json else passage.spoken)

"""The flags that name a narration's files, and the writing and reporting of those files."""

from collections.abc import Mapping, Sequence
from functools import partial
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.audio.long_files import FORMATS
from studio.cli.common import NoRecipe
from studio.cli.terminal import print_status, print_warnings, run_with_progress
from studio.core.errors import InputError
from studio.core.formatting import join_words
from studio.library.narration_records import ExportedFile, NarrationResult
from studio.narration.outputs import AudioOutput, NarrationOutputs
from studio.narration.service import NarrationService

OUTPUT_HELP = f"Save as {join_words(FORMATS, 'or')}. A folder gets a file for each chapter."
FLAGS = {
    # A `Path` would lose the slash that marks a folder.
    "output": Annotated[str | None, typer.Option("-o", "--output", metavar="FILE|FOLDER/", help=OUTPUT_HELP)],
    "format": Annotated[
        str | None,
        typer.Option(
            metavar="|".join(suffix[1:] for suffix in FORMATS), help="The format of a folder's files. [default: mp3]"
        ),
    ],
    "captions": Annotated[Path | None, typer.Option(metavar="FILE", help="Also save captions, as .srt or .vtt.")],
    "word_captions": Annotated[bool, typer.Option("--word-captions", help="Make each word a caption of its own.")],
    "no_recipe": NoRecipe,
}
SWITCHES = ("word_captions", "no_recipe")
OUTPUT_FLAGS = [
    Parameter(name, Parameter.KEYWORD_ONLY, default=False if name in SWITCHES else None, annotation=annotation)
    for name, annotation in FLAGS.items()
]


def outputs_from_flags(flags: Mapping[str, Any]) -> NarrationOutputs:
    """Return the outputs that the values of `OUTPUT_FLAGS` ask for."""
    if flags["format"] and not flags["output"]:
        raise InputError("--format applies only to saved files; add -o FOLDER/.")
    return NarrationOutputs(
        audio=AudioOutput.parse(flags["output"], flags["format"]) if flags["output"] else None,
        captions=flags["captions"],
        word_captions=flags["word_captions"],
        with_recipe=not flags["no_recipe"],
    )


def save_outputs(
    service: NarrationService, result: NarrationResult, outputs: NarrationOutputs, inputs: Sequence[Path]
) -> dict[str, Any]:
    """Write the files and print their figures. Return `path` and `files`, as the commands print them in JSON."""
    files: list[ExportedFile] = []
    if outputs.audio or outputs.captions:
        files = run_with_progress(partial(service.export, result, outputs, inputs))
    for file in files:
        if file.measured:
            print_status(f"{file.path.name}: {file.measured}.")
        if file.measured and (faults := file.measured.acx_faults()):
            print_warnings([f"ACX would refuse {file.path.name}, since it asks for {join_words(faults)}."])
    library_path = service.library.audio_path(result.version_id, result.audio)
    path = outputs.audio.path.absolute() if outputs.audio else library_path
    return {"path": str(path), "files": [file.as_dict() for file in files]}

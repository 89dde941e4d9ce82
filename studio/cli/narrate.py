"""`tonewright narrate`: a book, a script or subtitles."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.cli.flags import flags_of, given_options, option_flags, with_flags
from studio.cli.narration_output import Captions, NoRecipe, Output, Outputs, make_and_report
from studio.cli.shared import AsJson, Device, Engine, ModelId, Precision, Ray, Yes, open_services
from studio.cli.terminal import say
from studio.core.files import read_text
from studio.documents.files import read_manuscript
from studio.library.narration import NarrationOptions, digest
from studio.narration.casting import NOT_FOR_NARRATION, parsed_speakers
from studio.narration.script import Script
from studio.narration.service import NarrationService

OWN = ("read_as", "proof", "retries", "loudness", "intro", "bed", "max_speedup", "seed")
Speakers = Annotated[list[str] | None, typer.Option(metavar="NAME=VOICE", help="A speaker's voice. May be repeated.")]
Listing = Annotated[Path | None, typer.Option(metavar="FILE", help="Lines of: word = how to say it.", readable=False)]
Preview = Annotated[bool, typer.Option("--preview", help="Print the words that would be spoken, and stop.")]


@with_flags(
    [
        *flags_of(NarrationOptions, OWN),
        *(flag for flag in option_flags("speak") if flag.name not in (*OWN, *NOT_FOR_NARRATION)),
    ]
)
def narrate(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    *,
    model: ModelId = None,
    speaker: Speakers = None,
    pronunciations: Listing = None,
    preview: Preview = False,
    output: Output = None,
    captions: Captions = None,
    no_recipe: NoRecipe = False,
    ray: Ray = None,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
    yes: Yes = False,
    **flags: Any,
) -> None:
    """Narrate plain text, Markdown, EPUB, a script, SRT or VTT.

    Passages are kept as they finish, so the same command resumes a job, and after an edit says only what changed.
    Each change makes a new version; `tonewright narrations` lists them.
    """
    speech = given_options(flags)
    own = {name: speech.pop(name) for name in OWN if name in speech}
    own |= {
        "speakers": parsed_speakers(speaker or ()),
        "pronunciations": read_text(pronunciations) if pronunciations else "",
    }
    direction = NarrationOptions.checked({"model": model, "speech": speech, **own})
    outputs = Outputs(output, captions, not no_recipe)
    outputs.check([path for path in (file, pronunciations, *flags.values()) if isinstance(path, Path)])
    with open_services(engine, device, precision) as services:
        producer = NarrationService(services, Path())
        narration = producer.request(read_manuscript(file), direction, digest(os.path.realpath(file)))
        if preview:
            return _show(producer.preview(narration), as_json)
        production = producer.plan(narration)
        outputs.check(production.input_files())
        return make_and_report(producer, production, outputs, as_json, yes, ray)


def _show(script: Script, as_json: bool) -> None:
    for warning in script.warnings:
        say(f"Warning: {warning}")
    for line in script.lines:
        if as_json:
            words = {
                "spoken": line.passage.spoken,
                "written": line.passage.written.strip(),
                "language": line.passage.language,
            }
            place = {"speaker": line.speaker, "chapter": line.chapter, "pause_before_s": round(line.gap_s, 3)}
            print(json.dumps(words | place | {"cue": line.timing and asdict(line.timing)}))
        else:
            print("".join(f"[{mark}] " for mark in line.marks()) + line.passage.spoken)

"""The `narrate` command, and the running and reporting of a narration's job, which `narrations` shares."""

import json
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.audio.long_files import FORMATS, format_of
from studio.cli.common import AsJson, Device, Engine, ModelId, NoRecipe, Precision, Ray, Yes, open_services
from studio.cli.flags import option_flags, options_from_flags, read_text, task_flags, text_files, with_flags
from studio.cli.terminal import print_status, print_warnings, run_with_progress
from studio.cluster.pool import connect_to_cluster
from studio.core.errors import InputError, StudioError
from studio.core.files import require_writable, write_atomically
from studio.core.formatting import format_duration, format_timestamp, join_words, shorten
from studio.core.tasks import SPEAK
from studio.documents.captions import check_caption_suffix
from studio.documents.loading import read_manuscript
from studio.library.narration_records import NarrationOptions, NarrationResult, digest
from studio.library.narrations import encode_captions, split_version_id
from studio.narration.casting import excluded_option_names, parse_speakers
from studio.narration.job import NarrationJob
from studio.narration.script import NarrationScript
from studio.narration.service import NarrationService
from studio.speech.proofing import ProofResult

RESULT_JSON_FIELDS = {"seconds", "engine", "device", "precision", "warnings", "timings", "lufs", "chapters"}
FLAGGED_JSON_FIELDS = {"written", "speaker", "start_s", "end_s", "faults", "heard"}
# The fields of `NarrationOptions` that become flags as they are. The command builds the others from its own flags.
NARRATION_FLAGS = ("read_as", "proof", "retries", "loudness", "intro", "bed", "max_speedup", "seed")

Speakers = Annotated[list[str] | None, typer.Option(metavar="NAME=VOICE", help="A speaker's voice. May be repeated.")]
Pronunciations = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Read pronunciations from a file with lines of: word = how to say it.", readable=False
    ),
]
Preview = Annotated[bool, typer.Option("--preview", help="Print the words that would be spoken, and stop.")]
NarrationOutput = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help=f"Save as {join_words(FORMATS, 'or')}.")
]
Captions = Annotated[Path | None, typer.Option(metavar="FILE", help="Also save captions, as .srt or .vtt.")]


@dataclass(frozen=True)
class NarrationOutputs:
    """The audio and caption files that the user asked for, which it checks beforehand and then writes."""

    audio: Path | None = None
    captions: Path | None = None
    with_recipe: bool = True

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse an output that cannot be written, or that would replace an input or the other output."""
        for path, check_suffix in ((self.audio, format_of), (self.captions, check_caption_suffix)):
            if path:
                check_suffix(path)
                require_writable(path, inputs)
        if self.audio and self.captions and os.path.realpath(self.audio) == os.path.realpath(self.captions):
            raise InputError(f"{self.audio} and {self.captions} are the same file; give one of them another name.")

    def save(self, narration_service: NarrationService, result: NarrationResult) -> Path:
        """Write the files, and return the audio's path: the one that was asked for, or else the library's."""
        path = narration_service.library.audio_path(result.version_id, result.audio)
        try:
            if self.audio:
                run_with_progress(partial(narration_service.export, result, self.audio, recipe=self.with_recipe))
            if self.captions:
                write_atomically(self.captions, encode_captions(result, check_caption_suffix(self.captions)))
        except StudioError as error:
            raise error.with_note(f"the narration is safe at {path}") if path.exists() else error from None
        return self.audio.absolute() if self.audio else path


@with_flags(
    [
        *option_flags(NarrationOptions, NARRATION_FLAGS),
        *task_flags(SPEAK.name, without={*NARRATION_FLAGS, *excluded_option_names()}),
    ]
)
def narrate(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    *,
    model: ModelId = None,
    speaker: Speakers = None,
    pronunciations: Pronunciations = None,
    preview: Preview = False,
    output: NarrationOutput = None,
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
    speech = options_from_flags(flags)
    narration_values = {name: speech.pop(name) for name in NARRATION_FLAGS if name in speech}
    narration_values |= {
        "speakers": parse_speakers(speaker or ()),
        "pronunciations": read_text(pronunciations) if pronunciations else "",
    }
    options = NarrationOptions.parse({"model": model, "speech": speech, **narration_values})
    outputs = NarrationOutputs(output, captions, not no_recipe)
    outputs.check([path for path in (file, pronunciations, *text_files(flags).values()) if path])
    with open_services(engine, device, precision) as services:
        narration_service = services.narration_service
        narration = narration_service.next_version(read_manuscript(file), options, digest(os.path.realpath(file)))
        if preview:
            return _print_preview(narration_service.preview(narration), as_json)
        narration_job = narration_service.plan(narration, folder=Path())
        outputs.check(narration_job.input_files())
        return run_narration(narration_service, narration_job, outputs, as_json, yes, ray)


def run_narration(
    narration_service: NarrationService,
    narration_job: NarrationJob,
    outputs: NarrationOutputs,
    as_json: bool,
    download: bool,
    ray: str | None = None,
) -> None:
    """Run a narration's job here or on a Ray cluster, save its files and print the result."""
    print_warnings(narration_job.warnings)
    with connect_to_cluster(ray, download) if ray else nullcontext() as cluster:  # meanwhile stdout goes to stderr
        runner = cluster.runner if cluster else None
        result = run_with_progress(partial(narration_service.start, narration_job, download=download, runner=runner))
    print_warnings(result.warnings[len(narration_job.warnings) :])
    path = outputs.save(narration_service, result)
    _report(result, narration_job.narration.direction.seed, path, as_json)
    require_every_passage(result)


def require_every_passage(result: NarrationResult) -> None:
    """Raise an error that says how to fix the first passage that could not be spoken, if there is one."""
    missing = [(number, passage) for number, passage in enumerate(result.passages, 1) if passage.is_missing]
    if not missing:
        return
    number, first = missing[0]
    narration_id, version = split_version_id(result.version_id)
    raise StudioError(
        f"The narration lacks {len(missing)} of its {len(result.passages)} passages, the first of them "
        f"{shorten(first.written, 60)!r}; reword it in the text, or with: "
        f"tonewright narrations fix {narration_id[:8]} {number} WORDS --version {version}."
    )


def _report(result: NarrationResult, seed: int, path: Path, as_json: bool) -> None:
    narration_id, version = split_version_id(result.version_id)
    flagged = [passage for passage in result.passages if passage.faults]
    for passage in flagged:
        proof = ProofResult(passage.faults, heard=passage.heard)
        print_status(f"Listen at {format_timestamp(passage.start_s)} to {passage.written!r}: {proof}")
    if as_json:
        identity = {"path": str(path), "id": narration_id, "version": version, "seed": seed}
        counts = {
            "passages": len(result.passages),
            "rendered": result.rendered,
            "missing": sum(passage.is_missing for passage in result.passages),
            "flagged": [passage.model_dump(include=FLAGGED_JSON_FIELDS) for passage in flagged],
        }
        print(json.dumps(identity | result.model_dump(include=RESULT_JSON_FIELDS) | counts), flush=True)
    else:
        print_status(
            f"Made {format_timestamp(result.seconds)} in {format_duration(result.timings['generate'])} "
            f"at {result.lufs:.1f} LUFS: "
            f"{result.rendered} of {len(result.passages)} passages rendered, {len(flagged)} flagged. "
            f"It is version {version} of narration {narration_id[:8]}."
        )
        print(path, flush=True)


def _print_preview(script: NarrationScript, as_json: bool) -> None:
    print_warnings(script.warnings)
    for line in script.lines:
        if as_json:
            words = {
                "spoken": line.passage.spoken,
                "written": line.passage.written.strip(),
                "language": line.passage.language,
                "ambiguous": line.passage.ambiguous,
            }
            place = {"speaker": line.speaker, "chapter": line.chapter, "pause_before_s": round(line.gap_s, 3)}
            print(json.dumps(words | place | {"cue": line.timing and asdict(line.timing)}))
        else:
            print("".join(f"[{label}] " for label in line.preview_labels()) + line.passage.spoken)

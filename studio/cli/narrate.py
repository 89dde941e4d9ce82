"""The `narrate` command, and the running and reporting of a narration's job, which `narrations` shares."""

import json
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.cli.common import AsJson, Device, Encoding, Engine, ModelId, Precision, Ray, Yes, open_services
from studio.cli.flags import option_flags, options_from_flags, read_text, task_flags, text_files, with_flags
from studio.cli.narration_outputs import OUTPUT_FLAGS, outputs_from_flags, save_outputs
from studio.cli.terminal import print_status, print_warnings, run_with_progress
from studio.cluster.pool import connect_to_cluster
from studio.core.errors import InputError, StudioError
from studio.core.formatting import format_duration, format_timestamp, join_words, shorten
from studio.core.tasks import SPEAK
from studio.documents.chapters import list_chapters, parse_chapter_numbers
from studio.documents.manuscript import DIALOGUE, Manuscript
from studio.library.narration_records import NarrationOptions, NarrationResult
from studio.narration.casting import excluded_option_names, parse_speakers
from studio.narration.job import NarrationJob
from studio.narration.outputs import NarrationOutputs
from studio.narration.recipes import NarrationSource
from studio.narration.script import NarrationScript
from studio.narration.service import NarrationService
from studio.speech.proofing import ProofResult

RESULT_JSON_FIELDS = {"seconds", "engine", "device", "precision", "warnings", "timings", "lufs", "chapters", "left_out"}
FLAGGED_JSON_FIELDS = {"written", "speaker", "start_s", "end_s", "faults", "heard"}
# The fields of `NarrationOptions` that become flags as they are. The command builds the others from its own flags.
TAG_FLAGS = ("author", "narrator", "cover")
NARRATION_FLAGS = (
    "chapters",
    *TAG_FLAGS,
    "read_as",
    "proof",
    "retries",
    "loudness",
    "intro",
    "bed",
    "max_speedup",
    "seed",
)
MAX_LEFT_OUT_NAMED = 12

Speakers = Annotated[list[str] | None, typer.Option(metavar="NAME=VOICE", help="A speaker's voice. May be repeated.")]
Title = Annotated[str | None, typer.Option(metavar="TEXT", help="The book's title, in place of its own.")]
DialogueVoice = Annotated[str | None, typer.Option(metavar="VOICE", help="A second voice, for quoted dialogue.")]
ChapterTitles = Annotated[
    list[str] | None, typer.Option(metavar="NUMBER=TITLE", help="A chapter's new title. May be repeated.")
]
Pronunciations = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Read pronunciations from a file with lines of: word = how to say it.", readable=False
    ),
]
ListChapters = Annotated[
    bool, typer.Option("--list-chapters", help="Print the chapters and whatever is left out, and stop.")
]
Preview = Annotated[bool, typer.Option("--preview", help="Print the words that would be spoken, and stop.")]


@with_flags(
    [
        *option_flags(NarrationOptions, NARRATION_FLAGS),
        *task_flags(SPEAK.name, without={*NARRATION_FLAGS, *excluded_option_names()}),
        *OUTPUT_FLAGS,
    ]
)
def narrate(
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    *,
    model: ModelId = None,
    speaker: Speakers = None,
    dialogue_voice: DialogueVoice = None,
    title: Title = None,
    chapter_title: ChapterTitles = None,
    pronunciations: Pronunciations = None,
    encoding: Encoding = None,
    list_chapters: ListChapters = False,
    preview: Preview = False,
    ray: Ray = None,
    engine: Engine = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
    yes: Yes = False,
    **flags: Any,
) -> None:
    """Narrate a book, a script or subtitles: text, Markdown, EPUB, PDF, DOCX, HTML, SRT, VTT or ASS.

    Passages are kept as they finish, so the same command resumes a job, and after an edit says only what changed.
    Each change makes a new version; `tonewright narrations` lists them.
    """
    outputs = outputs_from_flags({flag.name: flags.pop(flag.name) for flag in OUTPUT_FLAGS})
    speech = options_from_flags(flags)
    narration_values = {name: speech.pop(name) for name in NARRATION_FLAGS if name in speech}
    dialogue = [f"{DIALOGUE}={dialogue_voice}"] if dialogue_voice else []
    narration_values |= {
        "speakers": parse_speakers([*(speaker or ()), *dialogue]),
        "title": title or "",
        "chapter_titles": _parse_chapter_titles(chapter_title or ()),
        "pronunciations": read_text(pronunciations) if pronunciations else "",
    }
    options = NarrationOptions.parse({"model": model, "speech": speech, **narration_values})
    inputs = [path for path in (file, pronunciations, *text_files(flags).values()) if path]
    outputs.check(inputs)
    source = NarrationSource.read(file, encoding)
    if list_chapters:
        return _print_chapters(source.manuscript, options, as_json)
    with open_services(engine, device, precision) as services:
        service = services.narration_service
        if preview:
            narration = service.next_version(source.manuscript, options, source.key)
            return _print_preview(service.preview(narration), as_json)
        narration_job = service.plan_source(source, options, folder=Path())
        return run_narration(service, narration_job, outputs, as_json=as_json, download=yes, ray=ray, inputs=inputs)


def run_narration(
    service: NarrationService,
    narration_job: NarrationJob,
    outputs: NarrationOutputs,
    *,
    as_json: bool,
    download: bool,
    ray: str | None = None,
    inputs: Sequence[Path] = (),
) -> None:
    """Run a narration's job here or on a Ray cluster, save its files and print the result.

    `inputs` are the files that the command has read besides the job's own, which no output may replace.
    """
    outputs.check_for(narration_job, inputs)
    print_warnings(narration_job.warnings)
    _print_left_out(narration_job.script)
    with connect_to_cluster(ray, download) if ray else nullcontext() as cluster:  # meanwhile stdout goes to stderr
        runner = cluster.runner if cluster else None
        result = run_with_progress(partial(service.start, narration_job, download=download, runner=runner))
    print_warnings(result.warnings[len(narration_job.warnings) :])
    saved = save_outputs(service, result, outputs, [*inputs, *narration_job.input_files()])
    _report(result, narration_job.narration.direction.seed, saved, as_json)
    require_every_passage(result)


def require_every_passage(result: NarrationResult) -> None:
    """Raise an error that says how to fix the first passage that could not be spoken, if there is one."""
    missing = [(number, passage) for number, passage in enumerate(result.passages, 1) if passage.is_missing]
    if not missing:
        return
    number, first = missing[0]
    raise StudioError(
        f"The narration lacks {len(missing)} of its {len(result.passages)} passages, the first of them "
        f"{shorten(first.written, 60)!r}; reword it in the text, or with: "
        f"tonewright narrations fix {result.narration_id[:8]} {number} WORDS --version {result.version}."
    )


def _parse_chapter_titles(entries: Iterable[str]) -> dict[str, str]:
    titles = {}
    for entry in entries:
        number, _, title = (part.strip() for part in entry.partition("="))
        if not (number.isdecimal() and title):
            raise InputError(f"Cannot tell a chapter and a title from {shorten(entry, 60)!r}; write it like 3=Dawn.")
        titles[number] = title
    return titles


def _print_chapters(manuscript: Manuscript, options: NarrationOptions, as_json: bool) -> None:
    print_warnings(manuscript.cautions)
    chapters = list_chapters(manuscript)
    included = parse_chapter_numbers(options.chapters, chapters)
    if not as_json:
        print_status(f"{'Number':>6}  {'Words':>7}  {'Length':>8}  {'Included':8}  Title")
    for chapter in chapters:
        title = options.chapter_titles.get(chapter.number) or chapter.title
        is_included = chapter.number in included
        if as_json:
            size = {"words": chapter.words, "seconds": round(chapter.seconds, 1)}
            state = {"included": is_included, "matter": chapter.is_matter}
            print(json.dumps({"number": chapter.number, "title": title} | size | state))
        else:
            length = format_timestamp(chapter.seconds)
            print(f"{chapter.number:6}  {chapter.words:7,}  {length:>8}  {'yes' if is_included else 'no':8}  {title}")


def _print_left_out(script: NarrationScript) -> None:
    if not script.left_out:
        return
    titles = [repr(shorten(title, 60)) for title in script.left_out[:MAX_LEFT_OUT_NAMED]]
    if unnamed := len(script.left_out) - len(titles):
        titles.append(f"{unnamed} more")
    print_status(f"Left out: {join_words(titles)}. See --list-chapters, and put them back with --chapters.")


def _report(result: NarrationResult, seed: int, saved: dict[str, Any], as_json: bool) -> None:
    flagged = [passage for passage in result.passages if passage.faults]
    for passage in flagged:
        proof = ProofResult(passage.faults, heard=passage.heard)
        print_status(f"Listen at {format_timestamp(passage.start_s)} to {passage.written!r}: {proof}")
    if as_json:
        identity = saved | {"id": result.narration_id, "version": result.version, "seed": seed}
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
            f"It is version {result.version} of narration {result.narration_id[:8]}."
        )
        print(saved["path"], flush=True)


def _print_preview(script: NarrationScript, as_json: bool) -> None:
    print_warnings(script.warnings)
    _print_left_out(script)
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

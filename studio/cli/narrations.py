"""The `narrations` commands, which list, fix, resume, export and remove the narrations in the library."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from studio.audio.pictures import read_picture
from studio.cli.common import AsJson, Yes, open_services, pass_json_flag_down
from studio.cli.flags import option_flags, with_flags
from studio.cli.narrate import TAG_FLAGS, Title, require_every_passage, run_narration
from studio.cli.narration_outputs import OUTPUT_FLAGS, outputs_from_flags, save_outputs
from studio.cli.terminal import print_status
from studio.core.errors import InputError
from studio.core.formatting import format_size, format_timestamp, join_words, shorten
from studio.library.narration_folder import split_version_id
from studio.library.narration_records import NarrationOptions, NarrationResult
from studio.library.narration_versions import VersionSummary, describe_versions
from studio.library.narrations import NarrationLibrary
from studio.narration.book_tags import chosen_tags
from studio.narration.fixes import ListedFix, list_fixes
from studio.narration.job import NarrationJob
from studio.narration.outputs import NarrationOutputs
from studio.narration.service import NarrationService

app = typer.Typer(help="List, fix, resume, export and remove narrations.")
NarrationId = Annotated[str, typer.Argument(metavar="ID", help="A narration's id, or its first characters.")]
VersionNumber = Annotated[
    int | None, typer.Option("--version", metavar="N", help="Use this version instead of the latest.")
]


@app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_narrations(as_json)
    pass_json_flag_down(context, as_json)


@app.command("list")
def list_narrations(as_json: AsJson = False) -> None:
    """List every version of every narration, newest first."""
    with open_services() as services:
        voice_names = services.voices.current_names()
        versions = [
            (narration_id, summary)
            for narration_id, version_ids in services.narrations.versions_by_narration().items()
            for summary in describe_versions(services.narrations, version_ids)
        ]
    for narration_id, summary in versions:
        format_line = _format_version_json if as_json else _format_version
        print(format_line(narration_id, summary, summary.settings(voice_names)))
    if not versions:
        print_status("There are no narrations yet; make one with: tonewright narrate FILE")


@app.command()
def passages(narration: NarrationId, version: VersionNumber = None, as_json: AsJson = False) -> None:
    """List a narration's passages, with the numbers that `fix` takes."""
    with open_services() as services:
        result = _find_result(services.narrations, narration, version)
    for number, passage in enumerate(result.passages, 1):
        if as_json:
            print(json.dumps({"number": number} | passage.model_dump(exclude={"block", "offset", "is_new", "clip"})))
        else:
            marks = "".join(f"[{mark}] " for mark in (passage.speaker, *passage.faults) if mark)
            print(f"{number}  {format_timestamp(passage.start_s)}  {marks}{' '.join(passage.written.split())}")


@app.command()
def fixes(narration: NarrationId, as_json: AsJson = False) -> None:
    """List a narration's fixes, with the ids that `undo` takes."""
    with open_services() as services:
        versions = _find_versions(services.narrations, narration, None)
        listed_fixes = list_fixes(services.narrations.latest(versions) or services.narrations.require(versions[0]))
    for listed in listed_fixes:
        print(json.dumps(asdict(listed)) if as_json else f"{listed.id}  {_format_fix(listed)}")
    if not listed_fixes:
        print_status("That narration has no fixes.")


@app.command()
@with_flags(OUTPUT_FLAGS)
def fix(
    narration: NarrationId,
    number: Annotated[int, typer.Argument(metavar="PASSAGE", help="The passage's number, from `passages`.")],
    words: Annotated[
        str, typer.Argument(metavar="WORDS", help="The same words give another reading. Empty words leave it out.")
    ],
    version: VersionNumber = None,
    as_json: AsJson = False,
    yes: Yes = False,
    **flags: Any,
) -> None:
    """Change one passage's words, and make the next version."""

    def plan(narration_service: NarrationService) -> NarrationJob:
        result = _find_result(narration_service.library, narration, version)
        if not 1 <= number <= len(result.passages):
            raise InputError(f"There is no passage {number}; choose one from 1 to {len(result.passages)}.")
        return narration_service.plan_fix(result.version_id, result.audio, number - 1, words)

    _plan_and_run(plan, outputs_from_flags(flags), as_json, yes)


@app.command()
@with_flags(OUTPUT_FLAGS)
def undo(
    narration: NarrationId,
    fix_ids: Annotated[list[str], typer.Argument(metavar="FIX...", help="The fixes' ids, from `fixes`.")],
    version: VersionNumber = None,
    as_json: AsJson = False,
    yes: Yes = False,
    **flags: Any,
) -> None:
    """Take fixes back, and make the next version."""

    def plan(narration_service: NarrationService) -> NarrationJob:
        return narration_service.plan_undo(_find_versions(narration_service.library, narration, version)[0], fix_ids)

    _plan_and_run(plan, outputs_from_flags(flags), as_json, yes)


@app.command()
@with_flags(OUTPUT_FLAGS)
def resume(
    narration: NarrationId,
    version: VersionNumber = None,
    as_json: AsJson = False,
    yes: Yes = False,
    **flags: Any,
) -> None:
    """Finish a version that was interrupted, or whose sound was lost. It needs none of the original files."""

    def plan(narration_service: NarrationService) -> NarrationJob:
        return narration_service.plan_resume(_find_versions(narration_service.library, narration, version)[0])

    _plan_and_run(plan, outputs_from_flags(flags), as_json, yes)


@app.command()
@with_flags([*OUTPUT_FLAGS, *option_flags(NarrationOptions, TAG_FLAGS)])
def export(
    narration: NarrationId, version: VersionNumber = None, title: Title = None, as_json: AsJson = False, **flags: Any
) -> None:
    """Save a finished version's sound or captions."""
    outputs = outputs_from_flags(flags)
    if not (outputs.audio or outputs.captions):
        raise InputError("There is nothing to save; name a file with -o or --captions.")
    given = NarrationOptions.parse({name: flags[name] for name in TAG_FLAGS if flags[name]} | {"title": title or ""})
    covers = [Path(given.cover)] if given.cover else []
    outputs = replace(outputs, tags=chosen_tags(given), cover=next(map(read_picture, covers), None))
    with open_services() as services:
        result = _find_result(services.narrations, narration, version)
        inputs = [services.narrations.audio_path(result.version_id, result.audio), *covers]
        outputs.check(inputs)
        saved = save_outputs(services.narration_service, result, outputs, inputs)
    print(json.dumps(saved) if as_json else saved["path"])
    require_every_passage(result)


@app.command()
def remove(
    narration: NarrationId,
    version: Annotated[int | None, typer.Option(metavar="N", help="Remove only this version.")] = None,
    earlier: Annotated[
        bool, typer.Option("--earlier", help="Remove only the versions before the latest finished one.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a narration with all its versions, or only some of them."""
    if earlier and version is not None:
        raise InputError("Both --version and --earlier were given; use one of them.")
    with open_services() as services:
        versions = _find_versions(services.narrations, narration, version)
        if earlier:
            versions = services.narrations.superseded_versions(versions)
        services.narrations.remove(*versions)
    numbers = sorted(map(_version_number, versions))
    if as_json:
        print(json.dumps({"removed": numbers}))
    elif numbers:
        print_status(f"Removed version{'s' if len(numbers) > 1 else ''} {join_words(numbers)}.")
    else:
        print_status("It has no earlier version.")


def _plan_and_run(
    plan: Callable[[NarrationService], NarrationJob], outputs: NarrationOutputs, as_json: bool, yes: bool
) -> None:
    with open_services() as services:
        narration_service = services.narration_service
        run_narration(narration_service, plan(narration_service), outputs, as_json=as_json, download=yes)


def _find_versions(library: NarrationLibrary, id_prefix: str, number: int | None) -> list[str]:
    """Return the ids of a narration's versions, newest first, or only of the version with that number."""
    matches = [
        version_ids
        for narration_id, version_ids in library.versions_by_narration().items()
        if id_prefix and narration_id.startswith(id_prefix.lower())
    ]
    if len(matches) != 1:
        problem = "Several narrations' ids begin" if matches else "No narration's id begins"
        raise InputError(f"{problem} with {shorten(id_prefix, 40)!r}; see them with: tonewright narrations list.")
    (version_ids,) = matches
    chosen = [version_id for version_id in version_ids if number in (None, _version_number(version_id))]
    if not chosen:
        numbers = join_words(sorted(map(_version_number, version_ids)), "or")
        raise InputError(f"That narration has no version {number}; choose {numbers}.")
    return chosen


def _find_result(library: NarrationLibrary, id_prefix: str, number: int | None) -> NarrationResult:
    """Return the result of the numbered version, or of the latest one that was finished."""
    versions = _find_versions(library, id_prefix, number)
    for version_id in versions:
        if result := library.result(version_id):
            return result
    narration_id, version = split_version_id(versions[0])
    raise InputError(
        "That narration is unfinished or damaged; make it with: "
        f"tonewright narrations resume {narration_id[:8]} --version {version}."
    )


def _version_number(version_id: str) -> int:
    return split_version_id(version_id)[1]


def _format_version(narration_id: str, summary: VersionSummary, settings: str) -> str:
    length = format_timestamp(summary.seconds) if summary.state == "finished" and summary.seconds else summary.state
    size = format_size(summary.size)
    columns = [narration_id[:8], f"version {summary.number}", length, size, shorten(summary.title, 60), settings]
    return "  ".join(filter(None, columns))


def _format_version_json(narration_id: str, summary: VersionSummary, settings: str) -> str:
    fields = {
        "id": narration_id,
        "version": summary.number,
        "title": summary.title,
        "state": summary.state,
        "seconds": summary.seconds,
        "bytes": summary.size,
        "path": summary.sound and str(summary.sound),
        "settings": settings,
        "fixes": summary.fixes,
    }
    return json.dumps(fields)


def _format_fix(fix: ListedFix) -> str:
    if fix.after is None:
        change = "read again"
    elif fix.after:
        change = f"-> {fix.after!r}"
    else:
        change = "left out"
    return f"{fix.before!r} {change}{'' if fix.applies else ' (not in the text now)'}"

"""`tonewright narrations`: the narrations in the library, with their versions and fixes."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

import typer

from studio.cli.common import AsJson, NoRecipe, Yes, open_services
from studio.cli.narrate import Captions, Output, Outputs, make_and_report, require_every_passage
from studio.cli.terminal import say
from studio.core.errors import InputError
from studio.core.formatting import format_size, format_timestamp, join_words, shorten
from studio.library.narration_records import NarrationResult
from studio.library.narration_versions import describe_versions
from studio.library.narrations import NarrationLibrary, split_version_id
from studio.narration.fixes import ListedFix, list_fixes
from studio.narration.job import NarrationJob
from studio.narration.service import NarrationService

app = typer.Typer(help="List, fix, resume, export and remove narrations.")
NarrationId = Annotated[str, typer.Argument(metavar="ID", help="A narration's id, or its first characters.")]
VersionNumber = Annotated[int | None, typer.Option("--version", metavar="N", help="The latest unless given.")]


@app.callback(invoke_without_command=True)
def listing_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        listing(as_json)
    elif as_json:  # it was given before the command
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@app.command("list")
def listing(as_json: AsJson = False) -> None:
    """List every version of every narration, newest first."""
    with open_services() as services:
        names, narrations = services.voices.current_names(), services.narrations.versions_by_narration()
        versions = [
            (name, one) for name, ids in narrations.items() for one in describe_versions(services.narrations, ids)
        ]
    for narration_id, one in versions:
        if as_json:
            facts = {"title": one.title, "state": one.state, "seconds": one.seconds, "bytes": one.size}
            more = {"path": one.sound and str(one.sound), "settings": one.settings(names), "fixes": one.fixes}
            print(json.dumps({"id": narration_id, "version": one.number} | facts | more))
        else:
            length = format_timestamp(one.seconds) if one.state == "finished" and one.seconds else one.state
            columns = [narration_id[:8], f"version {one.number}", length, format_size(one.size), shorten(one.title, 60)]
            print("  ".join(filter(None, [*columns, one.settings(names)])))
    if not versions:
        say("There are no narrations yet; make one with: tonewright narrate FILE")


@app.command()
def passages(narration: NarrationId, version: VersionNumber = None, as_json: AsJson = False) -> None:
    """List a narration's passages, with the numbers that `fix` takes."""
    with open_services() as services:
        result = _result(services.narrations, narration, version)
    for number, one in enumerate(result.passages, 1):
        if as_json:
            print(json.dumps({"number": number} | one.model_dump(exclude={"block", "offset", "is_new"})))
        else:
            marks = "".join(f"[{mark}] " for mark in (one.speaker, *one.faults) if mark)
            print(f"{number}  {format_timestamp(one.start_s)}  {marks}{' '.join(one.written.split())}")


@app.command()
def fixes(narration: NarrationId, as_json: AsJson = False) -> None:
    """List a narration's fixes, with the ids that `undo` takes."""
    with open_services() as services:
        versions = _versions(services.narrations, narration, None)
        found = list_fixes(services.narrations.latest(versions) or services.narrations.require(versions[0]))
    for one in found:
        print(json.dumps(asdict(one)) if as_json else f"{one.id}  {_described(one)}")
    if not found:
        say("That narration has no fixes.")


@app.command()
def fix(
    narration: NarrationId,
    number: Annotated[int, typer.Argument(metavar="PASSAGE", help="Its number, from `passages`.")],
    words: Annotated[str, typer.Argument(metavar="WORDS", help="The same words give another reading; none, silence.")],
    version: VersionNumber = None,
    output: Output = None,
    captions: Captions = None,
    no_recipe: NoRecipe = False,
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Change one passage's words, and make the next version."""

    def plan(narration_service: NarrationService) -> NarrationJob:
        result = _result(narration_service.library, narration, version)
        if not 1 <= number <= len(result.passages):
            raise InputError(f"There is no passage {number}; choose one from 1 to {len(result.passages)}.")
        return narration_service.plan_fix(result.version_id, result.audio, number - 1, words)

    _make(plan, Outputs(output, captions, not no_recipe), as_json, yes)


@app.command()
def undo(
    narration: NarrationId,
    fix_ids: Annotated[list[str], typer.Argument(metavar="FIX...", help="Their ids, from `fixes`.")],
    version: VersionNumber = None,
    output: Output = None,
    captions: Captions = None,
    no_recipe: NoRecipe = False,
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Take fixes back, and make the next version."""

    def plan(narration_service: NarrationService) -> NarrationJob:
        return narration_service.plan_undo(_versions(narration_service.library, narration, version)[0], fix_ids)

    _make(plan, Outputs(output, captions, not no_recipe), as_json, yes)


@app.command()
def resume(
    narration: NarrationId,
    version: VersionNumber = None,
    output: Output = None,
    captions: Captions = None,
    no_recipe: NoRecipe = False,
    as_json: AsJson = False,
    yes: Yes = False,
) -> None:
    """Finish a version that was interrupted, or whose sound was lost. It needs none of the original files."""

    def plan(narration_service: NarrationService) -> NarrationJob:
        return narration_service.plan_resume(_versions(narration_service.library, narration, version)[0])

    _make(plan, Outputs(output, captions, not no_recipe), as_json, yes)


@app.command()
def export(
    narration: NarrationId,
    version: VersionNumber = None,
    output: Output = None,
    captions: Captions = None,
    no_recipe: NoRecipe = False,
    as_json: AsJson = False,
) -> None:
    """Save a finished version's sound or captions."""
    if not (output or captions):
        raise InputError("There is nothing to save; name a file with -o or --captions.")
    outputs = Outputs(output, captions, not no_recipe)
    with open_services() as services:
        result = _result(services.narrations, narration, version)
        outputs.check([services.narrations.audio_path(result.version_id, result.audio)])
        path = outputs.save(NarrationService(services, None), result)
    print(json.dumps({"path": str(path)}) if as_json else path)
    require_every_passage(result)


@app.command()
def remove(
    narration: NarrationId,
    version: Annotated[int | None, typer.Option(metavar="N", help="Only this version.")] = None,
    earlier: Annotated[bool, typer.Option("--earlier", help="Only those before the latest finished one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a narration with all its versions, or only some of them."""
    if earlier and version is not None:
        raise InputError("Both --version and --earlier were given; use one of them.")
    with open_services() as services:
        versions = _versions(services.narrations, narration, version)
        services.narrations.remove(*(versions := services.narrations.superseded(versions) if earlier else versions))
    numbers = sorted(split_version_id(one)[1] for one in versions)
    if as_json:
        print(json.dumps({"removed": numbers}))
    else:
        say(
            f"Removed version{'s' * (len(numbers) > 1)} {join_words(numbers)}."
            if numbers
            else "It has no earlier version."
        )


def _make(plan: Callable[[NarrationService], NarrationJob], outputs: Outputs, as_json: bool, yes: bool) -> None:
    with open_services() as services:
        narration_job = plan(narration_service := NarrationService(services, None))
        outputs.check(narration_job.input_files())
        make_and_report(narration_service, narration_job, outputs, as_json, yes)


def _versions(library: NarrationLibrary, typed: str, number: int | None) -> list[str]:
    """Return the ids of a narration's versions, newest first, or of the one with that number."""
    found = [ids for name, ids in library.versions_by_narration().items() if typed and name.startswith(typed.lower())]
    if len(found) != 1:
        fault = "Several narrations' ids begin" if found else "No narration's id begins"
        raise InputError(f"{fault} with {shorten(typed, 40)!r}; see them with: tonewright narrations list.")
    if not (versions := [one for one in found[0] if number in (None, split_version_id(one)[1])]):
        numbers = join_words(sorted(split_version_id(one)[1] for one in found[0]), "or")
        raise InputError(f"That narration has no version {number}; choose {numbers}.")
    return versions


def _result(library: NarrationLibrary, typed: str, number: int | None) -> NarrationResult:
    versions = _versions(library, typed, number)
    if not (result := next(filter(None, map(library.result, versions)), None)):
        narration_id, version = split_version_id(versions[0])
        raise InputError(
            "That narration is unfinished or damaged; make it with: "
            f"tonewright narrations resume {narration_id[:8]} --version {version}."
        )
    return result


def _described(fix: ListedFix) -> str:
    change = "read again" if fix.after is None else f"-> {fix.after!r}" if fix.after else "left out"
    return f"{fix.before!r} {change}{'' if fix.applies else ' (not in the text now)'}"

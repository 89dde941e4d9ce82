"""`tonewright voices`: add, list, edit and remove."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from studio.app.services import Services
from studio.audio.excerpts import MAX_EXCERPT_S
from studio.cli.common import AsJson, open_services
from studio.cli.terminal import follow, say
from studio.core.errors import InputError
from studio.core.files import read_text
from studio.jobs.speech.voice_builder import VoiceDraft
from studio.library.voice import Voice

app = typer.Typer(help="Add, list, edit and remove the voices that models clone.")
Name = Annotated[str, typer.Argument(metavar="NAME")]
Transcript = Annotated[str | None, typer.Option(metavar="TEXT", help="What is said. Whisper fills it in unless given.")]
TranscriptFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Read it from a file.", readable=False)]
Start = Annotated[float | None, typer.Option(metavar="SECONDS", help="Where the excerpt starts, if you choose it.")]
End = Annotated[float | None, typer.Option(metavar="SECONDS", help="Where it ends, up to 10 s later.")]
Owner = Annotated[str | None, typer.Option(metavar="TEXT", help="Whose voice it is.")]
Consent = Annotated[bool | None, typer.Option(help="Record that the speaker agreed to be cloned.")]
FACTS = ("id", "name", "seconds", "transcript", "owner", "consent")


@app.callback(invoke_without_command=True)
def listing_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        listing(as_json)
    elif as_json:  # it was given before the command
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@app.command()
def add(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    transcript: Transcript = None,
    transcript_file: TranscriptFile = None,
    start: Start = None,
    end: End = None,
    owner: Owner = None,
    consent: Consent = None,
    as_json: AsJson = False,
) -> None:
    """Make a voice from any recording of one person speaking."""
    said = _given(transcript, transcript_file) or ""
    with open_services() as services:
        services.voices.check_name(name)
        with _unless_it_fails(services, draft := services.voice_builder.draft(file, file.name, said, start, end)):
            said, remarks = follow(partial(services.voice_builder.transcribe, draft))
            voice = services.voices.save(draft.voice, name, said, owner or "", bool(consent))
    _tell(voice, remarks, as_json)


@app.command()
def edit(
    name: Name,
    transcript: Transcript = None,
    transcript_file: TranscriptFile = None,
    start: Start = None,
    end: End = None,
    owner: Owner = None,
    consent: Consent = None,
    as_json: AsJson = False,
) -> None:
    """Correct a voice's transcript, move its excerpt, or record its owner and consent."""
    said = _given(transcript, transcript_file)
    if all(change is None for change in (said, start, end, owner, consent)):
        raise InputError("There is nothing to change; give --transcript, --start, --end, --owner or --consent.")
    with open_services() as services:
        voice, remarks = services.voices.require(name), list[str]()
        details = voice.owner if owner is None else owner, bool(voice.consent) if consent is None else consent
        if start is None and end is None:
            voice = services.voices.save(voice, voice.name, voice.transcript if said is None else said, *details)
        else:
            if start is None and end is not None and 0 < end - voice.start_s <= MAX_EXCERPT_S:
                start = voice.start_s
            with _unless_it_fails(services, draft := services.voice_builder.move(voice, start, end)):
                said, remarks = (said, remarks) if said else follow(partial(services.voice_builder.transcribe, draft))
                voice = services.voices.save(draft.voice, voice.name, said, *details)
    _tell(voice, remarks, as_json)


@app.command("list")
def listing(as_json: AsJson = False) -> None:
    """Each voice, with its transcript."""
    with open_services() as services:
        voices = services.voices.saved()
        for recording in services.voices.orphaned_recordings():
            say(f"Warning: A voice's record is damaged; add the voice again from {recording}, then delete that folder.")
    for voice in voices:
        print(_as_json(voice) if as_json else _described(voice))
    if not voices:
        say("There are no voices yet; add one with: tonewright voices add NAME FILE")


@app.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Delete a voice, with its recording. Takes that were made with it are kept."""
    with open_services() as services:
        say(services.resolver.defaults.remove_voice(voice := services.voices.require(name)))
    if as_json:
        print(_as_json(voice))


def _given(transcript: str | None, file: Path | None) -> str | None:
    if transcript and Path(transcript).suffix and os.path.isfile(transcript):
        raise InputError(f"--transcript takes the words themselves; give {transcript} with --transcript-file.")
    if file is None:
        return transcript
    if transcript is not None:
        raise InputError("Both --transcript and --transcript-file were given; use one of them.")
    if not (text := read_text(file)).strip():
        raise InputError(f"{file} is empty; put the words in it, or leave the flag out.")
    return text


@contextmanager
def _unless_it_fails(services: Services, draft: VoiceDraft) -> Iterator[None]:
    try:
        yield
    except BaseException:
        services.voices.remove(draft.voice)
        raise


def _tell(voice: Voice, remarks: Sequence[str], as_json: bool) -> None:
    for warning in [*remarks, *voice.current_warnings()]:
        say(f"Warning: {warning}")
    say(f"Saved {voice.name}, using {voice.start_s:.1f} to {voice.end_s:.1f} s of {voice.source}.")
    print(_as_json(voice, remarks) if as_json else _described(voice))


def _as_json(voice: Voice, remarks: Sequence[str] = ()) -> str:
    span = {"path": str(voice.path), "start": voice.start_s, "end": voice.end_s}
    return json.dumps(
        {name: getattr(voice, name) for name in FACTS} | span | {"warnings": [*remarks, *voice.current_warnings()]}
    )


def _described(voice: Voice) -> str:
    facts = [f"{voice.seconds:.1f} s", voice.owner, voice.consent and f"consent recorded {voice.consent[:10]}"]
    return f"{voice.name} ({', '.join(filter(None, facts))}): {voice.transcript or 'no transcript'}"

"""The `voices` commands, which add, list, edit and remove the voices in the library."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from studio.audio.excerpts import MAX_EXCERPT_S
from studio.cli.common import AsJson, Encoding, open_services, pass_json_flag_down
from studio.cli.flags import read_words
from studio.cli.terminal import print_status, print_warnings, run_with_progress
from studio.core.errors import InputError
from studio.core.formatting import format_size
from studio.jobs.speech.voice_builder import VoiceDraft
from studio.jobs.speech.voice_catalog import VoiceEntry
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.text.languages import language_code, language_name

app = typer.Typer(help="Add, list, edit and remove the voices that models clone.")
VoiceName = Annotated[str, typer.Argument(metavar="NAME")]
Transcript = Annotated[
    str | None, typer.Option(metavar="TEXT", help="The words in the excerpt. Whisper transcribes them unless given.")
]
TranscriptFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Read the transcript from a file.", readable=False)
]
ExcerptStart = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Where the excerpt starts, if you choose it.")
]
ExcerptEnd = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Where the excerpt ends, up to 10 s after its start.")
]
Owner = Annotated[str | None, typer.Option(metavar="TEXT", help="Whose voice it is.")]
Consent = Annotated[bool | None, typer.Option(help="Record that the speaker agreed to be cloned.")]
BuiltIn = Annotated[bool, typer.Option("--built-in", help="List the models' own voices.")]
Language = Annotated[str | None, typer.Option(metavar="TEXT", help="List only the built-in voices of this language.")]
JSON_FIELDS = ("id", "name", "seconds", "transcript", "owner", "consent")


@app.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_voices(as_json=as_json)
    pass_json_flag_down(context, as_json)


@app.command()
def add(
    name: VoiceName,
    file: Annotated[Path, typer.Argument(metavar="FILE", readable=False)],
    transcript: Transcript = None,
    transcript_file: TranscriptFile = None,
    encoding: Encoding = None,
    start: ExcerptStart = None,
    end: ExcerptEnd = None,
    owner: Owner = None,
    consent: Consent = None,
    as_json: AsJson = False,
) -> None:
    """Make a voice from any recording of one person speaking."""
    transcript = _read_transcript(transcript, transcript_file, encoding) or ""
    with open_services() as services:
        services.voices.check_name(name)
        draft = services.voice_builder.draft(file, file.name, transcript, start, end)
        with _discard_on_failure(services.voices, draft):
            transcript, warnings = run_with_progress(partial(services.voice_builder.transcribe, draft))
            voice = services.voices.save(draft.voice, name, transcript, owner or "", bool(consent))
    _report_saved(voice, warnings, as_json)


@app.command()
def edit(
    name: VoiceName,
    transcript: Transcript = None,
    transcript_file: TranscriptFile = None,
    encoding: Encoding = None,
    start: ExcerptStart = None,
    end: ExcerptEnd = None,
    owner: Owner = None,
    consent: Consent = None,
    as_json: AsJson = False,
) -> None:
    """Correct a voice's transcript, move its excerpt, or record its owner and consent."""
    transcript = _read_transcript(transcript, transcript_file, encoding)
    if all(change is None for change in (transcript, start, end, owner, consent)):
        raise InputError("There is nothing to change; give --transcript, --start, --end, --owner or --consent.")
    warnings: list[str] = []
    with open_services() as services:
        voice = services.voices.require(name)
        owner = voice.owner if owner is None else owner
        consent = bool(voice.consent) if consent is None else consent
        if start is None and end is None:
            transcript = voice.transcript if transcript is None else transcript
            voice = services.voices.save(voice, voice.name, transcript, owner, consent)
        else:
            if start is None and end is not None and 0 < end - voice.start_s <= MAX_EXCERPT_S:
                start = voice.start_s
            draft = services.voice_builder.move(voice, start, end)
            with _discard_on_failure(services.voices, draft):
                if not transcript:
                    transcript, warnings = run_with_progress(partial(services.voice_builder.transcribe, draft))
                voice = services.voices.save(draft.voice, voice.name, transcript, owner, consent)
    _report_saved(voice, warnings, as_json)


@app.command("list")
def list_voices(built_in: BuiltIn = False, language: Language = None, as_json: AsJson = False) -> None:
    """List each saved voice with its transcript, or the voices that models have built in."""
    if built_in or language:
        _list_built_in(language, as_json)
        return
    with open_services() as services:
        voices = services.voices.list_saved()
        for recording in services.voices.orphaned_recordings():
            print_warnings(
                [f"A voice's record is damaged; add the voice again from {recording}, then delete that folder."]
            )
    for voice in voices:
        print(_format_json(voice) if as_json else _format_voice(voice))
    if not voices:
        print_status(
            "There are no saved voices yet; choose one from tonewright voices list --built-in, "
            "or add one with: tonewright voices add NAME FILE"
        )


@app.command()
def remove(name: VoiceName, as_json: AsJson = False) -> None:
    """Delete a saved voice with its recording, or a built-in voice's files. Takes that were made with it are kept."""
    with open_services() as services:
        if (entry := services.voice_catalog.find(name)) and entry.built_in:
            freed = services.voice_catalog.remove_files(name)
            print_status(f"Removed {entry.name}, freeing {format_size(freed)}.")
            if as_json:
                print(json.dumps({"freed": freed}))
            return
        voice = services.voices.require(name)
        print_status(services.resolver.defaults.remove_voice(voice))
    if as_json:
        print(_format_json(voice))


def _list_built_in(language: str | None, as_json: bool) -> None:
    try:
        code = language_code(language)
    except ValueError as error:
        raise InputError(str(error)) from None
    with open_services() as services:
        voices = services.voice_catalog.built_in(code)
    for voice in voices:
        print(json.dumps(asdict(voice)) if as_json else _format_built_in(voice))
    if code and not voices:
        print_status(f"No built-in voice speaks {language_name(code)}; clone one with a model that does.")


def _format_built_in(voice: VoiceEntry) -> str:
    speakers = f"{voice.speaker_count} speakers" if voice.speaker_count > 1 else voice.gender
    state = "ready" if voice.downloaded else f"{format_size(voice.download_bytes)} to download"
    return (
        f"{voice.name:<36} {voice.model:<7} {voice.language_label:<27} {speakers:<13} {state}; licence: {voice.licence}"
    )


def _read_transcript(transcript: str | None, file: Path | None, encoding: str | None) -> str | None:
    if transcript and Path(transcript).suffix and os.path.isfile(transcript):
        raise InputError(f"--transcript takes the words themselves; give {transcript} with --transcript-file.")
    if file is None:
        return transcript
    if transcript is not None:
        raise InputError("Both --transcript and --transcript-file were given; use one of them.")
    return read_words(file, encoding)


@contextmanager
def _discard_on_failure(voices: VoiceLibrary, draft: VoiceDraft) -> Iterator[None]:
    try:
        yield
    except BaseException:
        voices.remove(draft.voice)
        raise


def _report_saved(voice: Voice, warnings: Sequence[str], as_json: bool) -> None:
    print_warnings([*warnings, *voice.current_warnings()])
    print_status(f"Saved {voice.name}, using {voice.start_s:.1f} to {voice.end_s:.1f} s of {voice.source}.")
    print(_format_json(voice, warnings) if as_json else _format_voice(voice))


def _format_json(voice: Voice, warnings: Sequence[str] = ()) -> str:
    fields = {name: getattr(voice, name) for name in JSON_FIELDS}
    excerpt = {"path": str(voice.path), "start": voice.start_s, "end": voice.end_s}
    return json.dumps(fields | excerpt | {"warnings": [*warnings, *voice.current_warnings()]})


def _format_voice(voice: Voice) -> str:
    details = [f"{voice.seconds:.1f} s", voice.owner, voice.consent and f"consent recorded {voice.consent[:10]}"]
    return f"{voice.name} ({', '.join(filter(None, details))}): {voice.transcript or 'no transcript'}"

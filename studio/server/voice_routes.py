"""The routes that list, add and remove voices, in the shapes that OpenAI's client and Open WebUI use."""

import asyncio
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from studio.core.errors import FieldError, InputError
from studio.jobs.speech.defaults import SpeechDefaults
from studio.jobs.speech.voice_builder import VoiceBuilder
from studio.jobs.speech.voice_catalog import VoiceCatalog, VoiceEntry
from studio.library.voice import Voice
from studio.library.voices import MAX_TRANSCRIPT_CHARS, VoiceLibrary
from studio.server.openapi import form_body
from studio.server.protocol import NotFoundError, wait_for_job
from studio.server.uploads import UploadField, receive_form
from studio.text.languages import language_code

NO_CONSENT = ("", "false", "no", "0")


class NewVoice(BaseModel):
    """The form of `POST /v1/audio/voices`."""

    name: str
    audio_sample: UploadField = Field(description="A recording of one person speaking.")
    consent: str = Field("", description="Any value but 'false' records that the speaker agreed to be cloned.")
    transcript: str = Field("", max_length=MAX_TRANSCRIPT_CHARS, description="It is transcribed unless given.")
    owner: str = Field("", max_length=MAX_TRANSCRIPT_CHARS, description="Whose voice it is.")


class ListedVoice(BaseModel):
    """A voice that a request for speech can name by its `id`."""

    id: str
    name: str
    model: str | None = Field(default=None, description="Only a built-in voice has a model, and the fields below.")
    language: str = ""
    region: str = ""
    gender: str = ""
    licence: str = ""
    downloaded: bool = True


class VoiceList(BaseModel):
    """The default voice, then the saved voices, then the built-in ones."""

    voices: list[ListedVoice]


class AddedVoice(BaseModel):
    """A voice that was saved in the library."""

    id: str
    name: str
    object: Literal["audio.voice"] = "audio.voice"
    type: Literal["audio_sample"] = "audio_sample"
    created_at: int
    seconds: float
    transcript: str
    warnings: list[str]


class RemovedVoice(BaseModel):
    """A voice that was deleted, with its recording."""

    id: str
    object: Literal["audio.voice.deleted"] = "audio.voice.deleted"
    deleted: bool = True


def voice_routes(
    voices: VoiceLibrary, catalog: VoiceCatalog, builder: VoiceBuilder, defaults: SpeechDefaults, uploads: Path
) -> APIRouter:
    router = APIRouter(prefix="/v1/audio/voices")

    @router.get("")
    def list_voices(language: str | None = None) -> VoiceList:
        """List the voices. `language` leaves out the built-in ones of other languages."""
        try:
            built_in = catalog.built_in(language_code(language))
        except ValueError as error:
            raise FieldError.at("language", str(error)) from None
        listed = map(_describe_voice, [*catalog.saved(), *built_in])
        return VoiceList(voices=[ListedVoice(id="default", name="default"), *listed])

    @router.post("", openapi_extra=form_body(NewVoice))
    async def add_voice(request: Request) -> AddedVoice:
        """Save a voice from a recording, for the models that clone."""
        async with receive_form(request, NewVoice, uploads) as form:
            with FieldError.naming("name"):
                await asyncio.to_thread(voices.check_name, form.name)
            sample = form.audio_sample
            with FieldError.naming("audio_sample"):
                draft = await asyncio.to_thread(builder.draft, sample.path, sample.name, form.transcript)
        try:
            transcript, warnings = await wait_for_job(builder.transcribe(draft), request)
            consent = form.consent.lower() not in NO_CONSENT
            voice = await asyncio.to_thread(voices.save, draft.voice, form.name, transcript, form.owner, consent)
        except BaseException:
            voices.remove(draft.voice)
            raise
        return AddedVoice(
            id=voice.name,
            name=voice.name,
            created_at=int(datetime.fromisoformat(voice.created).timestamp()),
            seconds=voice.seconds,
            transcript=voice.transcript,
            warnings=[*warnings, *voice.current_warnings()],
        )

    @router.delete("/{name:path}")  # a name may hold a slash
    def remove_voice(name: str) -> RemovedVoice:
        """Delete a saved voice, with its recording. Takes that were made with it are kept."""
        try:
            voice = defaults.chooser.require(name)
        except InputError as error:
            raise NotFoundError(str(error)) from None
        if not isinstance(voice, Voice):
            raise InputError(f"{voice.voice.name} is a built-in voice; only a saved one can be removed here.")
        defaults.remove_voice(voice)
        return RemovedVoice(id=voice.name)

    return router


def _describe_voice(voice: VoiceEntry) -> ListedVoice:
    return ListedVoice.model_validate(asdict(voice) | {"id": voice.name})

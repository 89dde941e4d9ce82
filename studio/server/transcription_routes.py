"""OpenAI's route for transcription, `POST /v1/audio/transcriptions`."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, Field

from studio.catalog.cards import Card, cards_for, default_card
from studio.core.errors import FieldError
from studio.core.events import Segment
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.core.tasks import TRANSCRIBE
from studio.jobs.queue import Job
from studio.library.transcript import Transcript, format_transcript, join_segments
from studio.server.api_jobs import ApiJobs
from studio.server.openapi import JSON_TYPE, file_answers, form_body
from studio.server.protocol import (
    EVENT_STREAM,
    JOB_POLL_S,
    NotFoundError,
    error_event,
    result_headers,
    server_sent_event,
    wait_for_job,
)
from studio.server.uploads import UploadField, receive_form
from studio.text.languages import language_name

OPENAI_TRANSCRIBERS = ("whisper-1", "gpt-transcribe", "gpt-4o-transcribe", "gpt-4o-mini-transcribe")
OPENAI_MODEL_PREFIXES = ("whisper-1", "gpt-")
TEXT_TYPES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
ONLY_SPEAKER = "A"
PROMPT_TAIL_CHARS = 2000  # clients send all of the transcript so far, since OpenAI too reads only its end


class TranscriptionRequest(BaseModel):
    """The form of `POST /v1/audio/transcriptions`. Unknown fields are ignored, since clients send their own."""

    file: UploadField = Field(description="Any audio or video file.")
    model: str = OPENAI_TRANSCRIBERS[0]
    language: str | None = None
    languages: list[str] = Field([], description="A single one counts as `language`.")
    prompt: str | None = None
    keywords: list[str] = Field([], description="They are added to the prompt.")
    temperature: float | None = None
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = ["segment"]
    stream: bool = False


def transcription_routes(jobs: ApiJobs, uploads: Path) -> APIRouter:
    router = APIRouter(prefix="/v1/audio")
    answers = file_answers([JSON_TYPE, *TEXT_TYPES.values(), EVENT_STREAM])

    @router.post("/transcriptions", responses=answers, openapi_extra=form_body(TranscriptionRequest))
    async def create_transcription(http_request: Request) -> Response:
        """Write down what a recording says. Neither the file nor its transcript is kept."""
        jobs.require_capacity()
        segments: list[Segment] = []
        async with receive_form(http_request, TranscriptionRequest, uploads) as request:
            try:
                recipe = _to_recipe(request)
                job = await asyncio.to_thread(jobs.transcribe_unsaved, recipe, request.file, segments.append)
            except FieldError as error:
                error.field = error.field and error.field.removeprefix("options.")
                raise
        if request.stream:
            response: Response = StreamingResponse(_stream_text(job, segments), media_type=EVENT_STREAM)
        else:
            response = _answer(request, await wait_for_job(job, http_request))
        if request.response_format == "diarized_json":
            job.warn("The model cannot tell speakers apart, so every segment has the same one.")
        response.raw_headers += result_headers(job.model, job.warnings)
        return response

    return router


def _to_recipe(request: TranscriptionRequest) -> Recipe:
    language = request.language or (request.languages[0] if len(request.languages) == 1 else None)
    prompt = " ".join(filter(None, [request.prompt, ", ".join(request.keywords)]))[-PROMPT_TAIL_CHARS:] or None
    given = {"language": language, "prompt": prompt, "temperature": request.temperature}
    options = {name: value for name, value in given.items() if value is not None}
    return Recipe(TRANSCRIBE.name, _find_card(request.model).id, options, folder=None)


def _find_card(model: str) -> Card:
    """Return the model of that name. OpenAI's names stand for the default."""
    cards = {card.id: card for card in cards_for(TRANSCRIBE.name)}
    if model in cards:
        return cards[model]
    if model.startswith(OPENAI_MODEL_PREFIXES):
        return default_card(TRANSCRIBE.name)
    message = f"There is no transcription model {shorten(model, 40)!r}; choose {join_words(cards, 'or')}."
    raise NotFoundError.at("model", message)


def _answer(request: TranscriptionRequest, transcript: Transcript) -> Response:
    form = request.response_format
    if form in TEXT_TYPES:
        text = f"{transcript.text}\n" if form == "text" else format_transcript(transcript, f".{form}")
        return Response(text, media_type=TEXT_TYPES[form])
    content: dict[str, Any] = {"text": transcript.text, "usage": {"type": "duration", "seconds": transcript.seconds}}
    if form != "json":
        content |= {"task": TRANSCRIBE.name, "duration": transcript.seconds}
    if form == "diarized_json":
        content["segments"] = [_diarized_segment(*numbered) for numbered in enumerate(transcript.segments)]
    if form == "verbose_json":
        content["language"] = language_name(transcript.language).lower()
        content["segments"] = [_verbose_segment(*numbered) for numbered in enumerate(transcript.segments)]
        if "word" in request.timestamp_granularities:
            content["words"] = [word.as_dict() for word in transcript.words]
    return JSONResponse(content)


def _verbose_segment(number: int, segment: Segment) -> dict[str, Any]:
    return {
        "id": number,
        "seek": round(100 * segment.start_s),  # in Whisper's frames
        "start": segment.start_s,
        "end": segment.end_s,
        "text": segment.text,
        "tokens": segment.tokens,
        "temperature": segment.temperature,
        "avg_logprob": segment.avg_logprob,
        "compression_ratio": segment.compression_ratio,
        "no_speech_prob": segment.no_speech_prob,
    }


def _diarized_segment(number: int, segment: Segment) -> dict[str, Any]:
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{number}",
        "start": segment.start_s,
        "end": segment.end_s,
        "text": segment.text,
        "speaker": ONLY_SPEAKER,
    }


async def _stream_text(job: Job[Transcript], segments: list[Segment]) -> AsyncIterator[bytes]:
    """Yield the text as the job adds to `segments`. The job is stopped if the client leaves."""
    sent_segments = sent_chars = 0
    try:
        while job.active or sent_segments < len(segments):
            if sent_segments < len(segments):
                sent_segments = len(segments)
                text = join_segments(segments[:sent_segments])
                yield server_sent_event("transcript.text.delta", delta=text[sent_chars:])
                sent_chars = len(text)
            await asyncio.sleep(JOB_POLL_S)
    finally:
        job.stop()
    yield error_event(job.error) if job.error else server_sent_event("transcript.text.done", text=job.result().text)

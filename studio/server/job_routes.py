"""The jobs API, `/v1/jobs`, through which a client posts any recipe, polls it, cancels it and fetches its result."""

import asyncio
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from studio.audio.encoding import SUFFIXES
from studio.core.files import suffix_of_format
from studio.core.recipe import Recipe
from studio.core.tasks import TRANSCRIBE
from studio.jobs.queue import JobState
from studio.library.export_options import ExportOptions
from studio.library.narration_records import NarrationResult
from studio.library.take import Take, encode_export
from studio.library.takes import TakeLibrary
from studio.library.transcript import TRANSCRIPT_SUFFIXES, Transcript, format_transcript
from studio.library.transcripts import TranscriptLibrary
from studio.narration.recipes import NARRATE_TASK
from studio.narration.service import NarrationService
from studio.server.api_jobs import ApiJob, ApiJobs
from studio.server.narration_jobs import describe_as_take, describe_narration, send_captions, send_narration
from studio.server.openapi import JSON_TYPE, RECIPE, file_answers, request_body
from studio.server.protocol import (
    ErrorDetails,
    NotFoundError,
    NotReadyError,
    error_object,
    parse_json,
    read_body,
    status_and_code,
)
from studio.server.uploads import FORM_TYPE, UploadField, is_form, receive_form

MEDIA_TYPES = {
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".opus": "audio/ogg",
    ".json": "application/json",
    ".vtt": "text/vtt",
}
TAKE_FIELDS = ("id", "title", "seconds", "engine", "device", "precision", "seed", "warnings", "timings", "recipe")


class JobWithFile(BaseModel):
    """The form of a job that transcribes an upload."""

    file: UploadField = Field(description="Any audio or video file, which becomes the recipe's source.")
    recipe: str = Field(f'{{"task": "{TRANSCRIBE.name}"}}', description="The recipe, as JSON.")


class JobProgress(BaseModel):
    """How far a running job has come in its present phase."""

    phase: str
    fraction: float | None
    remaining_s: float | None
    message: str


class JobStatus(BaseModel):
    """A job's state, and its result or its error once it has ended."""

    id: str
    state: JobState
    progress: JobProgress | None
    warnings: list[str]
    take: dict[str, Any] | None
    narration: dict[str, Any] | None
    transcript: dict[str, Any] | None
    error: ErrorDetails | None


class JobList(BaseModel):
    """The jobs that were posted to the API, oldest first."""

    object: Literal["list"] = "list"
    data: list[JobStatus]


def job_routes(
    jobs: ApiJobs, takes: TakeLibrary, transcripts: TranscriptLibrary, narration: NarrationService, uploads: Path
) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs")
    body = request_body({JSON_TYPE: RECIPE, FORM_TYPE: JobWithFile.model_json_schema()})

    @router.post("", status_code=202, openapi_extra=body)
    async def create_job(request: Request, response: Response) -> JobStatus:
        """Queue a recipe. The job outlives its client, and its result goes to the library."""
        if is_form(request):
            jobs.require_capacity()
            async with receive_form(request, JobWithFile, uploads) as form:
                job = await asyncio.to_thread(jobs.submit_upload, _parse_recipe(form.recipe), form.file)
        else:
            job = await asyncio.to_thread(jobs.submit, _parse_recipe(await read_body(request)))
        response.headers["Location"] = f"/v1/jobs/{job.id}"
        return _describe_job(job, narration)

    @router.get("")
    def list_jobs() -> JobList:
        return JobList(data=[_describe_job(job, narration) for job in jobs.all()])

    @router.get("/{job_id}")
    def get_job(job_id: str) -> JobStatus:
        return _describe_job(jobs.require(job_id), narration)

    @router.delete("/{job_id}")
    def cancel_job(job_id: str) -> JobStatus:
        job = jobs.require(job_id)
        job.stop()
        return _describe_job(job, narration)

    @router.get("/{job_id}/audio", response_class=Response, responses=file_answers(["audio/*"]))
    def get_audio(job_id: str, format: str = "wav", recipe: bool = True) -> Response:
        job = jobs.require(job_id)
        if job.kind == NARRATE_TASK or isinstance(job.value, NarrationResult):
            return send_narration(_require_narration(job), narration, format, recipe)
        suffix = suffix_of_format(format, SUFFIXES)
        if isinstance(job.value, Transcript):
            raise NotFoundError(f"The job made text, not audio; fetch /v1/jobs/{job.id}/transcript.")
        if not job.value:
            raise NotReadyError(
                f"The job has no audio, since its state is '{job.state}'; fetch it when that is 'done'."
            )
        take = takes.get(job.value.id) or job.value  # it may have been renamed since
        media_type = MEDIA_TYPES.get(suffix, f"audio/{format}")
        return Response(encode_export(take, suffix, ExportOptions(recipe)), media_type=media_type)

    @router.get("/{job_id}/transcript", response_class=Response, responses=file_answers([JSON_TYPE, "text/*"]))
    def get_transcript(job_id: str, format: str = "json") -> Response:
        job = jobs.require(job_id)
        suffix = suffix_of_format(format, TRANSCRIPT_SUFFIXES)
        if isinstance(job.value, Take | NarrationResult):
            raise NotFoundError(f"The job made audio, not text; fetch /v1/jobs/{job.id}/audio.")
        if not job.value:
            raise NotReadyError(f"The job has no text, since its state is '{job.state}'; fetch it when that is 'done'.")
        transcript = transcripts.get(job.value.id) or job.value  # it may have been corrected since
        return Response(format_transcript(transcript, suffix), media_type=MEDIA_TYPES.get(suffix, "text/plain"))

    @router.get("/{job_id}/captions", response_class=Response, responses=file_answers(["text/*"]))
    def get_captions(job_id: str, format: str = "srt", by_word: bool = False) -> Response:
        return send_captions(_require_narration(jobs.require(job_id)), narration, format, by_word)

    return router


def _require_narration(job: ApiJob) -> NarrationResult:
    if job.kind != NARRATE_TASK:
        raise NotFoundError(f"The job is no narration; see what it made at /v1/jobs/{job.id}.")
    if not isinstance(job.value, NarrationResult):
        raise NotReadyError(f"The narration's state is '{job.state}'; fetch it when that is 'done'.")
    return job.value


def _parse_recipe(content: str | bytes) -> Recipe:
    return Recipe.from_mapping(parse_json(content), folder=None)


def _describe_job(job: ApiJob, narration: NarrationService) -> JobStatus:
    state = job.state  # read before the take, so that a client who sees "done" also gets the take
    return JobStatus(
        id=job.id,
        state=state,
        progress=_describe_progress(job) if state == "running" else None,
        warnings=job.warnings,
        take=_describe_take(job.value) if isinstance(job.value, Take | NarrationResult) else None,
        narration=describe_narration(job.value, narration) if isinstance(job.value, NarrationResult) else None,
        transcript=job.value.as_dict() if isinstance(job.value, Transcript) else None,
        error=ErrorDetails(**error_object(*status_and_code(job.error), str(job.error))) if job.error else None,
    )


def _describe_take(take: Take | NarrationResult) -> dict[str, Any]:
    if isinstance(take, NarrationResult):
        return describe_as_take(take)
    return {name: getattr(take, name) for name in TAKE_FIELDS} | {"words": [word.as_dict() for word in take.words]}


def _describe_progress(job: ApiJob) -> JobProgress:
    progress = job.progress
    return JobProgress(
        phase=progress.phase, fraction=progress.fraction, remaining_s=job.remaining_s(), message=progress.label
    )

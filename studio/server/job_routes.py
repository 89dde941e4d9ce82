"""The jobs API, `/v1/jobs`, through which a client posts any recipe, polls it, cancels it and fetches its result."""

import asyncio
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from studio.audio.encoding import SUFFIXES
from studio.core.errors import BusyError, InputError
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.jobs.queue import Job
from studio.jobs.render import RenderService
from studio.jobs.resolve import RecipeResolver
from studio.jobs.transcription import TranscriptionService
from studio.library.export_options import ExportOptions
from studio.library.narration_records import NarrationResult
from studio.library.take import Take, encode_export
from studio.library.takes import TakeLibrary
from studio.library.transcript import TRANSCRIPT_SUFFIXES, Transcript, format_transcript
from studio.library.transcripts import TranscriptLibrary
from studio.narration.recipes import NARRATE_TASK
from studio.narration.service import NarrationService
from studio.server.narration_jobs import describe_as_take, describe_narration, send_captions, send_narration
from studio.server.openapi import JSON_TYPE, RECIPE, file_answers, request_body
from studio.server.protocol import NotFoundError, NotReadyError, error_object, parse_json, read_body, status_and_code

MAX_ACTIVE_JOBS = 16
MAX_ENDED_JOBS = 500
MEDIA_TYPES = {
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".opus": "audio/ogg",
    ".json": "application/json",
    ".vtt": "text/vtt",
}
TAKE_FIELDS = ("id", "title", "seconds", "engine", "device", "precision", "seed", "warnings", "timings", "recipe")
ApiJob = Job[Take] | Job[Transcript] | Job[NarrationResult]


class ApiJobs:
    """Submits the API's recipes up to a limit, and remembers their jobs so that clients can poll them."""

    def __init__(
        self,
        resolver: RecipeResolver,
        renderer: RenderService,
        transcription: TranscriptionService,
        narration: NarrationService,
    ) -> None:
        self._resolver = resolver
        self._renderer = renderer
        self._transcription = transcription
        self._narration = narration
        self._lock = threading.Lock()
        self._jobs: dict[str, ApiJob] = {}

    def submit(self, recipe: Recipe) -> ApiJob:
        self._require_capacity()  # also checked first, since resolving a recipe may decode a long file
        start = self._plan(recipe)
        with self._lock:
            self._require_capacity()
            job = start()
            self._jobs[job.id] = job
            ended = [other for other in self._jobs.values() if not other.active]
            for old in ended[:-MAX_ENDED_JOBS]:
                del self._jobs[old.id]
        return job

    def all(self) -> list[ApiJob]:
        return list(self._jobs.copy().values())

    def require(self, job_id: str) -> ApiJob:
        if not (job := self._jobs.get(job_id)):
            raise NotFoundError(f"There is no job {shorten(job_id, 40)!r}; if it ended long ago, see the library.")
        return job

    def _plan(self, recipe: Recipe) -> Callable[[], ApiJob]:
        """Check a recipe, and return the function that queues it."""
        if recipe.task == NARRATE_TASK:
            return partial(self._narration.start, self._narration.plan_recipe(recipe))
        resolved = self._resolver.resolve(recipe)
        if resolved.makes_text:
            return partial(self._transcription.submit, resolved)
        return partial(self._renderer.submit, resolved, time_words=True)

    def _require_capacity(self) -> None:
        if sum(job.active for job in self.all()) >= MAX_ACTIVE_JOBS:
            raise BusyError(
                f"The studio is busy with a full queue of {MAX_ACTIVE_JOBS} jobs; try again when one has ended."
            )


def job_routes(
    resolver: RecipeResolver,
    renderer: RenderService,
    transcription: TranscriptionService,
    takes: TakeLibrary,
    transcripts: TranscriptLibrary,
    *,
    narration: NarrationService,
) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs")
    jobs = ApiJobs(resolver, renderer, transcription, narration)

    @router.post("", status_code=202, openapi_extra=request_body({JSON_TYPE: RECIPE}))
    async def create_job(request: Request) -> Response:
        recipe = Recipe.from_mapping(parse_json(await read_body(request)), folder=None)
        job = await asyncio.to_thread(jobs.submit, recipe)
        return JSONResponse(_describe_job(job, narration), 202, {"Location": f"/v1/jobs/{job.id}"})

    @router.get("")
    def list_jobs() -> dict[str, Any]:
        return {"object": "list", "data": [_describe_job(job, narration) for job in jobs.all()]}

    @router.get("/{job_id}")
    def get_job(job_id: str) -> dict[str, Any]:
        return _describe_job(jobs.require(job_id), narration)

    @router.delete("/{job_id}")
    def cancel_job(job_id: str) -> dict[str, Any]:
        job = jobs.require(job_id)
        job.stop()
        return _describe_job(job, narration)

    @router.get("/{job_id}/audio", response_class=Response, responses=file_answers(["audio/*"]))
    def get_audio(job_id: str, format: str = "wav", recipe: bool = True) -> Response:
        job = jobs.require(job_id)
        if job.kind == NARRATE_TASK or isinstance(job.value, NarrationResult):
            return send_narration(_require_narration(job), narration, format, recipe)
        suffix = f".{format}"
        if suffix not in SUFFIXES:
            formats = join_words((known.removeprefix(".") for known in SUFFIXES), "or")
            raise InputError(f"There is no format {shorten(format, 20)!r}; choose {formats}.")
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
        if (suffix := f".{format}") not in TRANSCRIPT_SUFFIXES:
            formats = join_words((known.removeprefix(".") for known in TRANSCRIPT_SUFFIXES), "or")
            raise InputError(f"There is no format {shorten(format, 20)!r}; choose {formats}.")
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


def _describe_job(job: ApiJob, narration: NarrationService) -> dict[str, Any]:
    state = job.state  # read before the take, so that a client who sees "done" also gets the take
    return {
        "id": job.id,
        "state": state,
        "progress": _describe_progress(job) if state == "running" else None,
        "warnings": job.warnings,
        "take": _describe_take(job.value) if isinstance(job.value, Take | NarrationResult) else None,
        "narration": describe_narration(job.value, narration) if isinstance(job.value, NarrationResult) else None,
        "transcript": job.value.as_dict() if isinstance(job.value, Transcript) else None,
        "error": job.error and error_object(*status_and_code(job.error), str(job.error)),
    }


def _describe_take(take: Take | NarrationResult) -> dict[str, Any]:
    if isinstance(take, NarrationResult):
        return describe_as_take(take)
    return {name: getattr(take, name) for name in TAKE_FIELDS} | {"words": [word.as_dict() for word in take.words]}


def _describe_progress(job: ApiJob) -> dict[str, Any]:
    progress = job.progress
    return {
        "phase": progress.phase,
        "fraction": progress.fraction,
        "remaining_s": job.remaining_s(),
        "message": progress.label,
    }

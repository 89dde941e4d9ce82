"""The jobs API, `/v1/jobs`, through which a client posts any recipe, polls it, cancels it and fetches its audio."""

import asyncio
import threading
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
from studio.library.export_options import ExportOptions
from studio.library.take import Take, encode_export
from studio.library.takes import TakeLibrary
from studio.server.openapi import JSON_TYPE, RECIPE, file_answers, request_body
from studio.server.protocol import NotFoundError, NotReadyError, error_object, parse_json, read_body, status_and_code

MAX_ACTIVE_JOBS = 16
MAX_ENDED_JOBS = 500
MEDIA_TYPES = {".mp3": "audio/mpeg", ".m4a": "audio/mp4", ".opus": "audio/ogg"}
TAKE_FIELDS = ("id", "title", "seconds", "engine", "device", "precision", "seed", "warnings", "timings", "recipe")


class ApiJobs:
    """Submits the API's recipes up to a limit, and remembers their jobs so that clients can poll them."""

    def __init__(self, resolver: RecipeResolver, renderer: RenderService) -> None:
        self._resolver = resolver
        self._renderer = renderer
        self._lock = threading.Lock()
        self._jobs: dict[str, Job[Take]] = {}

    def submit(self, recipe: Recipe) -> Job[Take]:
        self._require_capacity()  # also checked first, since resolving a recipe may decode a long file
        resolved = self._resolver.resolve(recipe)
        with self._lock:
            self._require_capacity()
            job = self._renderer.submit(resolved)
            self._jobs[job.id] = job
            ended = [other for other in self._jobs.values() if not other.active]
            for old in ended[:-MAX_ENDED_JOBS]:
                del self._jobs[old.id]
        return job

    def all(self) -> list[Job[Take]]:
        return list(self._jobs.copy().values())

    def require(self, job_id: str) -> Job[Take]:
        if not (job := self._jobs.get(job_id)):
            raise NotFoundError(f"There is no job {shorten(job_id, 40)!r}; if it ended long ago, see the library.")
        return job

    def _require_capacity(self) -> None:
        if sum(job.active for job in self.all()) >= MAX_ACTIVE_JOBS:
            raise BusyError(
                f"The studio is busy with a full queue of {MAX_ACTIVE_JOBS} jobs; try again when one has ended."
            )


def job_routes(resolver: RecipeResolver, renderer: RenderService, takes: TakeLibrary) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs")
    jobs = ApiJobs(resolver, renderer)

    @router.post("", status_code=202, openapi_extra=request_body({JSON_TYPE: RECIPE}))
    async def create_job(request: Request) -> Response:
        recipe = Recipe.from_mapping(parse_json(await read_body(request)), folder=None)
        job = await asyncio.to_thread(jobs.submit, recipe)
        return JSONResponse(_describe_job(job), 202, {"Location": f"/v1/jobs/{job.id}"})

    @router.get("")
    def list_jobs() -> dict[str, Any]:
        return {"object": "list", "data": [_describe_job(job) for job in jobs.all()]}

    @router.get("/{job_id}")
    def get_job(job_id: str) -> dict[str, Any]:
        return _describe_job(jobs.require(job_id))

    @router.delete("/{job_id}")
    def cancel_job(job_id: str) -> dict[str, Any]:
        job = jobs.require(job_id)
        job.stop()
        return _describe_job(job)

    @router.get("/{job_id}/audio", response_class=Response, responses=file_answers(["audio/*"]))
    def get_audio(job_id: str, format: str = "wav", recipe: bool = True) -> Response:
        job = jobs.require(job_id)
        suffix = f".{format}"
        if suffix not in SUFFIXES:
            formats = join_words((known.removeprefix(".") for known in SUFFIXES), "or")
            raise InputError(f"There is no format {shorten(format, 20)!r}; choose {formats}.")
        if not job.value:
            raise NotReadyError(
                f"The job has no audio, since its state is '{job.state}'; fetch it when that is 'done'."
            )
        take = takes.get(job.value.id) or job.value  # it may have been renamed since
        media_type = MEDIA_TYPES.get(suffix, f"audio/{format}")
        return Response(encode_export(take, suffix, ExportOptions(recipe)), media_type=media_type)

    return router


def _describe_job(job: Job[Take]) -> dict[str, Any]:
    state = job.state  # read before the take, so that a client who sees "done" also gets the take
    return {
        "id": job.id,
        "state": state,
        "progress": _describe_progress(job) if state == "running" else None,
        "warnings": job.warnings,
        "take": job.value and {name: getattr(job.value, name) for name in TAKE_FIELDS},
        "error": job.error and error_object(*status_and_code(job.error), str(job.error)),
    }


def _describe_progress(job: Job[Take]) -> dict[str, Any]:
    progress = job.progress
    return {
        "phase": progress.phase,
        "fraction": progress.fraction,
        "remaining_s": job.remaining_s(),
        "message": progress.label,
    }

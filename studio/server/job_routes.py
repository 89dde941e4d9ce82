"""`/v1/jobs`: post any recipe, poll it, cancel it, fetch its audio."""

import asyncio
import threading
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response

from studio.app.services import Services
from studio.audio.encoding import SUFFIXES
from studio.core.errors import BusyError, InputError
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.jobs.queue import Job
from studio.library.take import Take, encode_export
from studio.server.protocol import NotFoundError, NotReadyError, error_object, parse_json, read_body, status_and_code

MAX_WAITING, MAX_REMEMBERED = 16, 500
MEDIA_TYPES = {".mp3": "audio/mpeg", ".m4a": "audio/mp4", ".opus": "audio/ogg"}
FACTS = ("id", "title", "seconds", "engine", "device", "precision", "seed", "warnings", "timings", "recipe")


def job_routes(services: Services) -> APIRouter:
    router, lock = APIRouter(prefix="/v1/jobs"), threading.Lock()
    jobs: dict[str, Job[Take]] = {}

    def require_room() -> None:
        if sum(job.active for job in jobs.copy().values()) >= MAX_WAITING:
            raise BusyError(
                f"The studio is busy with a full queue of {MAX_WAITING} jobs; try again when one has ended."
            )

    def submit(recipe: Recipe) -> Job[Take]:
        require_room()
        resolved = services.resolver.resolve(recipe)
        with lock:
            require_room()
            job = services.renderer.submit(resolved)
            jobs[job.id] = job
            for old in [old for old in jobs.values() if not old.active][:-MAX_REMEMBERED]:
                del jobs[old.id]
        return job

    def named(job_id: str) -> Job[Take]:
        if not (job := jobs.get(job_id)):
            raise NotFoundError(f"There is no job {shorten(job_id, 40)!r}; if it ended long ago, see the library.")
        return job

    @router.post("")
    async def post(request: Request) -> Response:
        job = await asyncio.to_thread(submit, Recipe.from_mapping(parse_json(await read_body(request)), folder=None))
        return JSONResponse(_described(job), 202, {"Location": f"/v1/jobs/{job.id}"})

    @router.get("")
    def listing() -> dict[str, Any]:
        return {"object": "list", "data": [_described(job) for job in jobs.copy().values()]}

    @router.get("/{job_id}")
    def poll(job_id: str) -> dict[str, Any]:
        return _described(named(job_id))

    @router.delete("/{job_id}")
    def cancel(job_id: str) -> dict[str, Any]:
        named(job_id).stop()
        return poll(job_id)

    @router.get("/{job_id}/audio")
    def audio(job_id: str, format: str = "wav", recipe: bool = True) -> Response:
        job, suffix = named(job_id), f".{format}"
        if suffix not in SUFFIXES:
            raise InputError(
                f"There is no format {shorten(format, 20)!r}; choose {join_words((s[1:] for s in SUFFIXES), 'or')}."
            )
        if not job.value:
            raise NotReadyError(
                f"The job has no audio, since its state is '{job.state}'; fetch it when that is 'done'."
            )
        take = services.takes.get(job.value.id) or job.value  # it may have been renamed since
        return Response(
            encode_export(take, suffix, recipe=recipe), media_type=MEDIA_TYPES.get(suffix, f"audio/{format}")
        )

    return router


def _described(job: Job[Take]) -> dict[str, Any]:
    state, progress = job.state, job.progress  # first, since whoever sees "done" must also see the take
    ongoing = {"phase": progress.phase, "fraction": progress.fraction, "remaining_s": job.remaining_s()}
    return {
        "id": job.id,
        "state": state,
        "progress": ongoing | {"message": progress.label} if state == "running" else None,
        "warnings": job.warnings,
        "take": job.value and {name: getattr(job.value, name) for name in FACTS},
        "error": job.error and error_object(*status_and_code(job.error), str(job.error)),
    }

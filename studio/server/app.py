"""The FastAPI app, which joins the routes, the middleware and the web UI.

`/health`, `/openapi.json` and `/v1/` are the public API. The routes under `/page/` serve the web UI, and may change.
"""

from typing import Literal

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import Response
from pydantic import BaseModel

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards
from studio.core.errors import StudioError, to_studio_error
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.jobs.models import ModelService
from studio.jobs.queue import JobQueue
from studio.library.narration_inputs import OpenedTexts
from studio.server.allow_list import AllowList
from studio.server.api_jobs import ApiJobs
from studio.server.cover_routes import cover_routes
from studio.server.export_routes import export_dialog_routes
from studio.server.job_routes import job_routes
from studio.server.lifecycle import Shutdown
from studio.server.middleware import AccessGuard, PageLimits
from studio.server.model_routes import model_routes
from studio.server.openai_requests import SpeechRecipes
from studio.server.openai_routes import speech_routes
from studio.server.openapi import openapi_routes
from studio.server.page_routes import audio_file_routes, desktop_routes
from studio.server.preview_routes import preview_routes
from studio.server.protocol import ErrorAnswer, NotFoundError, error_param, error_response, status_and_code
from studio.server.speech_socket import speech_socket_routes
from studio.server.transcript_view_routes import transcript_view_routes
from studio.server.transcription_routes import transcription_routes
from studio.server.voice_picker_routes import voice_picker_routes
from studio.server.voice_routes import voice_routes
from studio.streaming.service import StreamService
from studio.ui.page import mount_page

STATE_OF_PHASE = {"download": "downloading", "convert": "compiling"}


class Health(BaseModel):
    """The state of each model, and the number of jobs and streams that are under way."""

    status: Literal["ok", "stalled"]
    models: dict[str, str]
    jobs: int
    streams: int


def create_app(
    services: Services, token: str | None = None, shutdown: Shutdown | None = None, allowed: AllowList | None = None
) -> FastAPI:
    """Create the app. With a `token`, every request must present it; without one, only loopback is served."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.add_middleware(PageLimits)
    app.add_middleware(AccessGuard, token=token, allowed=allowed)

    @app.exception_handler(StudioError)
    def handle_studio_error(_: Request, error: StudioError) -> Response:
        return error_response(*status_and_code(error), str(error), error_param(error))

    @app.exception_handler(Exception)
    def handle_unexpected_error(_: Request, error: Exception) -> Response:
        logger.opt(exception=error).error("A request failed")
        return error_response(500, "failed", str(to_studio_error(error)))

    queues = [services.models.transfers, services.queue]
    recipes = SpeechRecipes(services.resolver.defaults, services.voice_catalog)
    api = api_routes(services, recipes)
    app.include_router(api)
    app.include_router(openapi_routes(api, needs_token=bool(token)))
    app.include_router(speech_socket_routes(recipes, services.streams, services.takes))
    app.include_router(audio_file_routes(services.takes, services.voices, services.narrations))
    app.include_router(preview_routes(services.queue))
    app.include_router(voice_picker_routes(services.voice_catalog))
    app.include_router(transcript_view_routes(services.transcripts))
    app.include_router(export_dialog_routes(services.takes, services.paths.forms))
    app.include_router(cover_routes(OpenedTexts(services.paths.library)))
    app.include_router(desktop_routes(services.paths, queues, shutdown or Shutdown()))

    @app.api_route("/v1/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def unknown_route(request: Request) -> None:
        raise NotFoundError(f"There is no {request.method} {shorten(request.url.path, 80)}; see docs/api.md.")

    return mount_page(app, services)


def api_routes(services: Services, recipes: SpeechRecipes) -> APIRouter:
    """Return the public HTTP routes, which are those that `/openapi.json` describes."""
    failure = {"description": "A failure.", "model": ErrorAnswer}
    api = APIRouter(responses={"default": failure}, generate_unique_id_function=lambda route: route.name)
    uploads = services.paths.uploads
    api.include_router(health_routes(services.models, services.queue, services.streams))
    api.include_router(model_routes())
    api.include_router(speech_routes(recipes, services.resolver, services.streams))
    api.include_router(
        voice_routes(
            services.voices, services.voice_catalog, services.voice_builder, services.resolver.defaults, uploads
        )
    )
    jobs = ApiJobs(
        services.resolver, services.renderer, services.transcription, services.transcripts, services.narration_service
    )
    api.include_router(transcription_routes(jobs, uploads))
    api.include_router(job_routes(jobs, services.takes, services.transcripts, services.narration_service, uploads))
    return api


def health_routes(models: ModelService, queue: JobQueue, streams: StreamService) -> APIRouter:
    router = APIRouter()

    @router.head("/health", name="probe_health")
    @router.get("/health")
    def get_health(response: Response) -> Health:
        if stalled := models.pool.stalled:
            response.status_code = 503
        return Health(
            status="stalled" if stalled else "ok",
            models={card.id: _model_state(card, models, queue) for card in all_cards().values()},
            jobs=sum(job.active for job in queue.jobs()),
            streams=streams.open_streams,
        )

    return router


def _model_state(card: Card, models: ModelService, queue: JobQueue) -> str:
    for job in (*models.transfers.jobs(), *queue.jobs()):
        if job.active and job.model == card.id and job.progress.phase in STATE_OF_PHASE:
            return STATE_OF_PHASE[job.progress.phase]
    if worker := models.pool.loaded_workers().get(card.id):
        return "ready" if worker.ready else "loading"
    return "missing" if card.missing(models.store.root) else "downloaded"

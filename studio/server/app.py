"""The FastAPI app, which joins the routes, the middleware and the web UI.

`/health` and `/v1/` are the public API. The routes under `/page/` serve the web UI and may change with it.
"""

from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import Response

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards
from studio.core.errors import StudioError, to_studio_error
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.jobs.models import ModelService
from studio.jobs.queue import JobQueue
from studio.server.export_routes import export_dialog_routes
from studio.server.job_routes import job_routes
from studio.server.lifecycle import Shutdown
from studio.server.middleware import AccessGuard, PageLimits
from studio.server.openai_routes import openai_routes
from studio.server.page_routes import audio_file_routes, desktop_routes
from studio.server.protocol import NotFoundError, error_param, error_response, status_and_code
from studio.server.speech_socket import speech_socket_routes
from studio.streaming.service import StreamService
from studio.ui.page import mount_page

STATE_OF_PHASE = {"download": "downloading", "convert": "compiling"}


def create_app(services: Services, token: str | None = None, shutdown: Shutdown | None = None) -> FastAPI:
    """Create the app. With a `token`, every request must present it; without one, only loopback is served."""
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.add_middleware(PageLimits)
    app.add_middleware(AccessGuard, token=token)

    @app.exception_handler(StudioError)
    def handle_studio_error(_: Request, error: StudioError) -> Response:
        return error_response(*status_and_code(error), str(error), error_param(error))

    @app.exception_handler(Exception)
    def handle_unexpected_error(_: Request, error: Exception) -> Response:
        logger.opt(exception=error).error("A request failed")
        return error_response(500, "failed", str(to_studio_error(error)))

    queues = [services.models.transfers, services.queue]
    app.include_router(health_routes(services.models, services.queue, services.streams))
    app.include_router(openai_routes(services.resolver, services.voices, services.streams))
    app.include_router(speech_socket_routes(services.resolver, services.voices, services.streams, services.takes))
    app.include_router(job_routes(services.resolver, services.renderer, services.takes))
    app.include_router(audio_file_routes(services.takes, services.voices, services.narrations))
    app.include_router(export_dialog_routes(services.takes, services.paths.forms))
    app.include_router(desktop_routes(services.paths, queues, shutdown or Shutdown()))

    @app.api_route("/v1/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def unknown_route(request: Request) -> None:
        raise NotFoundError(f"There is no {request.method} {shorten(request.url.path, 80)}; see docs/api.md.")

    return mount_page(app, services)


def health_routes(models: ModelService, queue: JobQueue, streams: StreamService) -> APIRouter:
    router = APIRouter()

    @router.api_route("/health", methods=["GET", "HEAD"])
    def health(response: Response) -> dict[str, Any]:
        if stalled := models.pool.stalled:
            response.status_code = 503
        return {
            "status": "stalled" if stalled else "ok",
            "models": {card.id: _model_state(card, models, queue) for card in all_cards().values()},
            "jobs": sum(job.active for job in queue.jobs()),
            "streams": streams.open_streams,
        }

    return router


def _model_state(card: Card, models: ModelService, queue: JobQueue) -> str:
    for job in (*models.transfers.jobs(), *queue.jobs()):
        if job.active and job.model == card.id and job.progress.phase in STATE_OF_PHASE:
            return STATE_OF_PHASE[job.progress.phase]
    if worker := models.pool.loaded_workers().get(card.id):
        return "ready" if worker.ready else "loading"
    return "missing" if card.missing(models.store.root) else "downloaded"

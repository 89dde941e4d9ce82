"""The routes. `/health` and `/v1/` are public; those under `/page/` serve the page and may change with it."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import Response

from studio.app.services import Services
from studio.catalog.cards import Card, all_cards
from studio.core.errors import StudioError, to_studio_error
from studio.core.formatting import shorten
from studio.core.log import logger
from studio.server.job_routes import job_routes
from studio.server.lifecycle import Shutdown
from studio.server.middleware import AccessGuard, PageLimits
from studio.server.openai_routes import openai_routes
from studio.server.page_routes import audio_file_routes, desktop_routes
from studio.server.protocol import NotFoundError, error_param, error_response, status_and_code
from studio.server.speech_socket import speech_socket
from studio.ui.page import mount_page

PREPARING = {"download": "downloading", "convert": "compiling"}


def create_app(services: Services, token: str | None = None, shutdown: Shutdown | None = None) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)
    app.add_middleware(PageLimits)
    app.add_middleware(AccessGuard, token=token)

    @app.exception_handler(StudioError)
    def refuse(_: Request, error: StudioError) -> Response:
        return error_response(*status_and_code(error), str(error), error_param(error))

    @app.exception_handler(Exception)
    def fail(_: Request, error: Exception) -> Response:
        logger.opt(exception=error).error("A request failed")
        return error_response(500, "failed", str(to_studio_error(error)))

    @app.api_route("/health", methods=["GET", "HEAD"])
    def health(response: Response) -> dict[str, Any]:
        if stalled := services.models.pool.stalled:
            response.status_code = 503
        return {
            "status": "stalled" if stalled else "ok",
            "models": {card.id: _readiness(services, card) for card in all_cards().values()},
            "jobs": sum(job.active for job in services.queue.jobs()),
            "streams": services.streams.open_streams,
        }

    for routes in (openai_routes, speech_socket, job_routes, audio_file_routes):
        app.include_router(routes(services))
    app.include_router(desktop_routes(services, shutdown or Shutdown()))

    @app.api_route("/v1/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def unknown(request: Request) -> None:
        raise NotFoundError(f"There is no {request.method} {shorten(request.url.path, 80)}; see docs/api.md.")

    return mount_page(app, services)


def _readiness(services: Services, card: Card) -> str:
    for job in (*services.models.transfers.jobs(), *services.queue.jobs()):
        if job.active and job.model == card.id and job.progress.phase in PREPARING:
            return PREPARING[job.progress.phase]
    if worker := services.models.pool.loaded_workers().get(card.id):
        return "ready" if worker.ready else "loading"
    return "missing" if card.missing(services.paths.models) else "downloaded"

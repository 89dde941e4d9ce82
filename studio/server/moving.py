"""The stand-in web app that runs while the data folder is moved. The services are closed, so nothing writes there."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from fastapi.responses import HTMLResponse, Response

from studio.jobs.queue import Job
from studio.library.folder_move import MOVE_LABEL, FolderMove
from studio.server.allow_list import AllowList
from studio.server.lifecycle import Shutdown
from studio.server.middleware import AccessGuard
from studio.server.protocol import error_response
from studio.ui.rendering import ASSETS, render


def create_moving_app(
    move: FolderMove, token: str | None, shutdown: Shutdown, allowed: AllowList | None = None
) -> FastAPI:
    """Create an app that makes the move and then restarts the studio. After a failure it waits for the user."""
    job = Job[None]("move", MOVE_LABEL, lambda job: move.run(job.report_or_stop))

    def restart() -> None:
        shutdown.restart = True
        shutdown.stop()

    def run_move() -> None:
        job.run()
        if job.state != "failed":
            restart()

    @asynccontextmanager
    async def while_serving(_: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=run_move, daemon=True).start()  # after Ctrl-C, the next start resumes the move
        yield

    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, lifespan=while_serving)
    app.add_middleware(AccessGuard, token=token, allowed=allowed)

    @app.get("/")
    def page() -> HTMLResponse:
        script = (ASSETS / "moving.js").read_text(encoding="utf-8")
        return HTMLResponse(
            render("moving", move=move, label=MOVE_LABEL, script=script), headers={"Cache-Control": "no-store"}
        )

    @app.api_route("/health", methods=["GET", "HEAD"])
    def health() -> dict[str, Any]:
        return {"status": "moving", "models": {}, "jobs": 0, "streams": 0}

    @app.get("/page/move")
    def progress() -> dict[str, Any]:
        failure = job.error.ui_message if job.state == "failed" and job.error else None
        return {"fraction": job.progress.fraction, "outlook": job.progress_text(), "failure": failure}

    @app.post("/page/move/leave", status_code=204)
    def leave() -> None:
        """Cancel the move, which undoes it, or dismiss a move that has failed."""
        if job.active:
            job.stop()
        else:
            restart()

    @app.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def refuse_while_moving() -> Response:
        return error_response(429, "busy", "The studio is moving its data folder; try again when it has finished.")

    return app

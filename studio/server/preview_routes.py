"""The route from which the web UI plays a song while it is still being decoded (see assets/preview.js)."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import Response

from studio.jobs.queue import JobQueue
from studio.library.take import Take
from studio.server.protocol import NotFoundError


def preview_routes(queue: JobQueue) -> APIRouter:
    router = APIRouter(prefix="/page")

    @router.get("/jobs/{job_id}/preview")
    def read_preview(job_id: str, piece: Annotated[int, Query(ge=0)] = 0) -> Response:
        """Answer with the PCM from a piece on or, once the job is done, with its take's id."""
        job = next((job for job in queue.jobs() if job.id == job_id), None)
        preview = job.preview if job and not job.stopping else None
        headers = {"Cache-Control": "no-store"}
        if preview and preview.has_sound:
            chunk = preview.read(piece)
            facts = {
                "Sample-Rate": chunk.rate,
                "Channels": chunk.channels,
                "Next-Piece": chunk.next_piece,
                "Start-Seconds": chunk.start_s,
                "Total-Seconds": chunk.total_s,
                "Real-Time-Factor": chunk.real_time_factor,
            }
            headers |= {name: str(value) for name, value in facts.items()}
            return Response(chunk.pcm, media_type="application/octet-stream", headers=headers)
        if job and isinstance(job.value, Take):
            return Response(status_code=204, headers=headers | {"Take-Id": job.value.id})
        raise NotFoundError("That job has no sound to play.")

    return router

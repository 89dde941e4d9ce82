"""The routes behind the web UI's voice picker (see assets/voice_picker.js). They are not part of the public API."""

import asyncio
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, Response

from studio.jobs.queue import Job
from studio.jobs.speech.voice_catalog import VoiceCatalog
from studio.server.page_routes import UNCACHED
from studio.server.protocol import wait_for_job
from studio.ui.rendering import render
from studio.ui.voice_search import describe_voice, find_voices, list_languages

Search = Annotated[str, Query(max_length=200)]


def voice_picker_routes(catalog: VoiceCatalog) -> APIRouter:
    """Return the routes that draw the dialog, list the voices that fit its filters, and make a sample of one."""
    router = APIRouter(prefix="/page")
    sample_jobs: dict[str, Job[Path]] = {}  # by voice, while a request waits for them

    @router.get("/voice-picker")
    def show_dialog(label: str, unset: str) -> Response:
        dialog = render("voice_picker", label=label, unset=unset, languages=list_languages(catalog.built_in()))
        return HTMLResponse(dialog, headers=UNCACHED)

    @router.get("/voice-list")
    def list_voices(search: Search = "", language: str = "", gender: str = "", chosen: str = "") -> Response:
        voices = find_voices(catalog, search, language, gender)
        return HTMLResponse(render("voice_rows", voices=voices, chosen=chosen, describe=describe_voice), 200, UNCACHED)

    @router.post("/voice-sample")
    async def make_sample(voice: str, request: Request) -> Response:
        sample_jobs[voice] = job = await asyncio.to_thread(catalog.sample, voice)
        try:
            return FileResponse(await wait_for_job(job, request))
        finally:
            sample_jobs.pop(voice, None)

    @router.get("/voice-sample")
    def describe_progress(voice: str) -> str:
        job = sample_jobs.get(voice)
        return " · ".join(filter(None, [job.progress.label, job.progress_text()])) if job else ""

    return router

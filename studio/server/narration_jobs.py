"""What `/v1/jobs` answers for a narration: its description, its audio and its captions."""

import json
from dataclasses import asdict
from typing import Any

from fastapi.responses import FileResponse, Response

from studio.audio.long_files import FORMATS
from studio.core.files import suffix_of_format
from studio.documents.captions import SUFFIXES as CAPTION_SUFFIXES
from studio.library.narration_captions import encode_captions
from studio.library.narration_records import NarrationResult
from studio.library.narrations import CHAPTERS_ZIP
from studio.narration.service import NarrationService
from studio.server.protocol import NotFoundError

MEDIA_TYPES = {
    ".m4b": "audio/mp4",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".opus": "audio/ogg",
    CHAPTERS_ZIP: "application/zip",
    ".srt": "text/plain",
    ".vtt": "text/vtt",
}
SHARED_WITH_TAKES = {"seconds", "engine", "device", "precision", "warnings", "timings"}


def describe_as_take(result: NarrationResult) -> dict[str, Any]:
    """Return the fields that a take has, so that a client can treat every job that makes audio alike."""
    recipe = json.loads(result.tags["comment"])
    identity = {"id": result.version_id, "title": result.tags["title"], "seed": recipe["options"]["seed"]}
    return identity | result.model_dump(include=SHARED_WITH_TAKES) | {"recipe": recipe}


def describe_narration(result: NarrationResult, service: NarrationService) -> dict[str, Any]:
    return {
        "id": result.narration_id,
        "version": result.version,
        "chapters": [asdict(chapter) for chapter in result.chapters],
        "left_out": result.left_out,
        "missing": sum(passage.is_missing for passage in result.passages),
        "files": [file.as_dict() for file in service.library.measurements(result)],
    }


def send_narration(result: NarrationResult, service: NarrationService, file_format: str, recipe: bool) -> Response:
    """Answer with an export, which the library keeps for the next request. A ZIP has an MP3 for each chapter."""
    suffix = suffix_of_format(file_format, (*FORMATS, CHAPTERS_ZIP))
    _require_in_library(result, service)
    job = service.create_download_job(result, suffix, recipe=recipe)
    job.run()  # in this thread, since the queue may hold hours of other work
    return FileResponse(job.result(), media_type=MEDIA_TYPES.get(suffix, f"audio/{file_format}"))


def send_captions(result: NarrationResult, service: NarrationService, file_format: str, by_word: bool) -> Response:
    suffix = suffix_of_format(file_format, CAPTION_SUFFIXES)
    _require_in_library(result, service)
    if by_word:
        service.time_words(result)
    captions = encode_captions(result, suffix, service.library.passages, by_word=by_word)
    return Response(captions, media_type=MEDIA_TYPES[suffix])


def _require_in_library(result: NarrationResult, service: NarrationService) -> None:
    if not service.library.is_playable(result.version_id):
        raise NotFoundError("That narration is no longer in the library; post its recipe again.")

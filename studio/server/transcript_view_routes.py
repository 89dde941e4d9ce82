"""The routes behind the Transcribe tab's player (see assets/transcript.js). They are not part of the public API."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Body
from fastapi.responses import FileResponse, JSONResponse, Response

from studio.core.events import Segment
from studio.core.files import safe_file_name
from studio.library.corrections import find_words
from studio.library.transcript import Transcript, format_transcript
from studio.library.transcripts import TranscriptLibrary
from studio.server.page_routes import DOWNLOAD_TYPE, UNCACHED, attachment_headers
from studio.server.protocol import NotFoundError
from studio.text.languages import language_name
from studio.ui.rendering import template_macros

NO_TRANSCRIPT = "That transcript is no longer in the library."


class TextPiece(NamedTuple):
    """A word of a segment's text, or what lies between two words, which has no time."""

    text: str
    at: int  # its index in the text
    start_s: float | None


def transcript_view_routes(transcripts: TranscriptLibrary) -> APIRouter:
    router = APIRouter(prefix="/page/transcripts")

    def require(transcript_id: str) -> Transcript:
        if not (transcript := transcripts.get(transcript_id)):
            raise NotFoundError(NO_TRANSCRIPT)
        return transcript

    @router.get("/{transcript_id}")
    def draw(transcript_id: str, revision: int = -1) -> Response:
        """Answer with the transcript's HTML, or with nothing if the page has this revision already."""
        transcript = require(transcript_id)
        if transcript.revision == revision:
            return Response(status_code=204, headers=UNCACHED)
        return JSONResponse(_render(transcript, transcripts.sound_path(transcript_id).is_file()), headers=UNCACHED)

    @router.get("/{transcript_id}/sound")
    def play(transcript_id: str) -> Response:
        if not (path := transcripts.sound_path(transcript_id)).is_file():
            raise NotFoundError(NO_TRANSCRIPT)
        return FileResponse(path, media_type="audio/flac")

    @router.post("/{transcript_id}/corrections", status_code=204)
    def correct(
        transcript_id: str, index: Annotated[int, Body()], before: Annotated[str, Body()], text: Annotated[str, Body()]
    ) -> None:
        transcripts.correct(require(transcript_id).id, index, text, before)

    @router.get("/{transcript_id}/export/{extension}")
    def export(transcript_id: str, extension: Literal["txt", "srt", "vtt", "json"]) -> Response:
        transcript = require(transcript_id)
        headers = attachment_headers(f"{safe_file_name(transcript.stem) or 'Transcript'}.{extension}") | UNCACHED
        return Response(format_transcript(transcript, f".{extension}"), media_type=DOWNLOAD_TYPE, headers=headers)

    return router


def _render(transcript: Transcript, has_sound: bool) -> dict[str, Any]:
    draw = template_macros("transcript_parts")
    parts = {
        "title": draw.title(transcript, language_name(transcript.language)),
        "player": draw.player(transcript, has_sound),
        "notes": draw.notes(transcript),
        "actions": draw.actions(transcript, has_sound),
    }
    segments = [
        draw.segment(index, segment, _split(segment), heard.text, transcript.overruled.get(index, []))
        for index, (segment, heard) in enumerate(zip(transcript.segments, transcript.heard, strict=True))
    ]
    return {"revision": transcript.revision, "parts": parts, "segments": segments}


def _split(segment: Segment) -> Iterator[TextPiece]:
    position = 0
    for index, word in find_words(segment):
        yield TextPiece(segment.text[position:index], position, None)
        yield TextPiece(word.word, index, word.start_s)
        position = index + len(word.word)
    yield TextPiece(segment.text[position:], position, None)

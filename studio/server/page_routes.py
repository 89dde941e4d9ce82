"""The web UI's own routes, under `/page/`: the audio that it plays and saves, Quit, and the choice of data folder.

They are not part of the public API.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Body
from fastapi.responses import FileResponse, Response

from studio.core.errors import BusyError, InputError, StudioError
from studio.core.files import safe_file_name
from studio.core.paths import Paths
from studio.jobs.queue import JobQueue
from studio.library.data_files import has_user_data
from studio.library.data_folder import choose_data_folder, create_data_folder, resolve_data_folder
from studio.library.export_options import ExportOptions
from studio.library.folder_move import FolderMove
from studio.library.lyric_files import encode_timed_lyrics
from studio.library.narration_captions import encode_captions
from studio.library.narrations import NarrationLibrary
from studio.library.take import Take, encode_export, export_name
from studio.library.takes import TakeLibrary
from studio.library.voices import RECORDING_FILE, VoiceLibrary
from studio.server.lifecycle import Shutdown
from studio.server.protocol import NotFoundError
from studio.ui.rendering import render

DOWNLOAD_TYPE = "application/octet-stream"
UNCACHED = {"Cache-Control": "no-store"}
NO_NARRATION = "That narration is not in the library; reload the page."
TakeExtension = Literal["wav", "flac", "mp3", "opus", "m4a"]
NarrationExtension = Literal["flac", "m4b", "mp3", "opus", "wav", "zip", "srt", "vtt", "words.vtt"]


def audio_file_routes(takes: TakeLibrary, voices: VoiceLibrary, narrations: NarrationLibrary) -> APIRouter:
    """Return the routes that serve the library's takes, voices and narrations by id."""
    router = APIRouter(prefix="/page")

    @router.get("/takes/{take_id}/audio")
    def play_take(take_id: str) -> Response:
        take = require_take(takes, take_id)
        return FileResponse(take.path, media_type=f"audio/{take.path.suffix[1:]}")

    @router.get("/takes/{take_id}/export/{extension}")
    def export_take(take_id: str, extension: TakeExtension, recipe: bool = True) -> Response:
        return download_take(require_take(takes, take_id), f".{extension}", ExportOptions(recipe))

    @router.get("/takes/{take_id}/lyrics/{extension}")
    def export_timed_lyrics(take_id: str, extension: Literal["lrc", "srt"]) -> Response:
        take = require_take(takes, take_id)
        headers = attachment_headers(export_name(take, f".{extension}"))
        return Response(encode_timed_lyrics(take, f".{extension}"), media_type=DOWNLOAD_TYPE, headers=headers)

    @router.get("/voices/{voice_id}/{part}")
    def play_voice(voice_id: str, part: Literal["excerpt", "recording"]) -> Response:
        voice = voices.get(voice_id)
        if voice:
            path = voice.path if part == "excerpt" else voice.folder / RECORDING_FILE
            if path.is_file():
                return FileResponse(path, media_type="audio/flac")
        raise NotFoundError("That voice is not in the library; reload the page.")

    @router.get("/narrations/{narration_id}/{name}.flac")
    def play_narration(narration_id: str, name: str) -> Response:
        return FileResponse(_require_narration_file(narrations.audio_path(narration_id, name)), media_type="audio/flac")

    @router.get("/narrations/{narration_id}/export/{extension}")
    def export_narration(narration_id: str, extension: NarrationExtension) -> Response:
        if not (result := narrations.result(narration_id)):
            raise NotFoundError(NO_NARRATION)
        suffix = f".{extension}"
        headers = attachment_headers(result.download_name(suffix))
        if extension in ("srt", "vtt"):
            captions = encode_captions(result, suffix, narrations.passages)
            return Response(captions, media_type=DOWNLOAD_TYPE, headers=headers)
        path = _require_narration_file(narrations.export_path(result, suffix))
        return FileResponse(path, media_type=DOWNLOAD_TYPE, headers=headers)

    return router


def download_take(take: Take, suffix: str, options: ExportOptions) -> Response:
    """Answer with an exported file. It is named "Artist - Title" if it was given a title, and else after the take."""
    stem = safe_file_name(" - ".join(filter(None, [options.artist, options.title]))) if options.title else ""
    headers = attachment_headers(stem + suffix if stem else export_name(take, suffix))
    return Response(encode_export(take, suffix, options), media_type=DOWNLOAD_TYPE, headers=headers)


def attachment_headers(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _require_narration_file(path: Path) -> Path:
    if not path.is_file():
        raise NotFoundError(NO_NARRATION)
    return path


def require_take(takes: TakeLibrary, take_id: str) -> Take:
    take = takes.get(take_id)
    if not take or not take.path.is_file():
        raise NotFoundError("That take is not in the library; reload the page.")
    return take


def desktop_routes(paths: Paths, queues: Sequence[JobQueue], shutdown: Shutdown) -> APIRouter:
    """Return the routes that quit the studio, or restart it on another data folder once its queues are idle."""
    router = APIRouter(prefix="/page")

    @router.post("/quit", status_code=204)  # a POST always carries an Origin header for `AccessGuard` to check
    def quit_studio() -> None:
        shutdown.restart = False
        shutdown.stop()

    @router.get("/folder")
    def get_data_folder() -> str:
        return str(paths.home)

    @router.post("/folder")
    def change_data_folder(
        folder: Annotated[str, Body()], move: Annotated[bool | None, Body()] = None
    ) -> dict[str, str]:
        """Switch to another data folder. If there is data and `move` is not given, only return an offer to move it."""
        if any(job.active for queue in queues for job in queue.jobs()):
            raise BusyError("The studio is busy; stop its takes and downloads, or let them finish, and choose again.")
        chosen = resolve_data_folder(folder)
        if chosen == paths.home:
            raise InputError("That is the data folder already; type another.")
        planned_move = FolderMove.of(paths, chosen)
        if move is None and planned_move.has_anything_to_move():
            return {"offer": _render_move_offer(planned_move)}
        if move:
            planned_move.check()
            create_data_folder(chosen)
            shutdown.move = planned_move
        else:
            choose_data_folder(str(chosen))
        shutdown.restart = True
        shutdown.stop()
        return {}

    return router


def _render_move_offer(move: FolderMove) -> str:
    obstacle = ""
    try:
        move.check()
    except StudioError as error:
        obstacle = error.ui_message
    return render("welcome_folder_offer", move=move, obstacle=obstacle, has_library=has_user_data(move.destination))

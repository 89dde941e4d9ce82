"""The audio that the page plays and saves. These routes are no part of the public interface."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import APIRouter, Body
from fastapi.responses import FileResponse, Response

from studio.app.services import Services
from studio.core.errors import BusyError, InputError, StudioError
from studio.core.files import safe_file_name
from studio.library.data_files import has_user_data
from studio.library.data_folder import choose_data_folder, create_data_folder, resolve_data_folder
from studio.library.folder_move import FolderMove
from studio.library.narrations import encode_captions
from studio.library.take import Take, encode_export, export_name
from studio.library.voices import RECORDING_FILE
from studio.server.lifecycle import Shutdown
from studio.server.protocol import NotFoundError
from studio.ui.rendering import render

ANY_FILE = "application/octet-stream"
NO_NARRATION = "That narration is not in the library; reload the page."


def audio_file_routes(services: Services) -> APIRouter:
    router = APIRouter(prefix="/page")

    @router.get("/takes/{take_id}/audio")
    def play(take_id: str) -> Response:
        take = _take(services, take_id)
        return FileResponse(take.path, media_type=f"audio/{take.path.suffix[1:]}")

    @router.get("/takes/{take_id}/export/{form}")
    def export(take_id: str, form: Literal["wav", "flac", "mp3", "opus", "m4a"], recipe: bool = True) -> Response:
        take = _take(services, take_id)
        headers = _attachment(export_name(take, f".{form}"))
        return Response(encode_export(take, f".{form}", recipe=recipe), media_type=ANY_FILE, headers=headers)

    @router.get("/voices/{voice_id}/{part}")
    def voice(voice_id: str, part: Literal["excerpt", "recording"]) -> Response:
        voice = services.voices.get(voice_id)
        if not voice or not (path := voice.path if part == "excerpt" else voice.folder / RECORDING_FILE).is_file():
            raise NotFoundError("That voice is not in the library; reload the page.")
        return FileResponse(path, media_type="audio/flac")

    @router.get("/narrations/{narration_id}/{name}.flac")
    def narration(narration_id: str, name: str) -> Response:
        return FileResponse(_existing(services.narrations.audio_path(narration_id, name)), media_type="audio/flac")

    @router.get("/narrations/{narration_id}/export/{form}")
    def export_narration(narration_id: str, form: Literal["flac", "m4b", "mp3", "wav", "srt", "vtt"]) -> Response:
        if not (result := services.narrations.result(narration_id)):
            raise NotFoundError(NO_NARRATION)
        headers = _attachment(f"{safe_file_name(result.tags['title']) or 'Narration'}.{form}")
        if form in ("srt", "vtt"):
            return Response(encode_captions(result, f".{form}"), media_type=ANY_FILE, headers=headers)
        path = _existing(services.narrations.export_path(result, f".{form}"))
        return FileResponse(path, media_type=ANY_FILE, headers=headers)

    return router


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _existing(sound: Path) -> Path:
    if not sound.is_file():
        raise NotFoundError(NO_NARRATION)
    return sound


def _take(services: Services, take_id: str) -> Take:
    if not (take := services.takes.get(take_id)) or not take.path.is_file():
        raise NotFoundError("That take is not in the library; reload the page.")
    return take


def desktop_routes(services: Services, shutdown: Shutdown) -> APIRouter:
    router = APIRouter(prefix="/page")

    @router.post("/quit", status_code=204)  # a POST always carries its page's Origin, for the guard to check
    def close() -> None:
        shutdown.restart = False
        shutdown.stop()

    @router.get("/folder")
    def folder_in_use() -> str:
        return str(services.paths.home)

    @router.post("/folder")
    def choose(folder: Annotated[str, Body()], move: Annotated[bool | None, Body()] = None) -> dict[str, str]:
        """Until `move` is given, a studio that holds anything answers with an offer and changes nothing."""
        if any(job.active for job in (*services.queue.jobs(), *services.models.transfers.jobs())):
            raise BusyError(
                "The studio is at work; stop its takes and downloads, or let them finish, and choose again."
            )
        if (chosen := resolve_data_folder(folder)) == services.paths.home:
            raise InputError("That is the data folder already; type another.")
        planned = FolderMove.of(services.paths, chosen)
        if move is None and planned.has_anything_to_move():
            return {"offer": _offer(planned)}
        if move:
            planned.check()
            create_data_folder(chosen)
            shutdown.move = planned
        else:
            choose_data_folder(str(chosen))
        shutdown.restart = True
        shutdown.stop()
        return {}

    return router


def _offer(move: FolderMove) -> str:
    obstacle = ""
    try:
        move.check()
    except StudioError as error:
        obstacle = error.ui_message
    return render("welcome_folder_offer", move=move, obstacle=obstacle, has_library=has_user_data(move.destination))

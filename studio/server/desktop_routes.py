"""The page's Quit, and its choice of data folder. These routes are no part of the public interface."""

from typing import Annotated

from fastapi import APIRouter, Body

from studio.app.services import Services
from studio.core.errors import BusyError, InputError, StudioError
from studio.library.data_folder import choose_data_folder, create_data_folder, resolve_data_folder
from studio.library.folder_move import FolderMove
from studio.library.home_files import holds_work
from studio.server.shutdown import Shutdown
from studio.ui.look import html


def desktop_routes(services: Services, ending: Shutdown) -> APIRouter:
    router = APIRouter(prefix="/page")

    @router.post("/quit", status_code=204)  # a POST always carries its page's Origin, for the guard to check
    def close() -> None:
        ending.reopens = False
        ending.stop()

    @router.get("/folder")
    def folder_in_use() -> str:
        return str(services.paths.home)

    @router.post("/folder")
    def choose(folder: Annotated[str, Body()], move: Annotated[bool | None, Body()] = None) -> dict[str, str]:
        """Until `move` is given, a studio that holds anything answers with an offer and changes nothing."""
        if any(job.active for job in (*services.queue.jobs(), *services.transfers.jobs())):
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
            ending.move = planned
        else:
            choose_data_folder(str(chosen))
        ending.reopens = True
        ending.stop()
        return {}

    return router


def _offer(move: FolderMove) -> str:
    obstacle = ""
    try:
        move.check()
    except StudioError as error:
        obstacle = error.in_page
    return html("welcome_folder_offer", move=move, obstacle=obstacle, has_library=holds_work(move.destination))

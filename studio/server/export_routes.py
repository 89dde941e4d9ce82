"""The routes behind the web UI's Export dialog (see assets/export.js). They are not part of the public API."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Form, UploadFile
from fastapi.responses import HTMLResponse, Response

from studio.audio.encoder import clean_tag
from studio.audio.pictures import MAX_PICTURE_BYTES, decode_picture
from studio.library.export_options import MAX_TAG_CHARS, ExportOptions
from studio.library.sharing import sung_words
from studio.library.takes import TakeLibrary
from studio.server.page_routes import TakeExtension, download_take, require_take
from studio.ui.rendering import render
from studio.ui.saved_forms import FormStore

FORM = "export"
EVERY_WINDOW = ""  # unlike the tabs' forms, the artist has one copy


def export_dialog_routes(takes: TakeLibrary, forms_folder: Path) -> APIRouter:
    """Return the routes that draw the dialog for a take, remember its artist, and answer it with the file."""
    router = APIRouter(prefix="/page")
    store = FormStore(forms_folder)

    @router.get("/takes/{take_id}/export")
    def show_dialog(take_id: str) -> Response:
        take = require_take(takes, take_id)
        dialog = render(
            "export",
            take=take,
            artist=store.load(FORM, EVERY_WINDOW).get("artist", ""),
            lyrics=sung_words(take.recipe),
            max_chars=MAX_TAG_CHARS,
            max_picture_bytes=MAX_PICTURE_BYTES,
        )
        return HTMLResponse(dialog, headers={"Cache-Control": "no-store"})

    @router.post("/artist", status_code=204)
    def remember_artist(artist: Annotated[str, Body(embed=True)]) -> None:
        store.save(FORM, EVERY_WINDOW, {"artist": clean_tag(artist[:MAX_TAG_CHARS])})

    @router.post("/takes/{take_id}/export")
    def export_song(
        take_id: str,
        *,
        extension: Annotated[TakeExtension, Form()],
        title: Annotated[str, Form()] = "",
        artist: Annotated[str, Form()] = "",
        picture: UploadFile | None = None,
        fade_out_s: Annotated[float, Form()] = 0,
        lyrics: Annotated[bool, Form()] = False,  # a browser sends nothing for a box that is not ticked
        recipe: Annotated[bool, Form()] = False,
    ) -> Response:
        take = require_take(takes, take_id)
        cover = decode_picture(picture.file.read(), picture.filename) if picture and picture.filename else None
        return download_take(take, f".{extension}", ExportOptions(recipe, title, artist, cover, lyrics, fade_out_s))

    return router

"""The routes through which the Narration tab sends and shows a cover (see assets/book.js). They are not public."""

from fastapi import APIRouter, UploadFile
from fastapi.responses import FileResponse, Response

from studio.audio.pictures import decode_picture
from studio.library.narration_inputs import OpenedTexts


def cover_routes(opened: OpenedTexts) -> APIRouter:
    router = APIRouter(prefix="/page/covers")

    @router.post("")
    def add_cover(picture: UploadFile) -> str:
        return opened.add_cover(decode_picture(picture.file.read(), picture.filename or "That file"))

    @router.get("/{key}")
    def show_cover(key: str) -> Response:
        if not (path := opened.find_cover(key)):
            return Response(status_code=204)  # most texts have none, which is no error
        return FileResponse(path, media_type="image/jpeg", headers={"Cache-Control": "no-cache"})

    return router

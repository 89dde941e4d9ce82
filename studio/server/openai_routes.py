"""OpenAI's speech API, and the lists of models and voices."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import TypeAdapter

from studio.app.services import Services
from studio.catalog.cards import cards_for
from studio.core.wording import shortened
from studio.server.openai_requests import MODELS, SpeechRequest
from studio.server.protocol import NotFoundError, body_of, parsed
from studio.server.speech_response import SpeechResponse

REQUEST = TypeAdapter(SpeechRequest)


def openai_routes(services: Services) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/audio/speech")
    async def speech(request: Request) -> Response:
        return SpeechResponse(services, parsed(REQUEST, await body_of(request)))

    @router.get("/models")
    def models() -> dict[str, Any]:
        names = [*(card.id for card in cards_for("speak")), *MODELS]
        return {
            "object": "list",
            "data": [{"id": name, "object": "model", "created": 0, "owned_by": "tonewright"} for name in names],
        }

    @router.get("/models/{name}")
    def model(name: str) -> dict[str, Any]:
        if not (found := next((entry for entry in models()["data"] if entry["id"] == name), None)):
            raise NotFoundError(f"There is no speech model {shortened(name, 40)!r}; GET /v1/models lists them.")
        return found

    @router.get("/audio/voices")
    def voices() -> dict[str, Any]:
        names = ["default", *(voice.name for voice in services.voices.saved())]
        return {"voices": [{"id": name, "name": name} for name in names]}

    return router

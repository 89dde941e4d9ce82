"""OpenAI's speech API, and the lists of models and voices."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import TypeAdapter
from starlette.types import Receive, Scope, Send

from studio.app.services import Services
from studio.audio.live_encoding import LiveEncoder
from studio.catalog.cards import cards_for
from studio.core.errors import FieldError, StudioError
from studio.core.events import WarningEvent
from studio.core.formatting import replace_surrogates, shorten
from studio.library.take import SYNTHETIC_SPEECH
from studio.server.openai_requests import MODELS, SpeechRequest, Translation, translated
from studio.server.protocol import NotFoundError, error_object, parse_request, read_body, status_and_code
from studio.streaming.adapters import AsyncEventQueue
from studio.streaming.events import AudioChunk, Failed, TurnDone

REQUEST = TypeAdapter(SpeechRequest)


def openai_routes(services: Services) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/audio/speech")
    async def speech(request: Request) -> Response:
        return SpeechResponse(services, parse_request(REQUEST, await read_body(request)))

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
            raise NotFoundError(f"There is no speech model {shorten(name, 40)!r}; GET /v1/models lists them.")
        return found

    @router.get("/audio/voices")
    def voices() -> dict[str, Any]:
        names = ["default", *(voice.name for voice in services.voices.saved())]
        return {"voices": [{"id": name, "name": name} for name in names]}

    return router


RATE = 24_000
MAX_WARNINGS, MAX_WARNING = 5, 300  # clients refuse headers of over 16 kB


class SpeechResponse(Response):
    """The headers wait for the first sound, so that a failure before it has its status. One after it cuts the line."""

    def __init__(self, services: Services, request: SpeechRequest) -> None:
        super().__init__()
        self._services, self._request = services, request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        translation, relay = await asyncio.to_thread(self._checked), AsyncEventQueue()
        stream = await asyncio.to_thread(self._services.streams.open, translation.recipe, relay.put)
        speaking = asyncio.create_task(self._speak(relay, translation, stream.resolved.card.id, send))
        leaving = asyncio.ensure_future(receive())  # the body has been read, so this is the disconnect
        try:
            stream.say(self._request.input)
            stream.end_turn()
            await asyncio.wait([speaking, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            speaking.cancel()
            relay.close()
            stream.close()
        if speaking.done():
            speaking.result()

    def _checked(self) -> Translation:
        """The whole text is at hand, so it can be refused or warned of before any wait."""
        try:
            translation = translated(self._services, self._request)
            translation.warnings.extend(
                self._services.resolver.warnings(self._services.resolver.resolve(translation.recipe))
            )
        except FieldError as error:
            error.field = "input" if error.field == "options.text" else error.field
            raise
        return translation

    async def _speak(self, relay: AsyncEventQueue, translation: Translation, model: str, send: Send) -> None:
        as_events, warnings = self._request.stream_format == "sse", translation.warnings
        # libsndfile cannot read a FLAC whose header lacks the length, which is known only at the end.
        whole = not (self._request.stream or as_events) or self._request.response_format == "flac"
        encoder = LiveEncoder(self._request.response_format, RATE, translation.tempo, SYNTHETIC_SPEECH, whole)
        pieces = _encoded(relay, encoder, warnings)
        first = b"".join([piece async for piece in pieces]) if whole else await anext(pieces)
        headers = _headers("text/event-stream" if as_events else encoder.media_type, model, warnings)
        headers += [(b"content-length", b"%d" % len(first))] * (whole and not as_events)
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        async for body in _events(_led_by(first, pieces)) if as_events else _led_by(first, pieces):
            await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})


async def _led_by(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for piece in rest:
        yield piece


async def _events(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """After an error the line is still cut, for clients that pass over events which they do not know."""
    try:
        async for piece in pieces:
            if piece:
                yield _event("speech.audio.delta", audio=base64.b64encode(piece).decode())
    except StudioError as error:
        yield _event("error", error=error_object(*status_and_code(error), str(error)))
        raise
    yield _event("speech.audio.done", usage=dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), 0))


async def _encoded(relay: AsyncEventQueue, encoder: LiveEncoder, warnings: list[str]) -> AsyncIterator[bytes]:
    while not isinstance(event := await relay.get(), TurnDone):
        match event:
            case AudioChunk():
                yield await asyncio.to_thread(encoder.add, event.audio)
            case WarningEvent():
                warnings.append(event.text)
            case Failed():
                raise event.error
    if not event.stats.seconds:
        raise StudioError("The model made no sound for this text; try again.")
    yield await asyncio.to_thread(encoder.finish)


def _headers(media_type: str, model: str, warnings: list[str]) -> list[tuple[bytes, bytes]]:
    told = [
        quote(replace_surrogates(shorten(warning, MAX_WARNING)), safe=" ,;:'()") for warning in dict.fromkeys(warnings)
    ][:MAX_WARNINGS]
    headers = [("content-type", media_type), ("cache-control", "no-store"), ("x-tonewright-model", model)]
    return [
        (name.encode(), value.encode()) for name, value in [*headers, *(("x-tonewright-warning", one) for one in told)]
    ]


def _event(kind: str, **fields: object) -> bytes:
    return f"data: {json.dumps({'type': kind, **fields})}\n\n".encode()

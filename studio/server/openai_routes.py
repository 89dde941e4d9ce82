"""OpenAI's route for speech, `POST /v1/audio/speech`."""

import asyncio
import base64
from collections.abc import AsyncIterator

import numpy as np
from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import TypeAdapter
from starlette.types import Receive, Scope, Send

from studio.audio.live_encoding import MEDIA_TYPES, LiveEncoder
from studio.core.errors import FieldError, StudioError
from studio.core.events import Audio, WarningEvent, WordTime
from studio.jobs.resolve import RecipeResolver
from studio.library.take import SYNTHETIC_SPEECH
from studio.server.openai_requests import SpeechRecipes, SpeechRequest, TranslatedRequest
from studio.server.openapi import file_answers, json_body
from studio.server.protocol import (
    EVENT_STREAM,
    error_event,
    parse_request,
    read_body,
    result_headers,
    server_sent_event,
)
from studio.speech.options import NothingToSayError
from studio.streaming.adapters import AsyncEventQueue
from studio.streaming.events import AudioChunk, Failed, TurnDone, TurnStats, WordsTimed
from studio.streaming.service import StreamService

SPEECH_REQUEST = TypeAdapter(SpeechRequest)
SAMPLE_RATE = 24_000
SILENCE_S = 0.3

Part = bytes | WordsTimed


def speech_routes(recipes: SpeechRecipes, resolver: RecipeResolver, streams: StreamService) -> APIRouter:
    router = APIRouter(prefix="/v1")

    def prepare_response(request: SpeechRequest) -> Response:
        """Check the whole text at once, so that it can be refused or warned about before any wait."""
        translated = recipes.translate(request)
        try:
            translated.warnings.extend(resolver.warnings(resolver.resolve(translated.recipe)))
        except NothingToSayError:
            translated.warnings.append("The text has no words, so the answer is a moment of silence.")
            return SilentResponse(streams, request, translated)
        except FieldError as error:
            if error.field == "options.text":
                error.field = "input"
            raise
        return SpeechResponse(streams, request, translated)

    answers = file_answers([*MEDIA_TYPES.values(), EVENT_STREAM])

    @router.post("/audio/speech", response_class=Response, responses=answers, openapi_extra=json_body(SpeechRequest))
    async def create_speech(http_request: Request) -> Response:
        """Speak a text. The answer starts with the first sound."""
        request = parse_request(SPEECH_REQUEST, await read_body(http_request))
        return await asyncio.to_thread(prepare_response, request)

    return router


class SpeechResponse(Response):
    """Speaks a request's text and sends the audio as a streamed file, a whole file or server-sent events.

    The headers wait for the first audio, so a failure before it gets its HTTP status. A failure after it aborts the
    connection. Synthesis stops when the client disconnects.
    """

    def __init__(self, streams: StreamService, request: SpeechRequest, translated: TranslatedRequest) -> None:
        super().__init__()
        self._streams = streams
        self._request = request
        self._translated = translated

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        events = AsyncEventQueue()
        stream = await asyncio.to_thread(self._streams.open, self._translated.recipe, events.put)
        sending = asyncio.create_task(self._send_audio(events, stream.resolved.card.id, send))
        disconnect = asyncio.ensure_future(receive())  # the body has been read, so nothing else can arrive
        try:
            if self._request.word_times:
                stream.report_word_times()
            stream.say(self._request.input)
            stream.end_turn()
            await asyncio.wait([sending, disconnect], return_when=asyncio.FIRST_COMPLETED)
        finally:
            disconnect.cancel()
            sending.cancel()
            events.close()
            stream.close()
        if sending.done():
            sending.result()

    async def _send_audio(self, events: AsyncEventQueue, model: str, send: Send) -> None:
        request = self._request
        warnings = self._translated.warnings
        is_sse = request.stream_format == "sse"
        # libsndfile cannot read a FLAC whose header lacks the length, which is known only at the end.
        is_whole_file = not (request.stream or is_sse) or request.response_format == "flac"
        encoder = LiveEncoder(
            request.response_format, SAMPLE_RATE, self._translated.tempo, SYNTHETIC_SPEECH, is_whole_file
        )
        parts = _encode_turn(events, encoder, warnings)
        first = [part async for part in parts] if is_whole_file else [await anext(parts)]

        media_type = EVENT_STREAM if is_sse else encoder.media_type
        headers = [(b"content-type", media_type.encode()), *result_headers(model, warnings)]
        if is_whole_file and not is_sse:
            headers.append((b"content-length", b"%d" % sum(len(part) for part in first if isinstance(part, bytes))))
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        parts = _prepend(first, parts)
        async for body in _as_server_sent_events(parts, self._translated.tempo) if is_sse else parts:
            await send({"type": "http.response.body", "body": body, "more_body": True})
        await send({"type": "http.response.body"})


class SilentResponse(SpeechResponse):
    """Answers a text that has no words with a short silence, for which no model is loaded.

    Chat clients send a reply piece by piece, and an error for a lone emoji would end the reading.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        silence = Audio(np.zeros((1, round(SILENCE_S * SAMPLE_RATE)), np.float32), SAMPLE_RATE)
        stats = TurnStats(turn=1, seconds=SILENCE_S)
        events = AsyncEventQueue()
        events.put(AudioChunk(silence, stats))
        events.put(TurnDone(stats))
        await self._send_audio(events, str(self._translated.recipe.model), send)


async def _encode_turn(events: AsyncEventQueue, encoder: LiveEncoder, warnings: list[str]) -> AsyncIterator[Part]:
    """Yield one turn's encoded audio and any word times, and add the turn's warnings to `warnings`."""
    while not isinstance(event := await events.get(), TurnDone):
        match event:
            case AudioChunk():
                yield await asyncio.to_thread(encoder.add, event.audio)
            case WordsTimed():
                yield event
            case WarningEvent():
                warnings.append(event.text)
            case Failed():
                raise event.error
    if not event.stats.seconds:
        raise StudioError("The model made no sound for this text; try again.")
    yield await asyncio.to_thread(encoder.finish)


async def _prepend(first: list[Part], rest: AsyncIterator[Part]) -> AsyncIterator[Part]:
    for part in first:
        yield part
    async for part in rest:
        yield part


async def _as_server_sent_events(parts: AsyncIterator[Part], tempo: float) -> AsyncIterator[bytes]:
    try:
        async for part in parts:
            if isinstance(part, WordsTimed):
                stretched = (
                    WordTime(word.word, round(word.start_s / tempo, 3), round(word.end_s / tempo, 3))
                    for word in part.words
                )
                yield server_sent_event("speech.audio.words", words=[word.as_dict() for word in stretched])
            elif part:
                yield server_sent_event("speech.audio.delta", audio=base64.b64encode(part).decode())
    except StudioError as error:
        yield error_event(error)
        raise  # abort the connection too, for clients that ignore unknown events
    usage = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
    yield server_sent_event("speech.audio.done", usage=usage)

"""The speech WebSocket, `/v1/audio/stream`, which takes text deltas and returns PCM audio."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from studio.audio.live_encoding import LiveEncoder
from studio.core.errors import BusyError, InputError, StudioError
from studio.library.takes import TakeLibrary
from studio.server.openai_requests import SpeechRecipes
from studio.server.protocol import TooLargeError, parse_request
from studio.server.socket_messages import (
    CLIENT_MESSAGE,
    ClientMessage,
    CommandMessage,
    StartMessage,
    TextMessage,
    UserMessage,
    event_message,
)
from studio.streaming.adapters import AsyncEventQueue
from studio.streaming.events import (
    AudioChunk,
    EventHandler,
    Failed,
    Interrupted,
    Ready,
    StreamEvent,
    TurnDone,
    WordsTimed,
)
from studio.streaming.recorder import SessionRecorder, delete_temporary_sessions
from studio.streaming.service import StreamService
from studio.streaming.stream import MAX_BACKLOG_CHARS, Stream

DISCONNECT_ERRORS = (WebSocketDisconnect, RuntimeError)  # Starlette raises the second on sending to a closed socket
CLOSE_TOO_BIG = 1009
CLOSE_TRY_AGAIN_LATER = 1013
MAX_SOCKETS = 256  # including those that have not started a stream
BYTES_PER_SAMPLE = 2

StreamOpener = Callable[[StartMessage, EventHandler], Stream]


def speech_socket_routes(recipes: SpeechRecipes, streams: StreamService, takes: TakeLibrary) -> APIRouter:
    router = APIRouter()
    connections: set[SocketConnection] = set()
    delete_temporary_sessions(takes)

    def open_stream(start: StartMessage, on_event: EventHandler) -> Stream:
        recipe = recipes.build(start.model, start.voice, start.options)
        stream = streams.open(recipe, on_event)
        if start.word_times:
            stream.report_word_times()
        if start.is_from_page:
            stream.record_to(SessionRecorder.for_page(takes))
        elif start.keep:
            stream.record_to(SessionRecorder.temporary(takes))
        return stream

    @router.websocket("/v1/audio/stream")
    async def stream_speech(socket: WebSocket) -> None:
        await socket.accept()
        connection = SocketConnection(socket, open_stream)
        connections.add(connection)
        try:
            with suppress(*DISCONNECT_ERRORS):
                if len(connections) <= MAX_SOCKETS:
                    await connection.serve()
                else:
                    await connection.refuse_as_busy()
        finally:
            connections.remove(connection)
            connection.close_stream()

    return router


class StreamForwarder:
    """Sends one stream's events to a WebSocket: audio as binary PCM frames, and everything else as JSON.

    It also interrupts and closes the stream, so that it can drop the audio that is still waiting to be sent.
    """

    def __init__(self, socket: WebSocket, start: StartMessage, stream: Stream, events: AsyncEventQueue) -> None:
        self.start = start
        self.stream = stream
        self._socket = socket
        self._events = events
        self._encoder = LiveEncoder("pcm", start.rate)
        self._pending_interruptions = 0  # while there are any, audio that was already queued is dropped
        self._task = asyncio.create_task(self._forward())

    def interrupt(self) -> None:
        self._pending_interruptions += 1
        self.stream.interrupt()

    def close(self) -> None:
        self._task.cancel()
        self._events.close()
        self.stream.close()

    async def _forward(self) -> None:
        with suppress(*DISCONNECT_ERRORS):
            while True:
                event = await self._events.get()
                if not (self._pending_interruptions and isinstance(event, AudioChunk | WordsTimed | TurnDone)):
                    await self._send(event)

    async def _send(self, event: StreamEvent) -> None:
        match event:
            case AudioChunk():
                await self._send_pcm(self._encoder.add(event.audio))
            case TurnDone():
                await self._send_pcm(self._restart_encoder())
            case Interrupted():
                self._restart_encoder()
                self._pending_interruptions -= 1
        message = self._ready_message() if isinstance(event, Ready) else event_message(event, self.start.is_from_page)
        await _send_json(self._socket, message)

    def _restart_encoder(self) -> bytes:
        """Prepare the encoder for a new turn, and return the audio that it still held."""
        tail = self._encoder.finish()
        self._encoder = LiveEncoder("pcm", self.start.rate)
        return tail

    async def _send_pcm(self, pcm: bytes) -> None:
        """Send audio in frames of a second at most, since clients limit the size of a frame."""
        frame_bytes = BYTES_PER_SAMPLE * self.start.rate
        for offset in range(0, len(pcm), frame_bytes):
            await self._socket.send_bytes(pcm[offset : offset + frame_bytes])

    def _ready_message(self) -> dict[str, Any]:
        return {
            "type": "ready",
            "model": self.stream.resolved.card.id,
            "rate": self.start.rate,
            "format": "s16le",
            "expected_rtf": round(self.stream.expected_rtf, 3),
        }


class SocketConnection:
    """Reads one WebSocket client's messages and applies them to its stream, which a new `start` message replaces."""

    def __init__(self, socket: WebSocket, open_stream: StreamOpener) -> None:
        self._socket = socket
        self._open_stream = open_stream
        self._forwarder: StreamForwarder | None = None
        self._is_from_page = False
        self._has_tried_to_start = False  # after a refused start, text must not be spoken in the default voice

    async def serve(self) -> None:
        """Handle messages until the client disconnects. A bad message gets an error, and the socket stays open."""
        while (frame := await self._socket.receive())["type"] != "websocket.disconnect":
            try:
                if frame.get("text") is None:
                    raise InputError("Messages to the studio are JSON in text frames; see docs/api.md.")
                await self._handle(parse_request(CLIENT_MESSAGE, frame["text"]))
            except StudioError as error:
                await _send_json(self._socket, event_message(Failed(error), self._is_from_page))
                if isinstance(error, TooLargeError):  # carrying on would join the words around the dropped text
                    await self._socket.close(CLOSE_TOO_BIG)
                    return

    async def refuse_as_busy(self) -> None:
        busy = BusyError(f"The studio is busy with its limit of {MAX_SOCKETS} open sockets; close one first.")
        await _send_json(self._socket, event_message(Failed(busy)))
        await self._socket.close(CLOSE_TRY_AGAIN_LATER)

    def close_stream(self) -> None:
        if self._forwarder:
            self._forwarder.close()
            self._forwarder = None

    async def _handle(self, message: ClientMessage) -> None:
        if isinstance(message, StartMessage):
            await self._start(message)
            return
        if not self._has_tried_to_start:
            await self._start(StartMessage())
        if not self._forwarder:
            raise InputError("No voice is started, since the last 'start' was refused; send another first.")
        stream = self._forwarder.stream
        if stream.full or (isinstance(message, TextMessage) and len(message.text) > MAX_BACKLOG_CHARS):
            raise TooLargeError(f"Over {MAX_BACKLOG_CHARS:,} characters are waiting; send text as it is spoken.")
        match message:
            case TextMessage():
                stream.say(message.text)
            case UserMessage():
                stream.reply_to(message.text, message.decode_audio())
            case CommandMessage(type="interrupt"):
                self._forwarder.interrupt()
            case CommandMessage(type="flush"):
                stream.flush()
            case CommandMessage(type="end"):
                stream.end_turn()
            case CommandMessage(type="save"):
                stream.save()

    async def _start(self, start: StartMessage) -> None:
        """Open a stream with these settings. Repeating the current ones only makes sure that the model is loaded."""
        if not (self._forwarder and self._forwarder.start == start):
            self.close_stream()
            self._has_tried_to_start = True
            self._is_from_page = start.is_from_page
            events = AsyncEventQueue()
            stream = await asyncio.to_thread(self._open_stream, start, events.put)
            self._forwarder = StreamForwarder(self._socket, start, stream, events)
        self._forwarder.stream.warm_up()


async def _send_json(socket: WebSocket, message: dict[str, Any]) -> None:
    await socket.send_text(json.dumps(message))

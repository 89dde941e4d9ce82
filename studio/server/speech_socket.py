"""`/v1/audio/stream`: deltas in, PCM out."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from studio.app.services import Services
from studio.audio.live_encoding import LiveEncoder
from studio.core.errors import BusyError, InputError, StudioError
from studio.server.openai_requests import speech_recipe
from studio.server.protocol import TooLargeError, parse_request
from studio.server.socket_messages import (
    CLIENT_MESSAGE,
    ClientMessage,
    StartMessage,
    TextMessage,
    UserMessage,
    event_message,
)
from studio.streaming.adapters import AsyncEventQueue
from studio.streaming.events import AudioChunk, Failed, Interrupted, Ready, StreamEvent, TurnDone
from studio.streaming.recorder import SessionRecorder, delete_temporary_sessions
from studio.streaming.stream import MAX_BACKLOG_CHARS, Stream

GONE = (WebSocketDisconnect, RuntimeError)  # Starlette raises the second on sending to a closed socket
TOO_BIG, TRY_AGAIN_LATER = 1009, 1013
MAX_SOCKETS = 256  # with those that have started no stream


def speech_socket(services: Services) -> APIRouter:
    router, clients = APIRouter(), set[Client]()
    delete_temporary_sessions(services.takes)

    @router.websocket("/v1/audio/stream")
    async def stream(socket: WebSocket) -> None:
        await socket.accept()
        clients.add(client := Client(services, socket))
        try:
            with suppress(*GONE):
                await (client.serve() if len(clients) <= MAX_SOCKETS else client.turn_away())
        finally:
            clients.remove(client)
            client.leave()

    return router


class Session:
    """One model and voice: a stream, and the task that sends on what it tells."""

    def __init__(self, socket: WebSocket, start: StartMessage, stream: Stream, relay: AsyncEventQueue) -> None:
        self.start, self.stream, self._socket, self._relay = start, stream, socket, relay
        self._encoder, self._interruptions = LiveEncoder("pcm", start.rate), 0
        self._forwarding = asyncio.create_task(self._forward())

    def interrupt(self) -> None:
        self._interruptions += 1
        self.stream.interrupt()

    def close(self) -> None:
        self._forwarding.cancel()
        self._relay.close()
        self.stream.close()

    async def _forward(self) -> None:
        with suppress(*GONE):
            while True:
                event = await self._relay.get()
                if not (self._interruptions and isinstance(event, AudioChunk | TurnDone)):
                    await self._send(event)

    async def _send(self, event: StreamEvent) -> None:
        if isinstance(event, AudioChunk):
            await self._send_pcm(self._encoder.add(event.audio))
        elif isinstance(event, TurnDone | Interrupted):
            rest, self._encoder = self._encoder.finish(), LiveEncoder("pcm", self.start.rate)
            self._interruptions -= isinstance(event, Interrupted)
            await self._send_pcm(rest if isinstance(event, TurnDone) else b"")
        await _send_json(
            self._socket, self._ready() if isinstance(event, Ready) else event_message(event, self.start.is_from_page)
        )

    async def _send_pcm(self, pcm: bytes) -> None:
        """In frames of a second at most, since clients limit their size."""
        for start in range(0, len(pcm), size := 2 * self.start.rate):
            await self._socket.send_bytes(pcm[start : start + size])

    def _ready(self) -> dict[str, Any]:
        model, rtf = self.stream.resolved.card.id, round(self.stream.expected_rtf, 3)
        return {"type": "ready", "model": model, "rate": self.start.rate, "format": "s16le", "expected_rtf": rtf}


class Client:
    def __init__(self, services: Services, socket: WebSocket) -> None:
        self._services, self._socket = services, socket
        self._session: Session | None = None
        self._is_from_page = False
        self._refused = False  # its text must not be spoken in some other voice

    async def serve(self) -> None:
        while (frame := await self._socket.receive())["type"] != "websocket.disconnect":
            try:
                if frame.get("text") is None:
                    raise InputError("Messages to the studio are JSON in text frames; see docs/api.md.")
                await self._obey(parse_request(CLIENT_MESSAGE, frame["text"]))
            except StudioError as error:
                await _send_json(self._socket, event_message(Failed(error), self._is_from_page))
                if isinstance(error, TooLargeError):  # or the words on either side of it would be joined
                    await self._socket.close(TOO_BIG)
                    return

    async def turn_away(self) -> None:
        busy = BusyError(f"The studio is busy with its limit of {MAX_SOCKETS} open sockets; close one first.")
        await _send_json(self._socket, event_message(Failed(busy)))
        await self._socket.close(TRY_AGAIN_LATER)

    def leave(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    async def _obey(self, message: ClientMessage) -> None:
        if isinstance(message, StartMessage):
            await self._start(message)
            return
        if not (self._session or self._refused):
            await self._start(StartMessage())
        if not (session := self._session):
            raise InputError("No voice is started, since the last 'start' was refused; send another first.")
        stream = session.stream
        if stream.full or (isinstance(message, TextMessage) and len(message.text) > MAX_BACKLOG_CHARS):
            raise TooLargeError(f"Over {MAX_BACKLOG_CHARS:,} characters are waiting; send text as it is spoken.")
        if isinstance(message, TextMessage):
            stream.say(message.text)
        elif isinstance(message, UserMessage):
            stream.reply_to(message.text, message.decode_audio())
        elif message.type == "interrupt":
            session.interrupt()
        else:
            {"flush": stream.flush, "end": stream.end_turn, "save": stream.save}[message.type]()

    async def _start(self, start: StartMessage) -> None:
        """The same again only makes sure that the model is loaded."""
        if not (self._session and self._session.start == start):
            self.leave()
            self._refused, self._is_from_page, relay = True, start.is_from_page, AsyncEventQueue()
            self._session = Session(self._socket, start, await asyncio.to_thread(self._open, start, relay), relay)
        self._session.stream.warm_up()

    def _open(self, start: StartMessage, relay: AsyncEventQueue) -> Stream:
        recipe = speech_recipe(self._services, start.model, start.voice, start.options)
        stream, library = self._services.streams.open(recipe, relay.put), self._services.takes
        if start.keep:
            stream.record_to(
                SessionRecorder.for_page(library) if start.is_from_page else SessionRecorder.temporary(library)
            )
        return stream


async def _send_json(socket: WebSocket, message: dict[str, Any]) -> None:
    await socket.send_text(json.dumps(message))

"""From a stream's thread to the server's event loop. A client that reads slowly slows its own stream only."""

import asyncio
import threading
from contextlib import suppress

from studio.streaming.events import StreamEvent

PIECES_AHEAD = 4


class Relay:
    def __init__(self) -> None:
        self._loop, self._queue = asyncio.get_running_loop(), asyncio.Queue[StreamEvent]()
        self._room, self._closed = threading.Semaphore(PIECES_AHEAD), False

    def tell(self, news: StreamEvent) -> None:
        if not self._closed and self._room.acquire():
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._queue.put_nowait, news)

    async def next(self) -> StreamEvent:
        news = await self._queue.get()
        self._room.release()
        return news

    def close(self) -> None:
        self._closed = True
        self._room.release()

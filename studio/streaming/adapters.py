"""One turn of a stream as a generator, for Python programs."""

import asyncio
import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from queue import Empty, Full, Queue

from studio.core.errors import InputError, StoppedError
from studio.core.events import Audio, WarningEvent
from studio.speech.options import NOTHING_TO_SAY
from studio.streaming.events import AudioChunk, EventHandler, Failed, StreamEvent, TurnDone
from studio.streaming.stream import Stream

PIECES_AHEAD = 4  # so that a caller who plays each one as it comes hears no gap
GLANCE_S = 0.2  # how often a wait looks up, to notice Ctrl-C or a closed stream


def iterate_audio(open_stream: Callable[[EventHandler], Stream], deltas: Iterable[str]) -> Generator[Audio, None, None]:
    if not isinstance(deltas, Iterable):
        raise InputError("The deltas must be an ordinary iterable of texts; from async code, use the socket.")
    ahead: Queue[StreamEvent | BaseException] = Queue(PIECES_AHEAD)
    abandoned = threading.Event()

    def on_event(event: StreamEvent | BaseException) -> None:
        while not abandoned.is_set():
            with suppress(Full):
                ahead.put(event, timeout=GLANCE_S)
                return

    with closing(open_stream(on_event)) as stream:
        try:
            stream.warm()
            threading.Thread(target=_feed, args=(stream, deltas, on_event), name="deltas", daemon=True).start()
            while not isinstance(event := _next(ahead, stream), TurnDone):
                match event:
                    case AudioChunk():
                        yield event.audio
                    case WarningEvent():
                        warnings.warn(event.text, stacklevel=2)
                    case Failed():
                        raise event.error
                    case BaseException():
                        raise event
        finally:
            abandoned.set()
    if not event.figures.seconds:
        raise InputError(NOTHING_TO_SAY)


def _next(ahead: Queue[StreamEvent | BaseException], stream: Stream) -> StreamEvent | BaseException:
    while not stream.closed:
        with suppress(Empty):
            return ahead.get(timeout=GLANCE_S)
    return StoppedError("The studio was closed before the speech ended.")


def _feed(stream: Stream, deltas: Iterable[str], on_event: Callable[[BaseException], None]) -> None:
    try:
        for delta in deltas:
            if not isinstance(delta, str | None):  # OpenAI's chat deltas may be None
                raise InputError(f"A delta must be text, not {type(delta).__name__}; pass strings only.")
            stream.say(delta or "")
            stream.wait_for_room()
            if stream.closed:
                return
        stream.end()
    except BaseException as error:  # noqa: BLE001
        on_event(error)


class AsyncEventQueue:
    def __init__(self) -> None:
        self._loop, self._queue = asyncio.get_running_loop(), asyncio.Queue[StreamEvent]()
        self._room, self._closed = threading.Semaphore(PIECES_AHEAD), False

    def put(self, event: StreamEvent) -> None:
        if not self._closed and self._room.acquire():
            with suppress(RuntimeError):  # the server has stopped
                self._loop.call_soon_threadsafe(self._queue.put_nowait, event)

    async def next(self) -> StreamEvent:
        event = await self._queue.get()
        self._room.release()
        return event

    def close(self) -> None:
        self._closed = True
        self._room.release()

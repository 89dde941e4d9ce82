"""Adapters that turn a stream's callback into a generator, for `Studio.stream`, or a queue, for asyncio.

Both buffer only a few events, so a slow consumer pauses its own stream and no other (backpressure).
"""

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

MAX_BUFFERED_EVENTS = 4  # enough that a consumer who plays each chunk as it comes hears no gap
POLL_INTERVAL_S = 0.2  # how often a wait checks for Ctrl-C or a closed stream


class AsyncEventQueue:
    """Carries events from a stream's thread to the asyncio event loop on which the queue was created."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._events = asyncio.Queue[StreamEvent]()
        self._free_slots = threading.Semaphore(MAX_BUFFERED_EVENTS)
        self._closed = False

    def put(self, event: StreamEvent) -> None:
        """Add an event from the stream's thread, blocking while the queue is full."""
        if not self._closed and self._free_slots.acquire():
            with suppress(RuntimeError):  # the event loop has stopped
                self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    async def get(self) -> StreamEvent:
        event = await self._events.get()
        self._free_slots.release()
        return event

    def close(self) -> None:
        """Unblock the stream's thread, and drop any later events."""
        self._closed = True
        self._free_slots.release()


def iterate_audio(open_stream: Callable[[EventHandler], Stream], deltas: Iterable[str]) -> Generator[Audio, None, None]:
    """Speak `deltas` as one turn and yield its audio. Another thread reads the deltas, so audio never waits on them."""
    if not isinstance(deltas, Iterable):
        raise InputError("The deltas must be an ordinary iterable of texts; from async code, use the socket.")
    events: Queue[StreamEvent | BaseException] = Queue(MAX_BUFFERED_EVENTS)
    abandoned = threading.Event()

    def put(event: StreamEvent | BaseException) -> None:
        while not abandoned.is_set():
            with suppress(Full):
                events.put(event, timeout=POLL_INTERVAL_S)
                return

    with closing(open_stream(put)) as stream:
        try:
            stream.warm_up()
            threading.Thread(target=_feed_deltas, args=(stream, deltas, put), name="deltas", daemon=True).start()
            while not isinstance(event := _next_event(events, stream), TurnDone):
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
    if not event.stats.seconds:
        raise InputError(NOTHING_TO_SAY)


def _next_event(events: Queue[StreamEvent | BaseException], stream: Stream) -> StreamEvent | BaseException:
    while not stream.closed:
        with suppress(Empty):
            return events.get(timeout=POLL_INTERVAL_S)
    return StoppedError("The studio was closed before the speech ended.")


def _feed_deltas(stream: Stream, deltas: Iterable[str], on_error: Callable[[BaseException], None]) -> None:
    try:
        for delta in deltas:
            if not isinstance(delta, str | None):  # OpenAI's chat deltas may be None
                raise InputError(f"A delta must be text, not {type(delta).__name__}; pass strings only.")
            stream.say(delta or "")
            stream.wait_until_not_full()
            if stream.closed:
                return
        stream.end_turn()
    except BaseException as error:  # noqa: BLE001
        on_error(error)

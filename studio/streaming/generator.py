"""One turn of a stream as a generator, for Python programs."""

import threading
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from queue import Empty, Full, Queue

from studio.core.errors import InputError, StoppedError
from studio.core.events import Audio, WarningEvent
from studio.speech.options import NOTHING_TO_SAY
from studio.streaming.events import Failed, Sound, StreamEvent, Tell, TurnDone
from studio.streaming.stream import Stream

PIECES_AHEAD = 4  # so that a caller who plays each one as it comes hears no gap
GLANCE_S = 0.2  # how often a wait looks up, to notice Ctrl-C or a closed stream


def pulled(open_stream: Callable[[Tell], Stream], deltas: Iterable[str]) -> Generator[Audio, None, None]:
    if not isinstance(deltas, Iterable):
        raise InputError("The deltas must be an ordinary iterable of texts; from async code, use the socket.")
    ahead: Queue[StreamEvent | BaseException] = Queue(PIECES_AHEAD)
    abandoned = threading.Event()

    def tell(news: StreamEvent | BaseException) -> None:
        while not abandoned.is_set():
            with suppress(Full):
                ahead.put(news, timeout=GLANCE_S)
                return

    with closing(open_stream(tell)) as stream:
        try:
            stream.warm()
            threading.Thread(target=_feed, args=(stream, deltas, tell), name="deltas", daemon=True).start()
            while not isinstance(news := _next(ahead, stream), TurnDone):
                match news:
                    case Sound():
                        yield news.audio
                    case WarningEvent():
                        warnings.warn(news.text, stacklevel=2)
                    case Failed():
                        raise news.error
                    case BaseException():
                        raise news
        finally:
            abandoned.set()
    if not news.figures.seconds:
        raise InputError(NOTHING_TO_SAY)


def _next(ahead: Queue[StreamEvent | BaseException], stream: Stream) -> StreamEvent | BaseException:
    while not stream.closed:
        with suppress(Empty):
            return ahead.get(timeout=GLANCE_S)
    return StoppedError("The studio was closed before the speech ended.")


def _feed(stream: Stream, deltas: Iterable[str], tell: Callable[[BaseException], None]) -> None:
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
        tell(error)

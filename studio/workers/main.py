"""This is the worker process, which holds one loaded model and exits when its channel closes."""

import ctypes
import os
import platform
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import cast

import psutil

from studio.core.errors import StoppedError, StudioError, to_studio_error
from studio.core.events import Event, Pipeline, ProgressCallback
from studio.core.log import logger
from studio.core.plan import Plan
from studio.engines.base import Engine
from studio.engines.cache import CompiledCache
from studio.engines.fallbacks import MixedEngine
from studio.speech.conversation import Conversation, PassageByPassage
from studio.speech.listening import Listener
from studio.speech.recitation import recite_passages
from studio.workers.channel import (
    MAX_CACHES,
    AlignRequest,
    BatchRequest,
    Channel,
    CheckRequest,
    ClipsRequest,
    FinalReply,
    ForgetStream,
    LoadRequest,
    RunRequest,
    StopRequest,
    StreamRequest,
    WorkRequest,
)
from studio.workers.self_check import SelfCheck

IDLE_S = 2  # after this long without a request, freed memory goes back to the system
Request = LoadRequest | CheckRequest | WorkRequest | ForgetStream


def make_engine(plan: Plan, model: str, cache: CompiledCache, on_progress: ProgressCallback) -> Engine:
    """Create the plan's engine, importing only the framework that it needs."""
    if plan.engine == "torch":
        from studio.engines.torch.engine import TorchEngine

        return TorchEngine(plan)
    if plan.engine == "mlx":
        from studio.engines.mlx.engine import MlxEngine

        return MlxEngine(plan, model, cache, on_progress)
    from studio.engines.openvino.engine import OpenVinoEngine

    return OpenVinoEngine(plan, model, cache, on_progress)


class Conversations:
    """This class keeps a worker's state for each open stream, such as its KV cache, between requests."""

    def __init__(self) -> None:
        self._by_stream: dict[str, Conversation] = {}  # least recently used first
        self._mid_turn: set[str] = set()

    def say(self, pipeline: Pipeline, request: StreamRequest) -> Iterator[Event]:
        """Speak the next piece of a stream. A stream that was evicted between turns starts again from its voice."""
        if (conversation := self._by_stream.pop(request.stream, None)) is None:
            if not request.chunk.opens:
                raise StudioError("The model was needed for other work in the middle of this turn; send it again.")
            converse = getattr(pipeline, "converse", None)
            arguments = request.options, request.clips
            conversation = converse(*arguments) if converse else PassageByPassage(pipeline.run, *arguments)
        self._by_stream[request.stream] = conversation
        if request.options.TAKES_DELTAS and len(self._by_stream) > MAX_CACHES:
            others = list(self._by_stream)[:-1]
            # Evict the oldest stream that is between turns, or else the oldest of all.
            self.forget(min(others, key=lambda stream: stream in self._mid_turn))
        if request.chunk.closes:
            self._mid_turn.discard(request.stream)
        else:
            self._mid_turn.add(request.stream)
        return conversation.say(request.chunk)

    def forget(self, stream: str) -> None:
        self._by_stream.pop(stream, None)
        self._mid_turn.discard(stream)


class WorkerServer:
    """The main loop of a worker process, which serves the studio's requests one at a time."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._requests: SimpleQueue[Request] = SimpleQueue()
        self._stop = threading.Event()
        self._engine: Engine
        self._pipeline: Pipeline
        self._conversations = Conversations()

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while request := self._next_request():
            match request:
                case ForgetStream():
                    self._conversations.forget(request.stream)
                case LoadRequest():
                    self._channel.send(_catch_errors(partial(self._load, request)))
                case CheckRequest():
                    self._channel.send(_catch_errors(partial(self._check, request.load, request.trial)))
                case _:
                    self._channel.send(_catch_errors(partial(self._run, request)))

    def _next_request(self) -> Request:
        try:
            return self._requests.get(timeout=IDLE_S)
        except Empty:
            _return_freed_memory()
        return self._requests.get()

    def _listen(self) -> None:
        """Queue incoming requests on a separate thread, so that a stop is noticed during a run."""
        while message := self._channel.receive():
            if isinstance(message, StopRequest):
                self._stop.set()
                continue
            if not isinstance(message, ForgetStream):
                self._stop.clear()
            self._requests.put(message)
        os._exit(0)  # even in the middle of a step, since the studio is gone

    def _load(self, request: LoadRequest) -> FinalReply:
        self._engine = self._new_engine(request)
        self._pipeline = _load_pipeline(request, self._engine)
        return FinalReply(compile_s=self._engine.compile_s)

    def _check(self, load: LoadRequest, trial: RunRequest) -> FinalReply:
        load_pipeline = partial(_load_pipeline, load)
        new_engine = partial(self._new_engine, load)
        check = SelfCheck(load_pipeline, new_engine, load.plan, load.stage_plans, self._send_event, self._channel.send)
        return FinalReply(verdict=check.run(trial))

    def _new_engine(self, load: LoadRequest) -> Engine:
        new_engine = partial(
            make_engine, model=load.model, cache=CompiledCache(load.cache), on_progress=self._send_event
        )
        return MixedEngine(load.plan, load.stage_plans, new_engine) if load.stage_plans else new_engine(load.plan)

    def _run(self, request: WorkRequest) -> FinalReply:
        before_s = self._engine.compile_s  # a rarely used stage is built when a request first needs it
        if isinstance(request, StreamRequest):
            events = self._conversations.say(self._pipeline, request)
        elif isinstance(request, BatchRequest):
            events = recite_passages(self._pipeline, request.options, request.clips)
        elif isinstance(request, ClipsRequest):
            events = cast(Listener, self._pipeline).hear_clips(request.clips)
        elif isinstance(request, AlignRequest):
            events = cast(Listener, self._pipeline).align(request.clip, request.text)
        else:
            events = self._pipeline.run(request.options, request.source, request.raw)
        for event in events:
            self._send_event(event)
        return FinalReply(compile_s=self._engine.compile_s - before_s)

    def _send_event(self, event: Event) -> None:
        if self._stop.is_set():
            raise StoppedError
        self._channel.send(event)


def _load_pipeline(request: LoadRequest, engine: Engine) -> Pipeline:
    return import_module(f"studio.families.{request.family}.pipeline").load(request.folder, engine)


def _catch_errors(work: Callable[[], FinalReply]) -> FinalReply:
    try:
        return work()
    except StudioError as error:
        return FinalReply(error)
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        return FinalReply(to_studio_error(error), healthy=False)


def _open_channel() -> Channel:
    """Take over stdin and stdout as the channel. What a library prints then goes to stderr, which is logged."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return channel


def _return_freed_memory() -> None:
    """Return freed heap to the system. glibc keeps any that lies below a live block, such as a cached kernel."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _lower_priority() -> None:
    """Lower this process's priority, so that the computer stays usable while every core is busy."""
    with suppress(psutil.Error):
        process = psutil.Process()
        process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or max(process.nice(), 5))


if __name__ == "__main__":
    logger.enable("studio")
    _lower_priority()
    WorkerServer(_open_channel()).serve()

"""The process that holds one loaded model. It exits when its channel closes."""

import ctypes
import os
import platform
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import Empty, SimpleQueue

import psutil

from studio.core.errors import StoppedError, StudioError, to_studio_error
from studio.core.events import Event, Pipeline, ProgressCallback
from studio.core.log import logger
from studio.core.plan import Plan
from studio.engines.base import Engine
from studio.engines.cache import CompiledCache
from studio.engines.fallbacks import MixedEngine
from studio.speech.recitation import recite_passages
from studio.workers.channel import (
    BatchRequest,
    Channel,
    CheckRequest,
    FinalReply,
    ForgetStream,
    LoadRequest,
    RunRequest,
    StopRequest,
    StreamRequest,
)
from studio.workers.conversations import Conversations
from studio.workers.self_check import SelfCheck

IDLE_S = 2  # after which the next request is not taken to be on its way
Request = LoadRequest | CheckRequest | RunRequest | BatchRequest | StreamRequest | ForgetStream


def make_engine(plan: Plan, model: str, cache: CompiledCache, report: ProgressCallback) -> Engine:
    if plan.engine == "torch":
        from studio.engines.torch.engine import TorchEngine

        return TorchEngine(plan)
    if plan.engine == "mlx":
        from studio.engines.mlx.engine import MlxEngine

        return MlxEngine(plan, model, cache, report)
    from studio.engines.openvino.engine import OpenVinoEngine

    return OpenVinoEngine(plan, model, cache, report)


class WorkerServer:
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
                    self._channel.send(_outcome(partial(self._load, request)))
                case CheckRequest():
                    self._channel.send(_outcome(partial(self._check, request.load, request.trial)))
                case _:
                    self._channel.send(_outcome(partial(self._run, request)))

    def _next_request(self) -> Request:
        try:
            return self._requests.get(timeout=IDLE_S)
        except Empty:
            _return_freed_memory()
        return self._requests.get()

    def _listen(self) -> None:
        while message := self._channel.receive():
            if isinstance(message, StopRequest):
                self._stop.set()
                continue
            if not isinstance(message, ForgetStream):
                self._stop.clear()
            self._requests.put(message)
        os._exit(0)  # even in the middle of a step: nobody is left to hear the result

    def _load(self, request: LoadRequest) -> FinalReply:
        self._engine = self._new_engine(request)
        self._pipeline = _pipeline(request, self._engine)
        return FinalReply(compile_s=self._engine.compile_s)

    def _check(self, load: LoadRequest, trial: RunRequest) -> FinalReply:
        pipeline, engine = partial(_pipeline, load), partial(self._new_engine, load)
        check = SelfCheck(pipeline, engine, load.plan, load.stage_plans, self._tell, self._channel.send)
        return FinalReply(verdict=check.run(trial))

    def _new_engine(self, load: LoadRequest) -> Engine:
        new = partial(make_engine, model=load.model, cache=CompiledCache(load.cache), report=self._tell)
        return MixedEngine(load.plan, load.stage_plans, new) if load.stage_plans else new(load.plan)

    def _run(self, request: RunRequest | BatchRequest | StreamRequest) -> FinalReply:
        before_s = self._engine.compile_s  # a stage that few requests need is built when one does
        if isinstance(request, StreamRequest):
            events = self._conversations.say(self._pipeline, request)
        elif isinstance(request, BatchRequest):
            events = recite_passages(self._pipeline, request.options, request.clips)
        else:
            events = self._pipeline.run(request.options, request.source, request.raw)
        for event in events:
            self._tell(event)
        return FinalReply(compile_s=self._engine.compile_s - before_s)

    def _tell(self, event: Event) -> None:
        if self._stop.is_set():
            raise StoppedError
        self._channel.send(event)


def _pipeline(request: LoadRequest, engine: Engine) -> Pipeline:
    return import_module(f"studio.families.{request.family}.pipeline").load(request.folder, engine)


def _outcome(work: Callable[[], FinalReply]) -> FinalReply:
    try:
        return work()
    except StudioError as error:
        return FinalReply(error)
    except Exception as error:  # noqa: BLE001
        traceback.print_exc()
        return FinalReply(to_studio_error(error), healthy=False)


def _private_channel() -> Channel:
    """Take over the standard pipes. Whatever a library prints then goes to stderr, which the studio logs."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return channel


def _return_freed_memory() -> None:
    """glibc keeps what a job freed, wherever a cached kernel lies beyond it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _yield_to_the_desktop() -> None:
    """The computer stays usable while every core is busy."""
    with suppress(psutil.Error):
        process = psutil.Process()
        process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", None) or max(process.nice(), 5))


if __name__ == "__main__":
    logger.enable("studio")
    _yield_to_the_desktop()
    WorkerServer(_private_channel()).serve()

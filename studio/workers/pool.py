"""This module keeps track of the loaded models, each of which has its own worker process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from studio.catalog.cards import Card
from studio.core.errors import StudioError
from studio.core.log import logger
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.hardware.machine import free_memory_gb
from studio.hardware.verdicts import SelfCheckVerdict
from studio.workers.channel import LoadRequest
from studio.workers.worker import Worker

SPARE_GB = 1.0  # the memory that is left for other programs
MODEL_AT_WORK = "That model is at work; stop its job or let it finish first."


class WorkerPool:
    """The pool keeps at most one worker for each model, and unloads idle ones when another needs the memory."""

    def __init__(self, paths: Paths, free_gb: Callable[[], float] = free_memory_gb) -> None:
        self._paths = paths
        self._free_gb = free_gb
        self._workers: dict[str, Worker] = {}  # least recently used first
        self._busy: set[str] = set()
        self._lock = threading.RLock()

    def loaded_workers(self) -> dict[str, Worker]:
        """Return the live workers by model id, least recently used first."""
        with self._lock:
            return {model: worker for model, worker in self._workers.items() if worker.alive}

    @property
    def stalled(self) -> bool:
        """Return whether a job is waiting for a worker that has stopped using the CPU."""
        return any(worker.stalled for worker in self.loaded_workers().values())

    def is_ready(self, card: Card, plan: Plan, verdict: SelfCheckVerdict | None = None) -> bool:
        """Return whether a lease would give a worker that is already loaded."""
        worker = self.loaded_workers().get(card.id)
        return worker is not None and worker.ready and worker.request == self._make_load_request(card, plan, verdict)

    def has_room(self, card: Card, plan: Plan) -> bool:
        """Return whether a model could be loaded without unloading another."""
        on_its_gpu = any(_share_a_gpu(plan, worker.request.plan) for worker in self.loaded_workers().values())
        return not on_its_gpu and self._free_gb() >= card.needs_gb(plan) + SPARE_GB

    @contextmanager
    def lease(self, card: Card, plan: Plan, verdict: SelfCheckVerdict | None = None) -> Iterator[Worker]:
        """Reserve the model's worker for the duration of the block.

        Unless one is already running on this plan, the worker is new and the caller must load it. The stages that have
        stepped down in `verdict` run on their own plans.
        """
        request = self._make_load_request(card, plan, verdict)
        with self._lock:
            worker = self.loaded_workers().get(card.id)
            if worker is None or worker.request != request:
                self.unload(card.id)
                self._make_room(card.needs_gb(plan) + (verdict.extra_gb if verdict else 0), plan)
                worker = Worker(request, card.name)
            self._workers.pop(card.id, None)
            self._workers[card.id] = worker
            self._busy.add(card.id)
            worker.stopping = False
        try:
            yield worker
        finally:
            self._busy.discard(card.id)

    def unload(self, model: str) -> None:
        """End a model's worker, if it has one. A model that is in use is refused."""
        with self._lock:
            if model in self._busy:
                raise StudioError(MODEL_AT_WORK)
            if worker := self._workers.pop(model, None):
                worker.close()

    def close(self) -> None:
        with self._lock:
            while self._workers:
                self._workers.popitem()[1].close()

    def _make_load_request(self, card: Card, plan: Plan, verdict: SelfCheckVerdict | None) -> LoadRequest:
        folder = card.folder(self._paths.models)
        stage_plans = verdict.stage_plans if verdict else {}
        return LoadRequest(card.id, card.family, folder, plan, self._paths.compiled, stage_plans)

    def _make_room(self, needed_gb: float, plan: Plan) -> None:
        for model, worker in self.loaded_workers().items():
            shares_gpu = _share_a_gpu(plan, worker.request.plan)
            if model not in self._busy and (shares_gpu or self._free_gb() < needed_gb + SPARE_GB):
                logger.info("Unloading {} to make room", model)
                self.unload(model)


def _share_a_gpu(plan: Plan, other: Plan) -> bool:
    """Return whether two models must take turns. This process cannot read a GPU's free memory, so on one they do."""
    return not plan.uses_main_memory and other.device == plan.device

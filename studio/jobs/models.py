"""This module manages models, by joining the catalog's files, the choice of plan and the workers."""

from collections.abc import Callable, Iterable
from pathlib import Path

from studio.catalog.cards import Bundle, Card, all_cards
from studio.catalog.store import ModelStore
from studio.core.errors import StudioError
from studio.core.events import ProgressCallback
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.engines.cache import CompiledCache
from studio.hardware.machine import this_machine
from studio.hardware.planner import Planner, PlanPreference
from studio.hardware.ranking import PlanCandidate, rank_plans
from studio.jobs.queue import Job, JobQueue
from studio.workers.pool import MODEL_AT_WORK, WorkerPool

WAIT_STEP_S = 0.2


class ModelService:
    """Manages the models on this computer: it downloads, imports and removes them, and says how each would run."""

    def __init__(self, paths: Paths, preference: PlanPreference) -> None:
        self.preference = preference  # the engine, device and precision that this process was started with
        self.store = ModelStore(paths.models)
        self.cache = CompiledCache(paths.compiled)
        self.planner = Planner(paths)
        self.pool = WorkerPool(paths)
        self.transfers = JobQueue(width=len(all_cards()) + 1)  # every model, and a LoRA, can download at once
        self.preparations = JobQueue()  # of `ModelPreparer`; a job's kind is its model's id
        self.not_to_prepare: set[str] = set()  # the models whose preparation failed, or was stopped by the user
        self._awaited: set[str] = set()  # the models for whose preparation a job is waiting
        self.on_files_ready: Callable[[Card], object] = lambda card: None  # called after a download or an import

    def plan(self, card: Card) -> Plan:
        """Return the engine, device and precision that a model would run on."""
        return self.planner.plan(card, self.preference)

    def plan_choices(self, card: Card) -> list[PlanCandidate]:
        """Return the plans to offer the user for a model, best first. MLX on a CPU is only for tests."""
        candidates = rank_plans(this_machine(), card)
        return [
            candidate for candidate in candidates if (candidate.plan.engine, candidate.plan.device) != ("mlx", "cpu")
        ]

    def needs_consent(self, bundle: Bundle) -> bool:
        """Return whether so much is left to download that the user must ask for it."""
        return self.store.needs_consent(bundle)

    def require_consent(self, bundles: Iterable[Bundle]) -> None:
        """Refuse work that needs a large download. Callers skip this when the user has allowed downloads."""
        for bundle in bundles:
            self.store.require_consent(bundle)

    def fetch(self, bundles: Iterable[Bundle], on_progress: ProgressCallback) -> None:
        """Download whichever files are missing, in the calling thread."""
        for bundle in bundles:
            self.store.download(bundle, on_progress)

    def download(self, card: Card, on_progress: ProgressCallback | None = None) -> Job[None]:
        """Queue a model's download, which runs beside other jobs."""

        def work(job: Job[None]) -> None:
            self.store.download(card, job.report_or_stop)
            self._note_files_ready(card)

        job = Job(card.id, card.name, work, on_progress)
        job.model = card.id
        return self.transfers.add(job)

    def import_folder(self, card: Card, folder: Path, on_progress: ProgressCallback | None = None) -> Job[None]:
        """Queue the import of a model's files from a folder of the user's."""

        def work(job: Job[None]) -> None:
            self.store.import_folder(card, folder, job.report_or_stop)
            self._note_files_ready(card)

        return self.transfers.add(Job(card.id, card.name, work, on_progress))

    def make_way(self, card: Card, plan: Plan, job: Job, on_progress: ProgressCallback) -> None:
        """End the background preparations, so that a job can use a model. One that it needs is left to finish."""
        if job in self.preparations.jobs():  # a preparation loads its model as any job does, and has stopped the others
            return
        self.not_to_prepare.discard(card.id)
        self._awaited.add(card.id)
        try:
            for preparation in self.preparations.jobs():
                is_needed = (preparation.model, preparation.plan) == (card.id, plan)
                if preparation.active and not is_needed:
                    preparation.stop()
                while not preparation.wait(WAIT_STEP_S):
                    job.end_if_stopped()
                    if is_needed and preparation.state == "running":
                        on_progress(preparation.progress)
        finally:
            self._awaited.discard(card.id)

    def stop_preparing(self, model: str) -> None:
        """Stop a model's preparation, and start no other until the model is next used or downloaded."""
        self.not_to_prepare.add(model)
        self.preparations.stop(model)

    def unload(self, model: str) -> None:
        """End a model's worker, and any preparation of it. A model that a job is using or waiting for is refused."""
        if model in self._awaited:
            raise StudioError(MODEL_AT_WORK)
        for preparation in self.preparations.jobs(model):
            preparation.stop()
            preparation.wait()
        self.pool.unload(model)

    def remove(self, card: Card) -> int:
        """Delete a model's files and what was compiled from them, and return the bytes freed."""
        return self.clear_cache(card) + self.store.remove(card)

    def clear_cache(self, card: Card | None = None) -> int:
        """Delete the compiled files of one model, or of all, and return the bytes freed."""
        for model in [card.id] if card else all_cards():
            self.unload(model)  # its worker has the files mapped
        return self.cache.clear(card.id if card else None)

    def _note_files_ready(self, card: Card) -> None:
        self.not_to_prepare.discard(card.id)
        self.on_files_ready(card)

"""This module gets a model ready before anyone waits for it: converted, self-checked, loaded and warmed up.

A preparation runs only while no other job does, and `ModelService.make_way` ends it when one starts.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module

from studio.catalog.cards import Card
from studio.core.errors import StoppedError, StudioError
from studio.core.events import Event, Progress, ProgressCallback
from studio.core.options import Role
from studio.core.paths import BUNDLED
from studio.core.recipe import Recipe
from studio.engines.environment import wants_preparation
from studio.jobs.loading import ModelLoader, trial_request
from studio.jobs.queue import Job, JobQueue
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe

# This stands in for a voice or a recording of the user's. It is Piper's LJSpeech voice, which is in the public domain.
TRIAL_SPEECH = BUNDLED / "assets" / "trial_speech.flac"
TRIAL_WORDS = "The morning train was late again, so we walked down to the harbor."


class ModelPreparer:
    """Prepares one model at a time in the background. It downloads nothing, and unloads no other model."""

    def __init__(
        self, resolver: RecipeResolver, loader: ModelLoader, queue: JobQueue, is_streaming: Callable[[], bool]
    ) -> None:
        self.is_enabled = wants_preparation()
        self._resolver = resolver
        self._loader = loader
        self._models = loader.models
        self._queue = queue
        self._is_streaming = is_streaming

    def prepare(self, card: Card, resolved: ResolvedRecipe | None = None) -> Job[None] | None:
        """Start preparing a model for a recipe, or for a usual one, unless that cannot or need not be done."""
        resolved = self.find_recipe(card, resolved)
        return self.start(resolved) if resolved else None

    def find_recipe(self, card: Card, resolved: ResolvedRecipe | None = None) -> ResolvedRecipe | None:
        """Return the recipe to prepare a model for, or None if now is not the time."""
        is_under_way = any(job.active and not job.stopping for job in self._models.preparations.jobs(card.id))
        is_wanted = self.is_enabled and card.id not in self._models.not_to_prepare
        if not is_wanted or is_under_way or self._is_busy() or self._is_streaming():
            return None
        resolved = resolved or self._resolve_usual_recipe(card)
        return resolved if resolved and self._can_start(resolved) else None

    def start(self, resolved: ResolvedRecipe, on_progress: ProgressCallback | None = None) -> Job[None]:
        """Queue a preparation, in place of any other."""
        card = resolved.card
        self._models.preparations.stop()
        job = Job[None](card.id, card.name, lambda job: self._load_and_warm_up(resolved, job), on_progress)
        job.model, job.plan = card.id, resolved.plan
        job.on_end = partial(self._note_failure, job)
        return self._models.preparations.add(job)

    def _note_failure(self, job: Job[None]) -> None:
        if job.state == "failed":
            self._models.not_to_prepare.add(job.model)

    def _is_busy(self) -> bool:
        return any(job.active for job in self._queue.jobs())

    def _resolve_usual_recipe(self, card: Card) -> ResolvedRecipe | None:
        task = card.tasks[0]
        declared = card.options(task)
        options = {name: value for name, value in declared.EXAMPLE.items() if not declared.role_of(name) & Role.VOICE}
        options |= dict.fromkeys(declared.names_of(Role.REF_AUDIO | Role.SOURCE), str(TRIAL_SPEECH))
        options |= dict.fromkeys(declared.names_of(Role.REF_TEXT), TRIAL_WORDS)
        with suppress(StudioError):  # a take will say what is wrong
            return self._resolver.resolve(Recipe(task, card.id, options), raw=True)
        return None

    def _can_start(self, resolved: ResolvedRecipe) -> bool:
        models = self._models
        is_on_disk = not any(bundle.missing(models.store.root) for bundle in resolved.bundles)
        needs_transcriber = bool(resolved.references and resolved.references.needs_transcript)
        is_loaded = resolved.card.id in models.pool.loaded_workers()
        has_room = models.pool.has_room(resolved.card, resolved.plan)
        return is_on_disk and has_room and not needs_transcriber and not is_loaded

    def _load_and_warm_up(self, resolved: ResolvedRecipe, job: Job[None]) -> None:
        if self._is_busy():  # that job began too early to know of this one
            raise StoppedError

        def on_event(event: Event) -> None:
            if isinstance(event, Progress):
                job.report(event if event.phase in ("load", "convert") else Progress("load", "Warming up"))

        with self._loader.load(resolved, job, job.report, reports_failures=False) as loaded:
            if not self._is_busy():  # a take that is waiting warms the model up just as well
                # The plan has passed its self-check, so the voice's encoding may be kept for the take.
                request = trial_request(loaded.resolved)
                source = resolved.references.clips if resolved.references else request.source
                loaded.worker.run(replace(request, source=source), on_event)
                import_module("pyloudnorm")  # levelling the first take would wait a second for it

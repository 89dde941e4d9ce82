"""Everything that the page, the command line and `Studio` can do, behind one object."""

from dataclasses import replace
from pathlib import Path

from studio.catalog.cards import Card, all_cards, card_for
from studio.catalog.hub_loras import lora_on_the_hub
from studio.catalog.store import ModelStore
from studio.core.errors import InputError
from studio.core.events import ProgressCallback
from studio.core.files import delete_abandoned_scratch_files
from studio.core.paths import Paths
from studio.core.plan import Plan
from studio.core.recipe import Recipe
from studio.engines.cache import CompiledCache
from studio.hardware.machine import this_machine
from studio.hardware.planner import Planner, PlanPreference
from studio.jobs.estimates import Countdown, Pace
from studio.jobs.inputs import restore_recipe
from studio.jobs.loading import Loader
from studio.jobs.queue import Job, JobQueue
from studio.jobs.render import TakeRenderer
from studio.jobs.resolve import ResolvedRecipe, resolve_recipe
from studio.jobs.speech.batches import LocalBatchRunner
from studio.jobs.speech.defaults import Defaults
from studio.jobs.speech.enrolment import Enroller
from studio.jobs.speech.transcriber import Transcriber
from studio.library.home_users import HomeUse
from studio.library.loras import LoraLibrary
from studio.library.narrations import NarrationLibrary
from studio.library.presets import Presets
from studio.library.take import Take
from studio.library.takes import TakeLibrary
from studio.library.voices import VoiceLibrary
from studio.streaming.admission import StreamAdmission
from studio.streaming.events import EventHandler
from studio.streaming.stream import Stream
from studio.streaming.synthesizer import WARM_UP_TEXT, StreamSynthesizer, SynthesisServices
from studio.workers.pool import WorkerPool


class Services:
    def __init__(self, paths: Paths, preference: PlanPreference) -> None:
        delete_abandoned_scratch_files()
        self.paths, self.preference, self._home_use = paths, preference, HomeUse(paths.home)
        self.takes, self.store = TakeLibrary(paths.library), ModelStore(paths.models)
        self.cache, self.pace, self.pool = CompiledCache(paths.compiled), Pace(paths.timings), WorkerPool(paths)
        self.loras, self.presets = LoraLibrary(paths), Presets(paths.presets)
        self.narrations = NarrationLibrary(paths.library)
        self.queue = JobQueue()  # one at a time: each job wants every core
        self.transfers = JobQueue(width=len(all_cards()) + 1)
        self.planner = Planner(paths)
        self.loader = Loader(self.pool, self.planner)
        self.voices, self.transcriber = VoiceLibrary(paths.library), Transcriber(self.store, self.pool, self.planner)
        self.voices.finish_deleting()
        self.enroller = Enroller(self.voices, self.transcriber, self.queue)
        self.defaults, self.admission = Defaults(paths, self.voices), StreamAdmission(self.queue)

    def plan(self, card: Card) -> Plan:
        return self.planner.plan(card, self.preference)

    def order(self, recipe: Recipe, *, raw: bool = False) -> ResolvedRecipe:
        recipe = self.defaults.filled_in(restore_recipe(recipe, self.paths, self.takes))
        return resolve_recipe(recipe, self.paths, self.takes, self.voices, self.planner, self.preference, raw)

    def runner(self, job: Job) -> LocalBatchRunner:
        return LocalBatchRunner(self.store, self.loader, self.transcriber, job)

    def expected_s(self, order: ResolvedRecipe) -> dict[str, float]:
        """For each phase of generating; loading comes on top."""
        return self.pace.phase_seconds(this_machine(), order.card, order.plan, order.options.workload())

    def warnings(self, order: ResolvedRecipe) -> list[str]:
        of_the_plan = self.planner.warnings(order.card, order.plan, order.options, order.preference)
        return [*order.warnings, *order.options.warnings(), *of_the_plan]

    def submit(
        self,
        order: ResolvedRecipe,
        listener: ProgressCallback | None = None,
        *,
        download: bool = False,
        rescue: Path | None = None,
        rescue_recipe: bool = True,
    ) -> Job[Take]:
        """Queue a take. A missing model is fetched first if it is small, or if `download` allows it."""
        if not download:
            self.require_consent(order)

        def work(job: Job[Take]) -> Take:
            heard = order.transcribed(self.transcriber, job)
            if not download:
                self.require_consent(heard)  # the model may have been removed while the job waited
            countdown = Countdown(self.expected_s(heard))  # now, so that it learns from the jobs before it
            job.remaining_s = countdown.remaining_s
            take = TakeRenderer(heard, job, countdown, rescue, rescue_recipe).make(self.runner(job), self.takes)
            self.pace.learn(
                order.card,
                Plan(take.engine, take.device, take.precision),
                order.options.workload(),
                countdown.spent_s(),
            )
            return take

        job = Job(order.task, order.options.title(), work, listener)
        job.warnings, job.model, job.recipe = self.warnings(order), order.card.id, order.recipe
        job.expected_s = sum(self.expected_s(order).values())
        return self.queue.add(job)

    def stream(
        self, recipe: Recipe, on_event: EventHandler, *, download: bool = False, wait_if_busy: bool = False
    ) -> Stream:
        """Open a stream in the recipe's model and voice, leaving its text aside.

        A `wait_if_busy` one waits where another would be told of a busy studio.
        """
        recipe = restore_recipe(recipe, self.paths, self.takes)
        if recipe.task != "speak":
            raise InputError("Only speech can be streamed; set the task to 'speak', or render this recipe.")
        if recipe.options.get("duration") is not None:
            raise InputError("A stream cannot have a 'duration', since its length is not known; use 'speed'.")
        if recipe.options.get("proof"):
            raise InputError("A stream is heard as it is made, so it cannot be proof-listened; leave 'proof' out.")
        given = {name: value for name, value in recipe.options.items() if name != "text_chunks"}
        order = self.order(replace(recipe, options=given | {"text": WARM_UP_TEXT}))
        of_the_plan = self.planner.warnings(order.card, order.plan, order.options, order.preference)
        order = replace(order, warnings=(*order.warnings, *of_the_plan))
        if not download:
            self.require_consent(order)
        speaker = StreamSynthesizer(
            order, SynthesisServices(self.store, self.loader, self.transcriber, self.queue), download
        )
        connection = self.admission.connect(speaker, self.real_time_factor(order), wait_if_busy)
        return Stream(speaker, connection, on_event)

    def real_time_factor(self, order: ResolvedRecipe) -> float:
        """The seconds of work to expect for a second of sound."""
        return sum(self.expected_s(order).values()) / order.options.expected_s()

    def require_consent(self, order: ResolvedRecipe) -> None:
        for bundle in order.bundles:
            self.store.require_consent(bundle)

    def download(self, card: Card, listener: ProgressCallback | None = None) -> Job[None]:
        job = Job[None](card.id, card.name, lambda job: self.store.download(card, job.report_or_stop), listener)
        job.model = card.id
        return self.transfers.add(job)

    def import_folder(self, card: Card, folder: Path, listener: ProgressCallback | None = None) -> Job[None]:
        def work(job: Job[None]) -> None:
            self.store.import_folder(card, folder, job.report_or_stop)

        return self.transfers.add(Job(card.id, card.name, work, listener))

    def add_lora(self, file: Path, name: str) -> str:
        """Keep a copy of a LoRA, once it proves to be one for the music model. Returns what recipes call it."""
        self._check_lora(file, name)
        return self.loras.add(file, name)

    def fetch_lora(self, name: str) -> Job[str]:
        """Download a LoRA by its hub name."""

        def work(job: Job[str]) -> str:
            bundle = lora_on_the_hub(name)
            self.store.download(bundle, job.report_or_stop)
            try:
                self._check_lora(bundle.folder(self.paths.models) / bundle.files[0].path, bundle.repository)
            except InputError:
                self.store.remove(bundle)
                raise
            return bundle.repository

        return self.transfers.add(Job("lora", name, work))

    def _check_lora(self, file: Path, name: str) -> None:
        card = card_for("music", None)
        try:
            card.options("music").checked({"lora": str(file)}).check_files(card.folder(self.paths.models))
        except InputError as error:
            raise InputError(str(error).replace(str(file), name)) from None

    def remove(self, card: Card) -> int:
        """Delete a model's files and what was compiled from them. Returns the bytes freed."""
        return self.clear_cache(card) + self.store.remove(card)

    def clear_cache(self, card: Card | None = None) -> int:
        for model in [card.id] if card else all_cards():
            self.pool.unload(model)  # it has the files mapped
        return self.cache.clear(card.id if card else None)

    def close(self) -> None:
        self.admission.close()
        for queue in (self.queue, self.transfers):
            queue.stop()
        self.pool.close()
        for queue in (self.queue, self.transfers):
            queue.join()
        self.pool.close()  # a job may have been starting one
        self._home_use.close()

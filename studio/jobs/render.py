"""Making one take: fetch the model, load it, run it, finish the audio and save it."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from studio.core.errors import StudioError
from studio.core.events import Audio, Event, Progress, ProgressCallback, WarningEvent
from studio.core.files import require_space, write_atomically
from studio.core.log import logger
from studio.core.plan import Plan
from studio.jobs.estimates import PhaseTimer, TimeEstimator
from studio.jobs.loading import ModelLoader
from studio.jobs.postprocess import finish_audio
from studio.jobs.queue import Job, JobQueue
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.jobs.speech.batches import LocalBatchRunner
from studio.jobs.speech.proofed_take import proofed_pieces
from studio.jobs.speech.transcriber import Transcriber
from studio.library.take import Take, encode_take, exported_tags
from studio.library.takes import TakeLibrary
from studio.workers.channel import RunRequest
from studio.workers.worker import Worker

BYTES_PER_S = 400_000  # of float stereo at 48 kHz


@dataclass(frozen=True)
class RenderResult:
    audio: Audio
    plan: Plan
    timings: dict[str, float]


@dataclass
class TakeRenderer:
    resolved: ResolvedRecipe
    job: Job[Take]
    countdown: PhaseTimer
    rescue: Path | None = None  # where the audio goes if the library cannot take it
    rescue_recipe: bool = True  # whether that file's tag has the recipe

    def __post_init__(self) -> None:
        self._pieces: list[Audio] = []
        self._timings = dict.fromkeys(("load", "compile", "generate", "first_audio"), 0.0)
        self._started = 0.0

    def make(self, runner: LocalBatchRunner, library: TakeLibrary) -> Take:
        require_space(library.folder, round(self.resolved.options.expected_s() * BYTES_PER_S))
        library.check()
        return self.save(self.perform(runner), library)

    def perform(self, runner: LocalBatchRunner) -> RenderResult:
        resolved, store = self.resolved, runner.loader.models.store
        runner.loader.models.fetch(resolved.bundles, self._report_download)
        checked = resolved.options.check_files(
            resolved.card.folder(store.root)
        )  # again: they may only now have arrived
        self.job.warnings += [warning for warning in checked if warning not in self.job.warnings]
        if getattr(resolved.options, "proof", False):
            self.job.remaining_s = lambda: self.job.progress.remaining_s
            audio = finish_audio(proofed_pieces(resolved, runner, self.job), resolved)
            return RenderResult(audio, runner.stats.plan or resolved.plan, runner.stats.timings())
        with runner.loader.load(resolved, self.job, self._hear) as loaded:
            resolved = self.resolved = loaded.resolved
            logger.info("{} with {} on {}: {}", resolved.task, resolved.card.id, resolved.plan, resolved.plan.reason)
            self._timings |= {"load": loaded.load_s, "compile": loaded.compile_s}
            self._generate(loaded.worker)
        self._hear(Progress("save", "Saving"))
        return RenderResult(finish_audio(self._pieces, resolved), resolved.plan, self._timings)

    def _generate(self, worker: Worker) -> None:
        self._started = time.perf_counter()
        resolved = self.resolved
        compile_s = worker.run(
            RunRequest(
                resolved.options, resolved.references.clips if resolved.references else resolved.source, resolved.raw
            ),
            self._hear,
        )
        self._timings["compile"] += compile_s
        self._timings["generate"] = time.perf_counter() - self._started - compile_s
        self._timings["first_audio"] = max(self._timings["first_audio"] - compile_s, 0)

    def _report_download(self, progress: Progress) -> None:
        self.job.end_if_stopped()
        self._hear(progress)

    def _hear(self, event: Event) -> None:
        match event:
            case Progress():
                self.countdown.note(event)
                self.job.report(event)
            case WarningEvent():
                self.job.warnings.append(event.text)
            case Audio():
                if not self._pieces:
                    self._timings["first_audio"] = time.perf_counter() - self._started
                self._pieces.append(event)

    def save(self, performance: RenderResult, library: TakeLibrary) -> Take:
        resolved, audio = replace(self.resolved, plan=performance.plan), performance.audio
        take = library.draft(
            audio,
            raw=resolved.raw,
            title=resolved.options.title(),
            recipe=resolved.recipe,
            engine=resolved.plan.engine,
            device=resolved.plan.device,
            precision=resolved.plan.precision,
            warnings=list(self.job.warnings),
            timings={name: round(seconds, 3) for name, seconds in performance.timings.items()},
            parent=resolved.parent,
        )
        try:
            library.save(take := library.assign_title(take), audio)
        except StudioError as error:
            raise self._rescued(take, audio, error) from error
        logger.info("Saved {} in {}", take.id, take.timings)
        return take

    def _rescued(self, take: Take, audio: Audio, error: StudioError) -> StudioError:
        """The library has failed, but the wait should not be lost: any other disk will do."""
        if take.path.exists():  # only its record is missing
            return error.with_note(f"the take is safe at {take.path}")
        tags = exported_tags(take, recipe=self.rescue_recipe)
        for path in filter(None, [self.rescue, Path(tempfile.gettempdir(), take.path.name)]):
            with suppress(StudioError):
                write_atomically(path, encode_take(take, audio, path.suffix.lower(), tags))
                return error.with_note(f"the take is safe at {path}")
        return error


@dataclass(frozen=True)
class Forecast:
    """What can be told about a take before it starts."""

    warnings: list[str]
    wait_s: float  # for generating; loading the model comes on top
    is_measured: bool  # whether `wait_s` comes from this computer's own timings


class RenderService:
    """Queues the jobs that turn resolved recipes into takes, and forecasts their wait and warnings."""

    def __init__(
        self,
        resolver: RecipeResolver,
        loader: ModelLoader,
        transcriber: Transcriber,
        estimator: TimeEstimator,
        queue: JobQueue,
        takes: TakeLibrary,
    ) -> None:
        self.estimator = estimator
        self._resolver = resolver
        self._loader = loader
        self._transcriber = transcriber
        self._queue = queue
        self._takes = takes

    def forecast(self, resolved: ResolvedRecipe) -> Forecast:
        return Forecast(
            warnings=self._resolver.warnings(resolved),
            wait_s=self.estimator.total_s(resolved),
            is_measured=self.estimator.is_measured(resolved.card, resolved.plan),
        )

    def submit(
        self,
        resolved: ResolvedRecipe,
        on_progress: ProgressCallback | None = None,
        *,
        download: bool = False,
        forecast: Forecast | None = None,
        rescue: Path | None = None,
        rescue_recipe: bool = True,
    ) -> Job[Take]:
        """Queue a take. A missing model is downloaded first if it is small, or if `download` allows it.

        Pass the `forecast` that the user was shown, if any: the take's warnings then begin with exactly those.
        """
        models = self._loader.models
        if not download:
            models.require_consent(resolved.bundles)
        forecast = forecast or self.forecast(resolved)

        def work(job: Job[Take]) -> Take:
            ready = resolved.with_transcript(self._transcriber, job)
            if not download:
                models.require_consent(ready.bundles)  # the model may have been removed while the job waited
            timer = PhaseTimer(self.estimator.seconds_by_phase(ready))  # the jobs before it have refined the estimate
            job.remaining_s = timer.remaining_s
            take = TakeRenderer(ready, job, timer, rescue, rescue_recipe).make(self.batch_runner(job), self._takes)
            plan = Plan(take.engine, take.device, take.precision)
            self.estimator.learn(resolved.card, plan, resolved.options.workload(), timer.spent_s())
            return take

        job = Job(resolved.task, resolved.options.title(), work, on_progress)
        job.model = resolved.card.id
        job.recipe = resolved.recipe
        job.warnings = list(forecast.warnings)
        job.expected_s = forecast.wait_s
        return self._queue.add(job)

    def batch_runner(self, job: Job) -> LocalBatchRunner:
        """Return a runner that speaks and transcribes a job's passages on this computer."""
        return LocalBatchRunner(self._loader, self._transcriber, job)

"""This module makes a take: it downloads and loads the model, runs it, finishes the audio and saves it."""

import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from studio.core.errors import StudioError
from studio.core.events import (
    Audio,
    Event,
    LyricLine,
    LyricTimesEvent,
    PreviewEvent,
    Progress,
    ProgressCallback,
    WarningEvent,
    WordTime,
    WordTimesEvent,
)
from studio.core.files import require_space, write_atomically
from studio.core.log import logger
from studio.core.plan import Plan
from studio.jobs.estimates import PhaseTimer, TimeEstimator
from studio.jobs.loading import LoadedModel, ModelLoader
from studio.jobs.postprocess import MUSIC_LUFS, finish_audio, opening_pause_s
from studio.jobs.preview import SongPreview
from studio.jobs.queue import Job, JobQueue
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.jobs.speech.batches import LocalBatchRunner
from studio.jobs.speech.speaker_voice import render_proofed_speech
from studio.jobs.speech.transcriber import Transcriber
from studio.library.export_options import DEFAULT_EXPORT, ExportOptions
from studio.library.take import Take, encode_take, exported_tags
from studio.library.takes import TakeLibrary
from studio.speech.options import SpeechOptions
from studio.workers.channel import RunRequest

MAX_BYTES_PER_S = 400_000  # float32 stereo at 48 kHz


@dataclass(frozen=True)
class RenderResult:
    """The finished audio of a take that is not saved yet, with the plan that made it and its timings in seconds."""

    audio: Audio
    plan: Plan
    timings: dict[str, float]
    lyric_lines: tuple[LyricLine, ...] = ()
    words: tuple[WordTime, ...] = ()


class TakeRenderer:
    """Runs one resolved recipe on this computer and returns its finished audio, reporting to a job as it goes."""

    def __init__(self, resolved: ResolvedRecipe, runner: LocalBatchRunner, timer: PhaseTimer | None = None) -> None:
        self._resolved = resolved
        self._runner = runner
        self._job = runner.job
        self._timer = timer
        self._pieces: list[Audio] = []
        self._lyric_lines: tuple[LyricLine, ...] = ()
        self._words: list[WordTime] = []
        self._first_audio_at: float | None = None
        self._is_loading = False
        self._loaded_at = 0.0

    def render(self) -> RenderResult:
        self._fetch_model()
        options = self._resolved.options
        if isinstance(options, SpeechOptions) and options.proof:
            return self._render_with_proofing()
        with self._runner.loader.load(self._resolved, self._job, self._on_event) as loaded:
            timings = self._generate(loaded)
        self._on_event(Progress("save", "Saving"))
        audio = finish_audio(self._pieces, loaded.resolved)
        return RenderResult(audio, loaded.resolved.plan, timings, self._lyric_lines, tuple(self._words))

    def _fetch_model(self) -> None:
        def on_progress(progress: Progress) -> None:
            self._job.end_if_stopped()
            self._on_event(progress)

        models = self._runner.loader.models
        models.fetch(self._resolved.bundles, on_progress)
        # The resolver could not check the options against files that have only now arrived.
        warnings = self._resolved.options.check_files(self._resolved.card.folder(models.store.root))
        self._job.warnings += [warning for warning in warnings if warning not in self._job.warnings]

    def _render_with_proofing(self) -> RenderResult:
        job, stats = self._job, self._runner.stats
        job.remaining_s = lambda: job.progress.remaining_s
        audio = finish_audio(render_proofed_speech(self._resolved, self._runner, job), self._resolved)
        return RenderResult(audio, stats.plan or self._resolved.plan, stats.timings())

    def _generate(self, loaded: LoadedModel) -> dict[str, float]:
        """Run the model's pipeline, collecting its audio, and return the timings."""
        resolved = loaded.resolved
        logger.info("{} with {} on {}: {}", resolved.task, resolved.card.id, resolved.plan, resolved.plan.reason)
        input_audio = resolved.references.clips if resolved.references else resolved.source
        self._is_loading = False
        started = time.perf_counter()
        compile_s = loaded.worker.run(RunRequest(resolved.options, input_audio, resolved.raw), self._on_event)
        waited_s = max(self._loaded_at - started, compile_s)  # a pipeline may load a voice before it begins
        return {
            "load": loaded.load_s + waited_s - compile_s,
            "compile": loaded.compile_s + compile_s,
            "generate": time.perf_counter() - started - waited_s,
            "first_audio": max((self._first_audio_at or started) - started - waited_s, 0),
        }

    def _note_loading(self, progress: Progress) -> None:
        """Keep the time of the first report of real work that follows a report of loading."""
        if progress.phase == "load":
            self._is_loading = True
        elif self._is_loading and progress.phase != "convert":
            self._is_loading = False
            self._loaded_at = time.perf_counter()

    def _on_event(self, event: Event) -> None:
        match event:
            case Progress():
                self._note_loading(event)
                if self._timer:
                    self._timer.note(event)
                self._job.report(event)
            case WarningEvent():
                self._job.warnings.append(event.text)
            case LyricTimesEvent():
                self._lyric_lines = event.lines
            case WordTimesEvent():
                before_s = opening_pause_s(self._resolved) + sum(piece.seconds for piece in self._pieces)
                self._words += [word.shifted(before_s) for word in event.words]
            case PreviewEvent() if preview := self._job.preview:
                preview.add(event)
            case Audio():
                self._first_audio_at = self._first_audio_at or time.perf_counter()
                self._pieces.append(event)


def save_take(
    takes: TakeLibrary,
    resolved: ResolvedRecipe,
    result: RenderResult,
    warnings: Sequence[str],
    *,
    rescue: Path | None = None,
    rescue_options: ExportOptions = DEFAULT_EXPORT,
) -> Take:
    """Save rendered audio in the library as a take.

    If the library fails, the audio goes to `rescue` or the temporary folder, and the error says where it is.
    That file is tagged as `rescue_options` say, but is never faded, since it is the only copy.
    """
    take = takes.create(
        result.audio,
        raw=resolved.raw,
        title=resolved.options.title(),
        recipe=resolved.recipe,
        engine=result.plan.engine,
        device=result.plan.device,
        precision=result.plan.precision,
        warnings=list(warnings),
        timings={name: round(seconds, 3) for name, seconds in result.timings.items()},
        parent=resolved.parent,
        lyric_lines=result.lyric_lines,
        words=result.words,
        input_files=resolved.input_files,
    )
    try:
        take = takes.assign_title(take)
        takes.save(take, result.audio)
    except StudioError as error:
        if path := _rescue_audio(take, result.audio, rescue, rescue_options):
            raise error.with_note(f"the take is safe at {path}") from error
        raise
    logger.info("Saved {} in {}", take.id, take.timings)
    return take


def _rescue_audio(take: Take, audio: Audio, preferred: Path | None, options: ExportOptions) -> Path | None:
    """Write a take's audio wherever it can be written, and return its path."""
    if take.path.exists():  # only its record is missing
        return take.path
    tags = exported_tags(take, options)
    for path in filter(None, [preferred, Path(tempfile.gettempdir(), take.path.name)]):
        with suppress(StudioError):
            write_atomically(path, encode_take(take, audio, path.suffix.lower(), tags))
            return path
    return None


@dataclass(frozen=True)
class Forecast:
    """The warnings and the expected wait that the user is shown before a take starts."""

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
        preview: bool = False,
        forecast: Forecast | None = None,
        rescue: Path | None = None,
        rescue_options: ExportOptions = DEFAULT_EXPORT,
        time_words: bool = False,
    ) -> Job[Take]:
        """Queue a take. A missing model is downloaded first if it is small, or if `download` allows it.

        Pass the `forecast` that the user was shown, if any: the take's warnings then begin with exactly those.
        With `preview`, the job keeps a song's sound as it is decoded.
        With `time_words`, speech whose model does not time its words is aligned, if the transcriber is downloaded.
        """
        resolved.require_audio_result()
        models = self._loader.models
        if not download:
            models.require_consent(resolved.bundles)
        forecast = forecast or self.forecast(resolved)

        def work(job: Job[Take]) -> Take:
            ready = self._resolver.settle_model(resolved, job).with_transcript(self._transcriber, job)
            if ready.card.id != job.model:
                job.model, job.recipe = ready.card.id, ready.recipe
                job.warnings += [warning for warning in self._resolver.warnings(ready) if warning not in job.warnings]
            if not download:
                models.require_consent(ready.bundles)  # the model may have been removed while the job waited
            timer = PhaseTimer(self.estimator.seconds_by_phase(ready))  # the jobs before it have refined the estimate
            job.remaining_s = timer.remaining_s
            require_space(self._takes.folder, round(ready.options.expected_s() * MAX_BYTES_PER_S))
            self._takes.require_writable()
            result = TakeRenderer(ready, self.batch_runner(job), timer).render()
            if time_words and not (result.words or ready.raw) and isinstance(ready.options, SpeechOptions):
                result = replace(
                    result, words=self._transcriber.time_speech(result.audio, ready.options.reading().passages, job)
                )
            take = save_take(self._takes, ready, result, job.warnings, rescue=rescue, rescue_options=rescue_options)
            self.estimator.learn(ready.card, result.plan, ready.options.workload(), timer.spent_s())
            return take

        job = Job(resolved.task, resolved.options.title(), work, on_progress)
        job.model = resolved.card.id
        job.recipe = resolved.recipe
        job.warnings = list(forecast.warnings)
        job.expected_s = forecast.wait_s
        job.preview = SongPreview(MUSIC_LUFS) if preview else None
        return self._queue.add(job)

    def batch_runner(self, job: Job) -> LocalBatchRunner:
        """Return a runner that speaks and transcribes a job's passages on this computer."""
        return LocalBatchRunner(self._loader, self._transcriber, job)

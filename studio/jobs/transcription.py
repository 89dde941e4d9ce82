"""This module runs the recipes whose result is text, and saves their transcripts."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from studio.core.errors import StudioError
from studio.core.events import Event, Progress, ProgressCallback, Segment, SegmentsEvent, WarningEvent
from studio.core.files import require_space
from studio.core.formatting import format_timestamp, replace_surrogates
from studio.jobs.estimates import PhaseTimer, TimeEstimator
from studio.jobs.loading import LoadedModel, ModelLoader
from studio.jobs.playable import PlayableTranscript
from studio.jobs.queue import Job, JobQueue
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.library.transcript import Transcript, main_language
from studio.library.transcripts import TranscriptLibrary, new_transcript_id
from studio.workers.channel import RunRequest

MAX_BYTES_PER_S = 1000  # of a transcript's record
OnSegment = Callable[[Segment], None]


class TranscriptionRun:
    """Runs one resolved recipe, and collects the segments that its pipeline yields."""

    def __init__(self, resolved: ResolvedRecipe, job: Job, timer: PhaseTimer, on_segment: OnSegment | None) -> None:
        self.resolved = resolved
        self.segments: list[Segment] = []
        self._job = job
        self._timer = timer
        self._on_segment = on_segment
        self._timings: dict[str, float] = {}

    def run(self, loader: ModelLoader) -> None:
        loader.models.fetch(self.resolved.bundles, self._job.report_or_stop)
        with loader.load(self.resolved, self._job, self._on_event) as loaded:
            self.resolved = loaded.resolved
            self._listen(loaded)
        self._on_event(Progress("save", "Saving"))

    def transcript(self) -> Transcript:
        """Return what has been heard so far."""
        resolved = self.resolved
        created = datetime.now(UTC)
        return Transcript(
            id=new_transcript_id(created),
            title=self._job.subject,
            created=created.isoformat(timespec="microseconds"),
            recipe=resolved.recipe,
            source=resolved.parent or (str(resolved.recording.path) if resolved.recording else ""),
            language=main_language(self.segments) or resolved.options.stated_language() or "",
            seconds=round(max([resolved.options.expected_s(), *(segment.end_s for segment in self.segments)]), 3),
            heard=tuple(self.segments),
            engine=resolved.plan.engine,
            device=resolved.plan.device,
            precision=resolved.plan.precision,
            warnings=list(self._job.warnings),
            timings={name: round(seconds, 3) for name, seconds in self._timings.items()},
        )

    def _listen(self, loaded: LoadedModel) -> None:
        resolved = loaded.resolved
        started = time.perf_counter()
        loaded.worker.run(RunRequest(resolved.options, resolved.recording, resolved.raw), self._on_event)
        self._timings = {"load": loaded.load_s, "compile": loaded.compile_s, "generate": time.perf_counter() - started}

    def _on_event(self, event: Event) -> None:
        match event:
            case Progress():
                self._timer.note(event)
                self._job.report(event)
            case WarningEvent():
                self._job.warn(event.text)
            case SegmentsEvent():
                for segment in event.segments:
                    self.segments.append(segment)
                    if self._on_segment:
                        self._on_segment(segment)


class TranscriptionService:
    """Queues the jobs that turn resolved recipes into transcripts."""

    def __init__(
        self,
        resolver: RecipeResolver,
        loader: ModelLoader,
        estimator: TimeEstimator,
        queue: JobQueue,
        transcripts: TranscriptLibrary,
    ) -> None:
        self._resolver = resolver
        self._loader = loader
        self._estimator = estimator
        self._queue = queue
        self._transcripts = transcripts

    def submit(
        self,
        resolved: ResolvedRecipe,
        on_progress: ProgressCallback | None = None,
        *,
        download: bool = False,
        save: bool = True,
        playable: PlayableTranscript | None = None,
        on_segment: OnSegment | None = None,
        on_end: Callable[[], None] | None = None,
    ) -> Job[Transcript]:
        """Queue a transcription. A missing model is downloaded first if it is small, or if `download` allows it.

        With `save`, the transcript goes into the library, and so does the part that was heard if the job ends early.
        With `playable`, a copy of the sound goes with it.
        """
        if not download:
            self._loader.models.require_consent(resolved.bundles)

        def work(job: Job[Transcript]) -> Transcript:
            if not download:  # the model may have been removed while the job waited
                self._loader.models.require_consent(resolved.bundles)
            if save:
                require_space(self._transcripts.folder, round(resolved.options.expected_s() * MAX_BYTES_PER_S))
            if playable and resolved.recording:
                playable.copy_sound(resolved.recording, job)
            timer = PhaseTimer(self._estimator.seconds_by_phase(resolved))
            job.remaining_s = timer.remaining_s
            run = TranscriptionRun(resolved, job, timer, on_segment)
            try:
                run.run(self._loader)
            except StudioError:
                if save and run.segments:
                    self._save_unfinished(run.transcript(), playable)
                raise
            if not run.segments:
                job.warn("No speech was found in the recording.")
            transcript = run.transcript()
            if save:
                transcript = self._save(transcript, playable)
            self._estimator.learn(resolved.card, run.resolved.plan, resolved.options.workload(), timer.spent_s())
            return transcript

        title = resolved.recording.name if resolved.recording else resolved.options.title()
        job = Job(resolved.task, replace_surrogates(title), work, on_progress)
        job.model = resolved.card.id
        job.recipe = resolved.recipe
        job.warnings = self._resolver.warnings(resolved)
        job.expected_s = self._estimator.total_s(resolved)
        job.on_end = on_end
        return self._queue.add(job)

    def _save(self, transcript: Transcript, playable: PlayableTranscript | None) -> Transcript:
        if playable:
            return playable.save(transcript)
        self._transcripts.save(transcript)
        return transcript

    def _save_unfinished(self, transcript: Transcript, playable: PlayableTranscript | None) -> None:
        note = f"The job ended early, so this transcript stops at {format_timestamp(transcript.heard[-1].end_s)}."
        with suppress(StudioError):  # the job's own error is the one to report
            self._save(replace(transcript, complete=False, warnings=[*transcript.warnings, note]), playable)

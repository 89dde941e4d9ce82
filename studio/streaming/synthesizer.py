"""The link between a stream and its model's worker process."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from queue import SimpleQueue
from uuid import uuid4

from studio.core.events import Audio, Event, Progress, WarningEvent, WordTimesEvent
from studio.jobs.loading import ModelLoader
from studio.jobs.queue import Job, JobQueue
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.speech.conversation import TurnChunk
from studio.speech.options import SpeechOptions
from studio.workers.channel import StreamRequest
from studio.workers.worker import Worker

JOB_KIND = "stream"
WARM_UP_TEXT = "Ready to speak."


@dataclass(frozen=True, eq=False)
class GeneratedAudio:
    """Audio as the model produced it, before loudness normalization."""

    audio: Audio
    work_s: float  # the time spent since the previous audio, not counting loading or compiling


SynthesisEvent = Progress | WarningEvent | WordTimesEvent | GeneratedAudio
CancelCheck = Callable[[], bool]


@dataclass(eq=False)
class SynthesisCall:
    """Connects one queued job to the stream's thread, which reads its events until it gets None."""

    is_cancelled: CancelCheck
    events: SimpleQueue[SynthesisEvent | None] = field(default_factory=SimpleQueue)
    is_loading: bool = False


class StreamSynthesizer:
    """Runs one stream's text through its model, downloading and loading the model when necessary.

    Each piece of text is a short, urgent job, so streams take turns and an idle stream does not occupy the queue.
    """

    def __init__(
        self, resolved: ResolvedRecipe, loader: ModelLoader, transcriber: Transcriber, queue: JobQueue, download: bool
    ) -> None:
        self.resolved = resolved
        self._loader = loader
        self._models = loader.models
        self._transcriber = transcriber
        self._queue = queue
        self._download = download
        self._stream_id = uuid4().hex
        self._work_s = 0.0
        self._calls: dict[SynthesisCall, Job[None]] = {}
        self._last_active_at = time.monotonic()

    @property
    def options(self) -> SpeechOptions:
        assert isinstance(self.resolved.options, SpeechOptions)
        return self.resolved.options

    @property
    def is_loaded(self) -> bool:
        worker = self._loaded_worker()
        return bool(worker and worker.ready)

    @property
    def idle_s(self) -> float:
        return 0 if self._calls else time.monotonic() - self._last_active_at

    def mark_active(self) -> None:
        self._last_active_at = time.monotonic()

    def say(self, chunk: TurnChunk, is_cancelled: CancelCheck) -> Iterator[SynthesisEvent]:
        return self._submit(partial(self._load_and_speak, chunk), is_cancelled)

    def load(self, is_cancelled: CancelCheck) -> Iterator[SynthesisEvent]:
        return self._submit(partial(self._load_and_speak, None), is_cancelled)

    def align(self, audio: Audio, text: str, language: str, is_cancelled: CancelCheck) -> Iterator[SynthesisEvent]:
        """Find when each word of a text is spoken in its audio, for a model that cannot tell."""

        def work(job: Job[None], call: SynthesisCall) -> None:
            call.is_loading = True  # so that an interruption does not unload the model that listens
            call.events.put(WordTimesEvent(self._transcriber.align(audio, text, language, job)))

        return self._submit(work, is_cancelled)

    def warm_up(self, is_cancelled: CancelCheck) -> Iterator[Progress]:
        """Synthesize a few words and discard them, since a model's first words are slow."""
        chunk = TurnChunk(WARM_UP_TEXT, opens=True, closes=True, passage=self.options.reading().passages[0])
        yield from (event for event in self.say(chunk, is_cancelled) if isinstance(event, Progress))
        self._work_s = 0.0
        self._forget_conversation()

    def stop_cancelled_jobs(self, abandon_loading: bool = False) -> None:
        """End the calls that have been cancelled. Any thread may call this.

        The model stays loaded, and one that is still loading carries on unless `abandon_loading` is set.
        """
        for call, job in self._calls.copy().items():
            if call.is_cancelled():
                call.events.put(None)
                if abandon_loading or not call.is_loading:
                    job.stop()

    def close(self, abandon_loading: bool) -> None:
        self.stop_cancelled_jobs(abandon_loading)
        self._forget_conversation()

    def _loaded_worker(self) -> Worker | None:
        return self._models.pool.loaded_workers().get(self.resolved.card.id)

    def _forget_conversation(self) -> None:
        if worker := self._loaded_worker():
            worker.forget_stream(self._stream_id)

    def _submit(
        self, work: Callable[[Job[None], SynthesisCall], None], is_cancelled: CancelCheck
    ) -> Iterator[SynthesisEvent]:
        """Queue some work as a job, and yield the job's events."""
        call = SynthesisCall(is_cancelled)
        job = Job[None](JOB_KIND, self.resolved.card.name, lambda job: work(job, call), call.events.put)
        job.model = self.resolved.card.id
        job.urgent = True

        def on_end() -> None:
            self.mark_active()
            del self._calls[call]
            self._queue.forget(job.id)
            call.events.put(None)

        job.on_end = on_end
        self._calls[call] = job
        if any(other.state == "running" and not other.urgent for other in self._queue.jobs()):
            call.events.put(job.progress)  # report that it is waiting behind a take
        self._queue.add(job)
        self.stop_cancelled_jobs()  # a cancellation may have come before this call was registered
        while (event := call.events.get()) and not is_cancelled():
            yield event
        if job.error and not is_cancelled():
            raise job.error

    def _load_and_speak(self, chunk: TurnChunk | None, job: Job[None], call: SynthesisCall) -> None:
        call.is_loading = True
        self.resolved = self.resolved.with_transcript(self._transcriber, job)
        self._fetch_files(chunk, job)
        with self._loader.load(self.resolved, job, job.report) as loaded:
            self.resolved = loaded.resolved
            call.is_loading = False
            for warning in job.warnings:
                call.events.put(WarningEvent(warning))
            if chunk and not call.is_cancelled():
                self._generate(loaded.worker, chunk, job, call)

    def _fetch_files(self, chunk: TurnChunk | None, job: Job[None]) -> None:
        """Download what the chunk needs. It may be the first in a language whose files are not here yet."""
        resolved = self.resolved
        if chunk and chunk.passage:
            resolved = replace(resolved, options=self.options.with_passages(chunk.passage))
        if not self._download:
            self._models.require_consent(resolved.bundles)
        self._models.fetch(resolved.bundles, job.report_or_stop)

    def _generate(self, worker: Worker, chunk: TurnChunk, job: Job[None], call: SynthesisCall) -> None:
        last_event_at = time.perf_counter()
        is_compiling = False

        def add_work_time() -> None:
            nonlocal last_event_at
            now = time.perf_counter()
            if not is_compiling:
                self._work_s += now - last_event_at
            last_event_at = now

        def on_event(event: Event) -> None:
            nonlocal is_compiling
            add_work_time()
            is_compiling = isinstance(event, Progress) and event.phase in ("load", "convert")
            match event:
                case Progress(phase="load" | "convert"):
                    job.report(event)
                case Progress():
                    job.progress = event
                case WarningEvent() | WordTimesEvent():
                    call.events.put(event)
                case Audio():
                    call.events.put(GeneratedAudio(event, self._work_s))
                    self._work_s = 0.0

        references = self.resolved.references
        clips = references.clips if references else None
        worker.run(StreamRequest(self._stream_id, self.options, clips, chunk), on_event)
        add_work_time()

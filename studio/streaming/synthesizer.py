"""A stream's use of its model. Each cue is a short job, so streams take turns, and one that waits holds nothing."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from uuid import uuid4

from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.jobs.loading import ModelLoader
from studio.jobs.models import ModelService
from studio.jobs.queue import Job, JobQueue
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.speech.conversation import TurnChunk
from studio.speech.options import SpeechOptions
from studio.workers.channel import StreamRequest
from studio.workers.worker import Worker

KIND = "stream"
WARM_UP_TEXT = "Ready to speak."


@dataclass(frozen=True, eq=False)
class GeneratedAudio:
    audio: Audio
    work_s: float  # since the piece before, without loading or compiling


SynthesisEvent = Progress | WarningEvent | GeneratedAudio


@dataclass(frozen=True)
class SynthesisServices:
    models: ModelService
    loader: ModelLoader
    transcriber: Transcriber
    queue: JobQueue


@dataclass(eq=False)
class Call:
    """One job, as its caller follows it."""

    unwanted: Callable[[], bool]
    events: SimpleQueue[SynthesisEvent | None] = field(default_factory=SimpleQueue)
    preparing: bool = False


class StreamSynthesizer:
    def __init__(self, resolved: ResolvedRecipe, equipment: SynthesisServices, download: bool) -> None:
        self.resolved, self._equipment, self._download = resolved, equipment, download
        self._id, self._work_s = uuid4().hex, 0.0
        self._calls: dict[Call, Job[None]] = {}
        self.touch()

    @property
    def options(self) -> SpeechOptions:
        assert isinstance(self.resolved.options, SpeechOptions)
        return self.resolved.options

    @property
    def loaded(self) -> bool:
        worker = self._equipment.models.pool.loaded_workers().get(self.resolved.card.id)
        return bool(worker and worker.ready)

    @property
    def idle_s(self) -> float:
        return 0 if self._calls else time.monotonic() - self._touched

    def touch(self) -> None:
        self._touched = time.monotonic()

    def say(self, cue: TurnChunk, unwanted: Callable[[], bool]) -> Iterator[SynthesisEvent]:
        return self._call(lambda job, call: self._say(cue, job, call), unwanted)

    def load(self, unwanted: Callable[[], bool]) -> Iterator[SynthesisEvent]:
        return self._call(lambda job, call: self._say(None, job, call), unwanted)

    def rehearse(self, unwanted: Callable[[], bool]) -> Iterator[Progress]:
        """Say something unheard, since a model's first words are slow."""
        cue = TurnChunk(WARM_UP_TEXT, opens=True, closes=True, passage=self.options.reading().passages[0])
        yield from (said for said in self.say(cue, unwanted) if isinstance(said, Progress))
        self._work_s = 0.0
        self._forget()

    def hush(self, abandon_loading: bool = False) -> None:
        """From any thread: end the calls that have become unwanted. The model stays loaded, or goes on loading."""
        for call, job in self._calls.copy().items():
            if call.unwanted():
                call.events.put(None)
                if abandon_loading or not call.preparing:
                    job.stop()

    def close(self, abandon_loading: bool) -> None:
        self.hush(abandon_loading)
        self._forget()

    def _forget(self) -> None:
        if worker := self._equipment.models.pool.loaded_workers().get(self.resolved.card.id):
            worker.forget_stream(self._id)

    def _call(self, work: Callable[[Job[None], Call], None], unwanted: Callable[[], bool]) -> Iterator[SynthesisEvent]:
        call, queue = Call(unwanted), self._equipment.queue
        job = Job[None](KIND, self.resolved.card.name, lambda job: work(job, call), call.events.put)
        job.model, job.urgent = self.resolved.card.id, True

        def ended() -> None:
            self.touch()
            del self._calls[call]
            queue.forget(job.id)
            call.events.put(None)

        job.on_end, self._calls[call] = ended, job
        if any(other.state == "running" and not other.urgent for other in queue.jobs()):
            call.events.put(job.progress)
        queue.add(job)
        self.hush()  # in case it came too early to see this call
        while (said := call.events.get()) and not unwanted():
            yield said
        if job.error and not unwanted():
            raise job.error

    def _say(self, cue: TurnChunk | None, job: Job[None], call: Call) -> None:
        call.preparing = True
        self._fetch(cue, job)
        with self._equipment.loader.load(self.resolved, job, job.report) as loaded:
            self.resolved, call.preparing = loaded.resolved, False
            for warning in job.warnings:
                call.events.put(WarningEvent(warning))
            if cue and not call.unwanted():
                self._follow(loaded.worker, cue, job, call)

    def _fetch(self, cue: TurnChunk | None, job: Job[None]) -> None:
        """A passage may be the first in a language whose files are not here yet."""
        resolved = self.resolved = self.resolved.with_transcript(self._equipment.transcriber, job)
        if cue and cue.passage:
            resolved = replace(resolved, options=self.options.with_passages(cue.passage))
        if not self._download:
            self._equipment.models.require_consent(resolved.bundles)
        self._equipment.models.fetch(resolved.bundles, job.report_or_stop)

    def _follow(self, worker: Worker, cue: TurnChunk, job: Job[None], call: Call) -> None:
        since, converting = time.perf_counter(), False

        def hear(event: Event | None) -> None:
            nonlocal since, converting
            self._work_s += 0 if converting else time.perf_counter() - since
            since, converting = time.perf_counter(), isinstance(event, Progress) and event.phase == "convert"
            match event:
                case Progress(phase="convert"):
                    job.report(event)
                case Progress():
                    job.progress = event
                case WarningEvent():
                    call.events.put(event)
                case Audio():
                    call.events.put(GeneratedAudio(event, self._work_s))
                    self._work_s = 0.0

        references = self.resolved.references
        worker.run(StreamRequest(self._id, self.options, references.clips if references else None, cue), hear)
        hear(None)

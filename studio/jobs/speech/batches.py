"""Whoever speaks passages and listens to them: this computer's own workers, or a cluster's."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from studio.catalog.cards import Bundle
from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.core.formatting import shorten
from studio.core.plan import Plan
from studio.jobs.loading import ModelLoader
from studio.jobs.postprocess import require_finite
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.speech.options import SpeechOptions
from studio.text.passages import Passage
from studio.workers.channel import BatchRequest

MAX_WARNINGS = 50


@dataclass(frozen=True)
class PassageBatch:
    resolved: ResolvedRecipe  # with the voice and the seed
    passages: dict[str, Passage]  # by the names that they are kept under

    @property
    def options(self) -> SpeechOptions:
        assert isinstance(self.resolved.options, SpeechOptions)
        return self.resolved.options.with_passages(*(replace(passage, pause_s=0) for passage in self.passages.values()))

    @property
    def bundles(self) -> list[Bundle]:
        return replace(self.resolved, options=self.options).bundles


@dataclass
class RunStats:
    """What the work ran on, and the seconds that went on getting models ready."""

    plan: Plan | None = None
    load_s: float = 0.0
    compile_s: float = 0.0
    started: float = field(default_factory=time.perf_counter)
    first_audio_s: float = 0.0

    def note_audio(self) -> None:
        self.first_audio_s = self.first_audio_s or self._generating_s()

    def timings(self) -> dict[str, float]:
        seconds = (self.load_s, self.compile_s, self._generating_s(), self.first_audio_s)
        return {
            name: round(s, 3) for name, s in zip(("load", "compile", "generate", "first_audio"), seconds, strict=True)
        }

    def _generating_s(self) -> float:
        return max(time.perf_counter() - self.started - self.load_s - self.compile_s, 0)


ClipToTranscribe = tuple[str, list[Audio], str]  # its name, its sound in parts, and its language


class BatchRunner(Protocol):
    stats: RunStats

    def speak(self, batches: Sequence[PassageBatch], keep: Callable[[str, Audio], None]) -> None:
        """A passage that the model refuses is left out, and the job is warned."""

    def transcribe(self, clips: Iterable[ClipToTranscribe], keep: Callable[[str, str], None]) -> None: ...


@dataclass
class LocalBatchRunner:
    loader: ModelLoader
    transcriber: Transcriber
    job: Job
    stats: RunStats = field(default_factory=RunStats)

    def speak(self, batches: Sequence[PassageBatch], keep: Callable[[str, Audio], None]) -> None:
        for batch in batches:
            self.loader.models.fetch(batch.bundles, self.job.report_or_stop)
            self._speak(batch, keep)

    def transcribe(self, clips: Iterable[ClipToTranscribe], keep: Callable[[str, str], None]) -> None:
        for name, parts, language in clips:
            keep(name, " ".join(self.transcriber.transcribe(part, self.job, language, quietly=True) for part in parts))

    def _speak(self, batch: PassageBatch, keep: Callable[[str, Audio], None]) -> None:
        unsaid, refusal = list(batch.passages), None
        with self.loader.load(batch.resolved, self.job, self._hear) as loaded:

            def hear(event: Event) -> None:
                if isinstance(event, Audio):
                    require_finite(event, loaded.resolved)
                    keep(unsaid.pop(0), event)
                self._hear(event)

            self.stats.plan = loaded.resolved.plan
            self.stats.load_s += loaded.load_s
            self.stats.compile_s += loaded.compile_s
            clips = batch.resolved.references.clips if batch.resolved.references else ReferenceClips()
            try:
                self.stats.compile_s += loaded.worker.run(BatchRequest(batch.options, clips), hear)
            except InputError as error:
                refusal = error
        # One sentence that a model cannot say must not end a book.
        if refusal and len(batch.passages) == 1:
            warn(self.job, f"{shorten(batch.options.text, 40)!r} could not be spoken. {refusal.ui_message}")
        elif refusal:
            for name in unsaid:
                self._speak(PassageBatch(batch.resolved, {name: batch.passages[name]}), keep)

    def _hear(self, event: Event) -> None:
        if isinstance(event, WarningEvent):
            warn(self.job, event.text)
        elif isinstance(event, Progress) and event.phase not in ("speak", "listen"):
            self.job.report(event)


def warn(job: Job, text: str) -> None:
    if text not in job.warnings and len(job.warnings) < MAX_WARNINGS:
        job.warnings.append(text)

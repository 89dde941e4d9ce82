"""Whoever speaks passages and listens to them: this computer's own workers, or a cluster's."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from studio.catalog.store import ModelStore
from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress, WarningEvent
from studio.core.formatting import shorten
from studio.core.plan import Plan
from studio.jobs.loading import Loader
from studio.jobs.postprocess import require_finite
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.speech.options import SpeechOptions
from studio.text.passages import Passage
from studio.workers.channel import BatchRequest

MAX_WARNINGS = 50


@dataclass(frozen=True)
class Batch:
    order: ResolvedRecipe  # with the voice and the seed
    passages: dict[str, Passage]  # by the names that they are kept under

    @property
    def options(self) -> SpeechOptions:
        assert isinstance(self.order.options, SpeechOptions)
        return self.order.options.saying(*(replace(passage, pause_s=0) for passage in self.passages.values()))


@dataclass
class Account:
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


Clip = tuple[str, list[Audio], str]  # its name, its sound in parts, and its language


class BatchRunner(Protocol):
    account: Account

    def speak(self, batches: Sequence[Batch], keep: Callable[[str, Audio], None]) -> None:
        """A passage that the model refuses is left out, and the job is warned."""

    def listen(self, clips: Iterable[Clip], keep: Callable[[str, str], None]) -> None: ...


@dataclass
class LocalBatchRunner:
    store: ModelStore
    loader: Loader
    transcriber: Transcriber
    job: Job
    account: Account = field(default_factory=Account)

    def speak(self, batches: Sequence[Batch], keep: Callable[[str, Audio], None]) -> None:
        for batch in batches:
            for bundle in replace(batch.order, options=batch.options).bundles:
                self.store.download(bundle, self.job.report_or_stop)
            self._speak(batch, keep)

    def listen(self, clips: Iterable[Clip], keep: Callable[[str, str], None]) -> None:
        for name, parts, language in clips:
            keep(name, " ".join(self.transcriber.hear(part, self.job, language, quietly=True) for part in parts))

    def _speak(self, batch: Batch, keep: Callable[[str, Audio], None]) -> None:
        unsaid, refusal = list(batch.passages), None
        with self.loader.loaded(batch.order, self.job, self._hear) as loaded:

            def hear(event: Event) -> None:
                if isinstance(event, Audio):
                    require_finite(event, loaded.order)
                    keep(unsaid.pop(0), event)
                self._hear(event)

            self.account.plan = loaded.order.plan
            self.account.load_s += loaded.load_s
            self.account.compile_s += loaded.compile_s
            clips = batch.order.references.clips if batch.order.references else ReferenceClips()
            try:
                self.account.compile_s += loaded.worker.run(BatchRequest(batch.options, clips), hear)
            except InputError as error:
                refusal = error
        # One sentence that a model cannot say must not end a book.
        if refusal and len(batch.passages) == 1:
            warn(self.job, f"{shorten(batch.options.text, 40)!r} could not be spoken. {refusal.ui_message}")
        elif refusal:
            for name in unsaid:
                self._speak(Batch(batch.order, {name: batch.passages[name]}), keep)

    def _hear(self, event: Event) -> None:
        if isinstance(event, WarningEvent):
            warn(self.job, event.text)
        elif isinstance(event, Progress) and event.phase not in ("speak", "listen"):
            self.job.report(event)


def warn(job: Job, text: str) -> None:
    if text not in job.warnings and len(job.warnings) < MAX_WARNINGS:
        job.warnings.append(text)

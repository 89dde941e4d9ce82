"""This module defines the runners that speak and transcribe batches of passages, and the one for this computer."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, Protocol

from studio.catalog.cards import Bundle
from studio.core.clips import ReferenceClips
from studio.core.errors import InputError
from studio.core.events import Audio, Event, Progress, WarningEvent, WordTime, WordTimesEvent
from studio.core.formatting import shorten
from studio.core.plan import Plan
from studio.jobs.loading import ModelLoader
from studio.jobs.postprocess import require_finite
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.speech.listening import SpeechClip
from studio.speech.options import SpeechOptions
from studio.text.passages import Passage
from studio.workers.channel import BatchRequest

MAX_CLIPS_PER_CALL = 16


@dataclass(frozen=True)
class PassageBatch:
    """Passages that one model speaks in one request, with the same voice and seed."""

    resolved: ResolvedRecipe
    passages: dict[str, Passage]  # by the names that their audio is stored under

    @property
    def options(self) -> SpeechOptions:
        """The recipe's options, with these passages as their text and no pauses."""
        assert isinstance(self.resolved.options, SpeechOptions)
        return self.resolved.options.with_passages(*(replace(passage, pause_s=0) for passage in self.passages.values()))

    @property
    def bundles(self) -> list[Bundle]:
        """The files that these passages need, which may depend on their languages."""
        return replace(self.resolved, options=self.options).bundles


class ClipToTranscribe(NamedTuple):
    """A passage's audio, cut into parts that are transcribed one by one."""

    name: str
    parts: list[Audio]
    language: str


@dataclass
class RunStats:
    """The plan that a job's batches ran on, and the seconds that went on loading, compiling and generating."""

    plan: Plan | None = None
    load_s: float = 0.0
    compile_s: float = 0.0
    started: float = field(default_factory=time.perf_counter)
    first_audio_s: float = 0.0

    def note_audio(self) -> None:
        """Record when the first audio arrived. Later calls change nothing."""
        self.first_audio_s = self.first_audio_s or self._generating_s()

    def timings(self) -> dict[str, float]:
        return {
            "load": round(self.load_s, 3),
            "compile": round(self.compile_s, 3),
            "generate": round(self._generating_s(), 3),
            "first_audio": round(self.first_audio_s, 3),
        }

    def _generating_s(self) -> float:
        return max(time.perf_counter() - self.started - self.load_s - self.compile_s, 0)


# It gets a passage's name, its audio, and the times of its words if the model can tell them.
OnAudio = Callable[[str, Audio, tuple[WordTime, ...]], None]
OnTranscript = Callable[[str, str], None]  # it gets a clip's name and its words


class BatchRunner(Protocol):
    """Speaks and transcribes passages for one job, either on this computer or on a Ray cluster."""

    stats: RunStats

    def speak(self, batches: Sequence[PassageBatch], on_audio: OnAudio) -> None:
        """Speak the passages. One that the model refuses is left out, and the job is warned."""

    def transcribe(self, clips: Iterable[ClipToTranscribe], on_transcript: OnTranscript) -> None:
        """Transcribe the clips, reading each from `clips` only when its turn comes."""


@dataclass
class LocalBatchRunner:
    """Speaks and transcribes passages in this computer's own worker processes."""

    loader: ModelLoader
    transcriber: Transcriber
    job: Job
    stats: RunStats = field(default_factory=RunStats)

    def speak(self, batches: Sequence[PassageBatch], on_audio: OnAudio) -> None:
        for batch in batches:
            self.loader.models.fetch(batch.bundles, self.job.report_or_stop)
            self._speak_batch(batch, on_audio)

    def transcribe(self, clips: Iterable[ClipToTranscribe], on_transcript: OnTranscript) -> None:
        waiting = iter(clips)
        while batch := list(islice(waiting, MAX_CLIPS_PER_CALL)):
            parts = [SpeechClip(part, clip.language) for clip in batch for part in clip.parts]
            texts = iter(self.transcriber.transcribe_clips(parts, self.job))
            for clip in batch:
                on_transcript(clip.name, " ".join(islice(texts, len(clip.parts))))

    def _speak_batch(self, batch: PassageBatch, on_audio: OnAudio) -> None:
        pending = list(batch.passages)
        words: list[WordTime] = []
        refusal = None
        with self.loader.load(batch.resolved, self.job, self._report) as loaded:

            def on_event(event: Event) -> None:
                if isinstance(event, WordTimesEvent):
                    words.extend(event.words)
                elif isinstance(event, Audio):
                    require_finite(event, loaded.resolved)
                    on_audio(pending.pop(0), event, tuple(words))
                    words.clear()
                self._report(event)

            self.stats.plan = loaded.resolved.plan
            self.stats.load_s += loaded.load_s
            self.stats.compile_s += loaded.compile_s
            clips = batch.resolved.references.clips if batch.resolved.references else ReferenceClips()
            try:
                self.stats.compile_s += loaded.worker.run(BatchRequest(batch.options, clips), on_event)
            except InputError as error:
                refusal = error
        # One sentence that a model cannot say must not end a book, so the rest are tried one at a time.
        if refusal and len(batch.passages) == 1:
            self.job.warn(f"{shorten(batch.options.text, 40)!r} could not be spoken. {refusal.ui_message}")
        elif refusal:
            for name in pending:
                self._speak_batch(PassageBatch(batch.resolved, {name: batch.passages[name]}), on_audio)

    def _report(self, event: Event) -> None:
        if isinstance(event, WarningEvent):
            self.job.warn(event.text)
        elif isinstance(event, Progress) and event.phase not in ("speak", "listen"):  # the caller counts passages
            self.job.report(event)

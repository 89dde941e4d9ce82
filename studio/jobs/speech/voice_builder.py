"""This module makes a voice from a recording, by cutting an excerpt and finding its transcript."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from studio.audio.excerpts import SNAP_S, ExcerptCutter
from studio.audio.pauses import find_phrases, frame_levels
from studio.core.events import Audio, ProgressCallback
from studio.jobs.queue import Job, JobQueue
from studio.jobs.speech.references import read_recording
from studio.jobs.speech.transcriber import Transcriber
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.text.cleanup import tidy_text

MIN_WORD_S = 0.15
TRANSCRIPT_JOB = "listen"  # the kind of the job that transcribes a draft


@dataclass(frozen=True, eq=False)
class ExcerptPart:
    """A stretch of a voice's excerpt that is transcribed on its own."""

    audio: Audio
    known_text: str = ""  # the user's words for this part, or for a longer stretch around it
    is_exact: bool = False  # `known_text` covers this part and nothing more


@dataclass(frozen=True, eq=False)
class VoiceDraft:
    """A voice that is not saved yet, with its excerpt split into the parts that need a transcript."""

    voice: Voice
    parts: tuple[ExcerptPart, ...]


class DraftTranscript(NamedTuple):
    """The transcript of a draft's excerpt, and any warnings about how it was found."""

    text: str
    warnings: list[str]


class VoiceBuilder:
    """Prepares a voice for the library: it cuts an excerpt from the user's recording, and transcribes it."""

    def __init__(self, voices: VoiceLibrary, transcriber: Transcriber, queue: JobQueue) -> None:
        self._voices = voices
        self._transcriber = transcriber
        self._queue = queue

    def draft(
        self, file: Path, name: str, transcript: str = "", start_s: float | None = None, end_s: float | None = None
    ) -> VoiceDraft:
        """Cut the given span, or else the best one. `transcript` is the user's text for the whole recording."""
        recording, warnings = read_recording(file, name)
        cutter = ExcerptCutter(recording, name)
        excerpt = cutter.cut_best() if start_s is None and end_s is None else cutter.cut_span(start_s, end_s)
        voice = self._voices.create_draft(recording, excerpt, name, warnings)
        return VoiceDraft(voice, (ExcerptPart(voice.audio(), tidy_text(transcript), excerpt.whole),))

    def move(self, voice: Voice, start_s: float | None, end_s: float | None, snap_s: float = SNAP_S) -> VoiceDraft:
        """Cut another excerpt. Where the two overlap, the old transcript is kept, since the user may have fixed it."""
        cutter = ExcerptCutter(voice.recording(), voice.source)
        excerpt = cutter.cut_best() if start_s is None and end_s is None else cutter.cut_span(start_s, end_s, snap_s)
        return reuse_transcript(voice, self._voices.recut(voice, excerpt))

    def transcribe(self, draft: VoiceDraft, on_progress: ProgressCallback | None = None) -> Job[DraftTranscript]:
        """Queue a job that finds the excerpt's transcript. No model is needed for a part whose text is known."""

        def work(job: Job[DraftTranscript]) -> DraftTranscript:
            texts = [self._transcribe_part(part, job) for part in draft.parts]
            return DraftTranscript(" ".join(filter(None, texts)), list(dict.fromkeys(job.warnings)))

        return self._queue.add(Job(TRANSCRIPT_JOB, draft.voice.source, work, on_progress))

    def _transcribe_part(self, part: ExcerptPart, job: Job) -> str:
        if part.is_exact and part.known_text:
            return part.known_text
        return self._transcriber.transcribe_excerpt(part.audio, job, part.known_text)


def reuse_transcript(earlier: Voice, voice: Voice) -> VoiceDraft:
    """Split an excerpt into what an earlier excerpt's transcript covers, and the speech before and after that."""
    audio = voice.audio()
    phrases = find_phrases(frame_levels(voice.recording()))

    def has_speech(start_s: float, end_s: float) -> bool:
        return any(min(phrase.end_s, end_s) - max(phrase.start_s, start_s) >= MIN_WORD_S for phrase in phrases)

    def sample_at(seconds: float) -> int:
        return round((seconds - voice.start_s) * audio.rate)

    start_s, end_s = max(earlier.start_s, voice.start_s), min(earlier.end_s, voice.end_s)
    if not (earlier.transcript and has_speech(start_s, end_s)):
        return VoiceDraft(voice, (ExcerptPart(audio),))
    first = sample_at(start_s) if has_speech(voice.start_s, start_s) else 0
    last = sample_at(end_s) if has_speech(end_s, voice.end_s) else audio.samples.shape[1]
    before, common, after = (Audio(samples, audio.rate) for samples in np.split(audio.samples, [first, last], axis=1))
    is_exact = not (has_speech(earlier.start_s, start_s) or has_speech(end_s, earlier.end_s))
    parts = (ExcerptPart(before), ExcerptPart(common, earlier.transcript, is_exact), ExcerptPart(after))
    return VoiceDraft(voice, tuple(part for part in parts if part.audio.seconds))

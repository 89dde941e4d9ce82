"""Making a voice from a recording: cutting its excerpt and finding its words."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from studio.audio.decoding import read_audio
from studio.audio.excerpts import MIN_SPEECH_S, SNAP_S, ExcerptCutter, to_mono
from studio.audio.pauses import find_phrases, frame_levels
from studio.core.events import Audio, ProgressCallback
from studio.jobs.queue import Job, JobQueue
from studio.jobs.speech.transcriber import Transcriber
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.text.cleanup import tidy_text

MIN_WORD_S = 0.15


@dataclass(frozen=True, eq=False)
class ExcerptPart:
    """A stretch of an excerpt that is transcribed on its own."""

    audio: Audio
    said: str = ""  # the user's words for it, or for a stretch around it
    fits: bool = False  # those words are of this part alone


@dataclass(frozen=True, eq=False)
class VoiceDraft:
    voice: Voice
    parts: tuple[ExcerptPart, ...]


class DraftTranscript(NamedTuple):
    text: str
    remarks: list[str]  # on how it was come by


def read_recording(file: Path, name: str) -> tuple[Audio, list[str]]:
    sound = read_audio(file, name, min_s=MIN_SPEECH_S)
    return to_mono(sound.audio), list(sound.warnings)


class VoiceBuilder:
    def __init__(self, voices: VoiceLibrary, transcriber: Transcriber, queue: JobQueue) -> None:
        self._voices, self._transcriber, self._queue = voices, transcriber, queue

    def draft(
        self, file: Path, name: str, said: str = "", start_s: float | None = None, end_s: float | None = None
    ) -> VoiceDraft:
        """`said` is what the user says that the whole recording says."""
        recording, warnings = read_recording(file, name)
        cutter = ExcerptCutter(recording, name)
        excerpt = cutter.cut_best() if start_s is None and end_s is None else cutter.cut_span(start_s, end_s)
        voice = self._voices.draft(recording, excerpt, name, warnings)
        return VoiceDraft(voice, (ExcerptPart(voice.audio(), tidy_text(said), excerpt.whole),))

    def move(self, voice: Voice, start_s: float | None, end_s: float | None, snap_s: float = SNAP_S) -> VoiceDraft:
        """Cut another excerpt. The transcript may have been corrected, so it serves for what the two have in common."""
        cutter = ExcerptCutter(voice.recording(), voice.source)
        excerpt = cutter.cut_best() if start_s is None and end_s is None else cutter.cut_span(start_s, end_s, snap_s)
        return reuse_transcript(voice, self._voices.recut(voice, excerpt))

    def transcribe(self, draft: VoiceDraft, on_progress: ProgressCallback | None = None) -> Job[DraftTranscript]:
        """Whisper is not needed for a part that the user's words fit as they are."""

        def work(job: Job[DraftTranscript]) -> DraftTranscript:
            texts = [
                (part.fits and part.said) or self._transcriber.transcribe_excerpt(part.audio, job, part.said)
                for part in draft.parts
            ]
            return DraftTranscript(" ".join(filter(None, texts)), list(dict.fromkeys(job.warnings)))

        return self._queue.add(Job("listen", draft.voice.source, work, on_progress))


def reuse_transcript(earlier: Voice, voice: Voice) -> VoiceDraft:
    """Split an excerpt into what an earlier excerpt's transcript covers, and the speech before and after that."""
    audio, speech = voice.audio(), find_phrases(frame_levels(voice.recording()))

    def has_speech(start_s: float, end_s: float) -> bool:
        return any(min(one.end_s, end_s) - max(one.start_s, start_s) >= MIN_WORD_S for one in speech)

    def position(seconds: float) -> int:
        return round((seconds - voice.start_s) * audio.rate)

    start_s, end_s = max(earlier.start_s, voice.start_s), min(earlier.end_s, voice.end_s)
    if not (earlier.transcript and has_speech(start_s, end_s)):
        return VoiceDraft(voice, (ExcerptPart(audio),))
    first = position(start_s) if has_speech(voice.start_s, start_s) else 0
    last = position(end_s) if has_speech(end_s, voice.end_s) else audio.samples.shape[1]
    before, common, after = (Audio(samples, audio.rate) for samples in np.split(audio.samples, [first, last], axis=1))
    fits = not (has_speech(earlier.start_s, start_s) or has_speech(end_s, earlier.end_s))
    parts = (ExcerptPart(before), ExcerptPart(common, earlier.transcript, fits), ExcerptPart(after))
    return VoiceDraft(voice, tuple(part for part in parts if part.audio.seconds))

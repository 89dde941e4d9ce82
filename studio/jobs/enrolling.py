"""Making a voice from a recording: cutting its excerpt and finding its words."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from studio.audio.decoding import read_sound
from studio.audio.excerpts import LEAST_SPEECH_S, SNAP_S, Cutter, live_channel
from studio.core.events import Audio, Report
from studio.jobs.job import Job, JobQueue
from studio.jobs.listening import Listener
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.text.tidy import tidy


@dataclass(frozen=True, eq=False)
class Draft:
    voice: Voice
    said: str  # the user's words for the excerpt, or for a stretch around it; it may be empty
    fits: bool  # those words are of the excerpt alone


class Transcribed(NamedTuple):
    text: str
    remarks: list[str]  # on how it was come by


def read_recording(file: Path, name: str) -> tuple[Audio, list[str]]:
    sound = read_sound(file, name, shortest_s=LEAST_SPEECH_S)
    return live_channel(sound.audio), list(sound.cautions)


class Enroller:
    def __init__(self, voices: VoiceLibrary, listener: Listener, queue: JobQueue) -> None:
        self._voices, self._listener, self._queue = voices, listener, queue

    def draft(
        self, file: Path, name: str, said: str = "", start_s: float | None = None, end_s: float | None = None
    ) -> Draft:
        """`said` is what the user says that the whole recording says."""
        recording, cautions = read_recording(file, name)
        cutter = Cutter(recording, name)
        excerpt = cutter.best() if start_s is None and end_s is None else cutter.at(start_s, end_s)
        return Draft(self._voices.draft(recording, excerpt, name, cautions), tidy(said), excerpt.whole)

    def move(self, voice: Voice, start_s: float | None, end_s: float | None, snap_s: float = SNAP_S) -> Draft:
        """The transcript may have been corrected, so it still serves an excerpt that lies inside the old one."""
        cutter = Cutter(voice.recording(), voice.source)
        excerpt = cutter.best() if start_s is None and end_s is None else cutter.at(start_s, end_s, snap_s)
        moved = self._voices.recut(voice, excerpt)
        trimmed_s = moved.start_s - voice.start_s, voice.end_s - moved.end_s
        said = voice.transcript if min(trimmed_s) >= -SNAP_S else ""
        return Draft(moved, said, fits=not any(trimmed_s))

    def transcribe(self, draft: Draft, listener: Report | None = None) -> Job[Transcribed]:
        """If the user's words fit the excerpt as they are, Whisper is not needed."""

        def work(job: Job[Transcribed]) -> Transcribed:
            text = (draft.fits and draft.said) or self._listener.transcript(draft.voice.audio(), job, draft.said)
            return Transcribed(text, job.warnings)

        return self._queue.add(Job("listen", draft.voice.source, work, listener))

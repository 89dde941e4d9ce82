"""This module saves a transcript together with a copy of its sound, which the Transcribe tab plays."""

import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import soundfile

from studio.audio.blocks import waveform_bars_of_blocks
from studio.audio.long_files import read_blocks, write_blocks
from studio.audio.recordings import Recording
from studio.core.events import Audio, Progress
from studio.core.files import require_space
from studio.jobs.queue import Job
from studio.library.corrections import carry_corrections
from studio.library.transcript import Transcript
from studio.library.transcripts import TranscriptLibrary, new_transcript_id

RATE = 16_000  # what a model for speech hears, so that transcribing the copy again loses nothing
MAX_BYTES_PER_S = 2 * RATE
OUTLINE_BARS = 120


class PlayableTranscript:
    """Copies a recording's sound before it is transcribed, and then saves the two together.

    The transcript takes over the corrections of `earlier`, or else of the latest corrected transcript of the same file.
    """

    def __init__(self, transcripts: TranscriptLibrary, scratch: Path, earlier: Transcript | None = None) -> None:
        """`scratch` is a folder on the library's drive, which whoever makes this deletes when the job has ended."""
        self.id = new_transcript_id(datetime.now(UTC))
        self._transcripts = transcripts
        self._sound = scratch / "sound.flac"
        self._earlier = earlier
        self._sound_id = earlier.sound_id if earlier else ""
        self._outline: list[int] = []

    def copy_sound(self, recording: Recording, job: Job) -> None:
        def read() -> Iterator[Audio]:
            done_s = 0.0
            for block in recording.blocks(RATE):
                job.report_or_stop(Progress("read", "Reading the sound", done_s / max(recording.seconds, done_s, 1)))
                done_s += block.seconds
                yield block

        require_space(self._sound.parent, round(recording.seconds * MAX_BYTES_PER_S))
        write_blocks(self._sound, read(), {})
        with self._sound.open("rb") as file:
            frames = soundfile.info(file).frames
        self._outline = waveform_bars_of_blocks(read_blocks(self._sound), frames, OUTLINE_BARS)
        if not self._sound_id:
            with recording.path.open("rb") as file:
                self._sound_id = hashlib.file_digest(file, "sha256").hexdigest()

    def save(self, transcript: Transcript) -> Transcript:
        """Save the transcript. It may have taken hours, so it is saved even if its sound cannot be."""
        path = self._transcripts.sound_path(self.id)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._sound, path)
        except OSError as error:  # another start of the studio empties the scratch folder
            lost = f"The copy of its sound could not be kept ({error.strerror}); transcribe the file again to play it."
            transcript = replace(transcript, warnings=[*transcript.warnings, lost])
        transcript = replace(transcript, id=self.id, source=str(path), sound_id=self._sound_id, outline=self._outline)
        if earlier := self._find_earlier():
            transcript = carry_corrections(earlier, transcript)
        self._transcripts.save(transcript)
        return transcript

    def _find_earlier(self) -> Transcript | None:
        """Read it afresh, since the user may have gone on correcting it while the job ran."""
        if self._earlier:
            return self._transcripts.get(self._earlier.id) or self._earlier
        same_sound = (other for other in self._transcripts.all() if other.sound_id == self._sound_id)
        return next((other for other in same_sound if other.corrections), None)

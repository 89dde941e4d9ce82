"""This module transcribes audio with the speech-to-text model, which is Whisper."""

from studio.audio.pauses import split_into_windows
from studio.catalog.cards import transcriber_card
from studio.core.errors import StoppedError, StudioError
from studio.core.events import Audio, Event, Progress, TranscriptEvent
from studio.hardware.planner import PlanPreference
from studio.jobs.models import ModelService
from studio.jobs.queue import Job
from studio.text.alignment import find_transcribed_part
from studio.text.cleanup import tidy_text
from studio.workers.channel import RunRequest


class Transcriber:
    """Turns speech into text, downloading and loading the speech-to-text model on first use."""

    def __init__(self, models: ModelService) -> None:
        self._models = models

    def transcribe(self, clip: Audio, job: Job, language: str | None = None, quietly: bool = False) -> str:
        """Return what a clip says. With `quietly`, only the download and the loading are reported as progress."""
        card = transcriber_card()
        declared = card.transcription_options
        texts = []

        def on_event(event: Event) -> None:
            if isinstance(event, TranscriptEvent):
                texts.append(event.text)
            elif isinstance(event, Progress) and not (quietly and event.phase == "listen"):
                job.report(event)

        self._models.fetch([card], job.report_or_stop)
        plan = self._models.planner.plan(card, PlanPreference())  # the user's flags are for the model that makes audio
        with self._models.pool.lease(card, plan) as worker, job.interrupted_by(worker.stop):
            if not worker.ready:
                job.report(Progress("load", f"Loading {card.name}"))
                worker.load(on_event)
            for window in split_into_windows(clip, declared.WINDOW_S):
                worker.run(RunRequest(declared.parse({"language": language}), window, raw=False), on_event)
        return tidy_text(" ".join(texts))

    def transcribe_excerpt(self, excerpt: Audio, job: Job, full_text: str = "") -> str:
        """Return what an excerpt says, in the words of the user's `full_text` for its recording if there is one.

        If the model fails, the result is empty and the job gets a warning.
        """
        try:
            transcript = self.transcribe(excerpt, job)
        except StoppedError:
            raise
        except StudioError as error:
            job.warnings.append(f"The excerpt could not be transcribed. {error.ui_message}")
            return ""
        if not full_text:
            return transcript
        matching = find_transcribed_part(full_text, transcript)
        if matching is None:
            job.warnings.append(f"The transcript does not seem to match the excerpt, which was heard as: {transcript}")
        elif len(matching) < len(full_text.strip()):
            job.warnings.append(f"The transcript was cut to what the excerpt says: {matching}")
        return matching or transcript

"""Having Whisper write down what a clip says."""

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
    def __init__(self, models: ModelService) -> None:
        self._models = models

    def transcribe(self, clip: Audio, job: Job, language: str | None = None, quietly: bool = False) -> str:
        """`quietly` leaves the job's own progress in view."""
        card, heard = transcriber_card(), []

        def note(event: Event) -> None:
            if isinstance(event, TranscriptEvent):
                heard.append(event.text)
            elif isinstance(event, Progress) and not (quietly and event.phase == "listen"):
                job.report(event)

        self._models.store.download(card, job.report_or_stop)
        with (
            self._models.pool.lease(card, self._models.planner.plan(card, PlanPreference())) as worker,
            job.interrupted_by(worker.stop),
        ):
            if not worker.ready:
                job.report(Progress("load", f"Loading {card.name}"))
                worker.load(note)
            for part in split_into_windows(clip, card.transcription_options.WINDOW_S):
                worker.run(RunRequest(card.transcription_options.parse({"language": language}), part, raw=False), note)
        return tidy_text(" ".join(heard))

    def transcribe_excerpt(self, excerpt: Audio, job: Job, of_the_whole: str = "") -> str:
        """What an excerpt says, in the user's own words where they gave some. If it is empty, the job says why."""
        try:
            heard = self.transcribe(excerpt, job)
        except StoppedError:
            raise
        except StudioError as error:
            job.warnings.append(f"The excerpt could not be transcribed. {error.ui_message}")
            return ""
        if not of_the_whole:
            return heard
        if (own := find_transcribed_part(of_the_whole, heard)) is None:
            job.warnings.append(f"The transcript does not seem to match the excerpt, which was heard as: {heard}")
        elif len(own) < len(of_the_whole.strip()):
            job.warnings.append(f"The transcript was cut to what the excerpt says: {own}")
        return own or heard

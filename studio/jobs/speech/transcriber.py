"""This module listens for the studio's own ends: voices' transcripts, proof-listening, and the times of known words."""

from collections.abc import Sequence

from studio.catalog.cards import Card, transcriber_card
from studio.core.errors import StoppedError, StudioError
from studio.core.events import Audio, Event, Progress, SegmentsEvent, TranscriptEvent, WordTime, WordTimesEvent
from studio.core.tasks import TRANSCRIBE
from studio.engines.fallbacks import REFERENCE_PLAN
from studio.hardware.planner import PlanPreference
from studio.jobs.loading import ModelLoader
from studio.jobs.queue import Job
from studio.jobs.resolve import ResolvedRecipe
from studio.library.transcript import join_segments
from studio.speech.listening import SpeechClip
from studio.text.alignment import find_transcribed_part
from studio.text.cleanup import tidy_text
from studio.text.passages import Passage
from studio.text.word_times import as_written
from studio.workers.channel import AlignRequest, ClipsRequest, RunRequest, WorkRequest

MIN_S_TO_CONVERT = 900.0  # of sound; hearing less on PyTorch is quicker than converting the model first
ON_THE_CPU = PlanPreference(device="cpu")  # a GPU would have to unload the model that speaks
UNCONVERTED = PlanPreference(REFERENCE_PLAN.engine, REFERENCE_PLAN.device, REFERENCE_PLAN.precision)


class Transcriber:
    """Listens to speech inside another job, downloading and loading the speech-to-text model on first use."""

    def __init__(self, loader: ModelLoader) -> None:
        self._loader = loader
        self._models = loader.models
        self._heard_s = 0.0

    def transcribe(self, clip: Audio, job: Job, language: str | None = None) -> str:
        """Return what mono audio of any length says."""
        declared = transcriber_card().transcription_options
        options = declared.example({}).model_copy(update={"language": language, "skip_silence": False})
        events = self._run(RunRequest(options.with_source(clip.seconds), clip, raw=False), clip.seconds, job)
        found = (event for event in events if isinstance(event, SegmentsEvent))
        return tidy_text(join_segments([segment for event in found for segment in event.segments]))

    def transcribe_clips(self, clips: Sequence[SpeechClip], job: Job) -> list[str]:
        """Return what each short clip says. This is much quicker than `transcribe` for a sentence or two."""
        events = self._run(ClipsRequest(tuple(clips)), sum(clip.audio.seconds for clip in clips), job)
        return [tidy_text(event.text) for event in events if isinstance(event, TranscriptEvent)]

    def align(self, audio: Audio, text: str, language: str, job: Job) -> tuple[WordTime, ...]:
        """Return when each word of a text is spoken in mono audio of any length."""
        events = self._run(AlignRequest(SpeechClip(audio, language), text), audio.seconds, job)
        return next(event.words for event in events if isinstance(event, WordTimesEvent))

    def time_speech(self, audio: Audio, passages: Sequence[Passage], job: Job) -> tuple[WordTime, ...]:
        """Return the times of the passages' written words in their speech, or nothing if the model is not downloaded.

        The speech may have taken long to make, so if aligning fails or is stopped, the job only gets a warning.
        """
        if transcriber_card().missing(self._models.store.root):
            return ()
        job.report(Progress("align", "Timing the words"))
        try:
            spoken = self.align(audio, " ".join(passage.spoken for passage in passages), passages[0].language, job)
        except StudioError as error:
            job.warn(f"The words could not be timed. {error.ui_message}")
            return ()
        return as_written(" ".join(passage.written for passage in passages), spoken)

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

    def _run(self, request: WorkRequest, seconds: float, job: Job) -> list[Event]:
        """Return a request's events. The job's progress shows only the download and the loading."""
        card = transcriber_card()
        self._models.fetch([card], job.report_or_stop)
        self._heard_s += seconds
        preference = self._choose_preference(card)
        plan = self._models.planner.plan(card, preference)
        options = card.transcription_options.example({})
        resolved = ResolvedRecipe(TRANSCRIBE.name, card, options, preference, plan, raw=False, recipe={})
        events: list[Event] = []
        with self._loader.load(resolved, job, job.report) as loaded:
            loaded.worker.run(request, events.append)
        return events

    def _choose_preference(self, card: Card) -> PlanPreference:
        """Return how to run the model. The user's flags are for the one that makes audio, so they do not count."""
        planner = self._models.planner
        if planner.read_preference(card).explicit_choices():
            return PlanPreference()
        is_converted = planner.plan(card, ON_THE_CPU) in planner.verdicts(card)
        return ON_THE_CPU if is_converted or self._heard_s > MIN_S_TO_CONVERT else UNCONVERTED

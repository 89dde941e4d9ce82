"""This module lists every voice that can be chosen, saved or built in, and makes the samples of the built-in ones."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from studio.audio.encoding import encode
from studio.catalog.cards import Card
from studio.catalog.voices import ModelVoice, built_in_voices, voice_cards
from studio.core.errors import InputError, StudioError
from studio.core.files import write_atomically
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.engines.cache import fingerprint
from studio.jobs.estimates import PhaseTimer
from studio.jobs.models import ModelService
from studio.jobs.queue import Job, JobQueue
from studio.jobs.render import RenderService, TakeRenderer
from studio.jobs.resolve import RecipeResolver
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.speech.built_in import Gender, sample_text
from studio.text.languages import language_name

JOB_KIND = "sample"


@dataclass(frozen=True)
class VoiceEntry:
    """A saved or built-in voice as a list shows it, with how it stands on this computer."""

    id: str  # the value of the option `voice`
    name: str
    built_in: bool = False
    model: str | None = None  # a saved voice works with every cloning model
    language: str = ""  # an ISO 639 code
    region: str = ""
    gender: Gender = ""
    licence: str = ""
    speaker_count: int = 1
    speakers: tuple[str, ...] = ()  # their names, once the voice is downloaded; `id:speaker` chooses one
    downloaded: bool = True
    download_bytes: int = 0
    real_time_factor: float | None = None  # seconds of work for a second of speech
    is_measured: bool = False  # whether that comes from this computer's own timings

    @property
    def language_label(self) -> str:
        """The language and its region in English, such as "English (United Kingdom)"."""
        from babel import Locale

        region = Locale("en").territories.get(self.region)
        return f"{language_name(self.language)} ({region})" if region else language_name(self.language)


class VoiceCatalog:
    """Lists the saved and the built-in voices, and gives a sample of each. Listing needs no network and no model."""

    def __init__(
        self,
        voices: VoiceLibrary,
        resolver: RecipeResolver,
        models: ModelService,
        renderer: RenderService,
        queue: JobQueue,
    ) -> None:
        self._voices = voices
        self._resolver = resolver
        self._chooser = resolver.defaults.chooser
        self._models = models
        self._root = models.store.root
        self._renderer = renderer
        self._queue = queue

    def saved(self) -> list[VoiceEntry]:
        return [VoiceEntry(voice.id, voice.name) for voice in self._voices.list_saved()]

    def built_in(self, language: str | None = None) -> list[VoiceEntry]:
        """Return the built-in voices, or those of one language, in the order of their languages' codes."""
        speeds = {card.id: self._speed(card) for card in voice_cards()}
        voices = (one for one in built_in_voices(self._root) if language in (None, one.voice.language))
        entries = (self._describe(one, *speeds[one.card.id]) for one in voices)
        return sorted(entries, key=lambda entry: (entry.language, entry.model, entry.region, entry.name))

    def find(self, name: str) -> VoiceEntry | None:
        """Return the voice with this id or name, which may also be a blend or one speaker of a voice."""
        voice = self._chooser.find(name)
        if isinstance(voice, ModelVoice):
            return self._describe(voice, *self._speed(voice.card))
        return VoiceEntry(voice.id, voice.name) if voice else None

    def for_openai_name(self, name: str) -> str | None:
        """Return the built-in voice for one of OpenAI's names, or None if the default voice should stand for it.

        That is so if the user has set a default, or if no model with such voices is downloaded.
        """
        if self._resolver.defaults.is_chosen():
            return None
        ready = (card for card in voice_cards() if not card.missing(self._root))
        return next(filter(None, (card.voice_options.OPENAI_VOICES.get(name.lower()) for card in ready)), None)

    def sample(self, name: str) -> Job[Path]:
        """Return a job that gives an audio file of the voice. A built-in voice is downloaded, and says a line once."""
        voice = self._chooser.require(name)
        if isinstance(voice, Voice):
            return _finished_job(voice.name, voice.path)
        text = sample_text(voice.voice.language)
        key = fingerprint([], voice.voice, text)
        path = self._models.cache.root / voice.card.id / f"sample-{key}.wav"
        if path.is_file():
            return _finished_job(voice.voice.name, path)
        recipe = Recipe(SPEAK.name, voice.card.id, {"text": text, "voice": voice.voice.name, "seed": 0}, folder=None)
        resolved = self._resolver.resolve(recipe)
        estimator = self._renderer.estimator

        def work(job: Job[Path]) -> Path:
            timer = PhaseTimer(estimator.seconds_by_phase(resolved))
            result = TakeRenderer(resolved, self._renderer.batch_runner(job), timer).render()
            estimator.learn(resolved.card, result.plan, resolved.options.workload(), timer.spent_s())
            write_atomically(path, encode(result.audio, path.suffix, voice.voice.name, ""))
            return path

        job = Job(JOB_KIND, voice.voice.name, work)
        job.model = voice.card.id
        return self._queue.add(job)

    def remove_files(self, name: str) -> int:
        """Delete a built-in voice's own files, and return the bytes freed."""
        voice = self._chooser.require(name)
        assert isinstance(voice, ModelVoice)
        bundle = voice.card.with_only_voice(voice.voice)
        if not (freed := self._models.store.remove(bundle)):
            raise InputError(f"The voice {voice.voice.name} is not on this computer, so there is nothing to remove.")
        self._resolver.defaults.forget_missing_voice()
        return freed

    def _describe(self, one: ModelVoice, real_time_factor: float | None, is_measured: bool) -> VoiceEntry:
        card, voice = one.card, one.voice
        bundle = one.bundle()
        download_bytes = sum(file.size for file in bundle.missing(self._root))
        speakers: tuple[str, ...] = ()
        if voice.speaker_count > 1:
            with suppress(StudioError):  # a damaged voice is reported when it is used
                speakers = card.voice_options.speakers(voice, card.folder(self._root))
        return VoiceEntry(
            id=voice.name,
            name=voice.name,
            built_in=True,
            model=card.id,
            language=voice.language,
            region=voice.region,
            gender=voice.gender,
            licence=voice.licence or bundle.stated_licence(self._root),
            speaker_count=voice.speaker_count,
            speakers=speakers,
            downloaded=not download_bytes,
            download_bytes=download_bytes,
            real_time_factor=real_time_factor and round(real_time_factor * voice.cost, 3),
            is_measured=is_measured,
        )

    def _speed(self, card: Card) -> tuple[float | None, bool]:
        """Return the real-time factor of a model's default voice, if the model can run, and whether it is measured."""
        try:
            plan = self._models.plan(card)
        except StudioError:
            return None, False
        estimator = self._renderer.estimator
        options = card.voice_options.example({})
        work_s = sum(estimator.estimate(card, plan, options.workload()).values())
        return work_s / options.expected_s(), estimator.is_measured(card, plan)


def _finished_job(subject: str, path: Path) -> Job[Path]:
    job = Job[Path](JOB_KIND, subject, lambda job: path)
    job.run()
    return job

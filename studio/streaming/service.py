"""The service that checks a recipe for streaming and opens a speech stream for it."""

from dataclasses import replace

from studio.catalog.cards import cards_for
from studio.core.errors import InputError
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.jobs.estimates import TimeEstimator
from studio.jobs.loading import ModelLoader
from studio.jobs.queue import JobQueue
from studio.jobs.resolve import RecipeResolver, ResolvedRecipe
from studio.jobs.speech.transcriber import Transcriber
from studio.streaming.admission import StreamAdmission, StreamSlot
from studio.streaming.events import EventHandler
from studio.streaming.stream import Stream
from studio.streaming.synthesizer import WARM_UP_TEXT, StreamSynthesizer


class StreamService:
    """Opens streams that speak text while it arrives, as many as this computer can keep up with."""

    def __init__(
        self,
        resolver: RecipeResolver,
        loader: ModelLoader,
        transcriber: Transcriber,
        estimator: TimeEstimator,
        queue: JobQueue,
    ) -> None:
        self._resolver = resolver
        self._models = loader.models
        self._estimator = estimator
        self._loader = loader
        self._transcriber = transcriber
        self._queue = queue
        self._admission = StreamAdmission(queue)

    @property
    def open_streams(self) -> int:
        return self._admission.open_streams

    def is_speaking(self) -> bool:
        """Return whether any stream is in the middle of a turn."""
        return self._admission.is_speaking()

    def open(
        self, recipe: Recipe, on_event: EventHandler, *, download: bool = False, wait_if_busy: bool = False
    ) -> Stream:
        """Open a stream in the recipe's model and voice, leaving its text aside.

        With `wait_if_busy`, a turn waits for the queue instead of failing with `BusyError`.
        """
        resolved = self.resolve(recipe, download=download)
        synthesizer = StreamSynthesizer(resolved, self._loader, self._transcriber, self._queue, download)
        slot = StreamSlot(synthesizer, self.real_time_factor(resolved), wait_if_busy)
        self._admission.admit(slot)
        return Stream(slot, self._admission, on_event)

    def resolve(self, recipe: Recipe, *, download: bool = False) -> ResolvedRecipe:
        """Check that a recipe can be streamed, and resolve it with the warm-up text in place of its own."""
        recipe = self._resolver.restore(recipe)
        if recipe.task != SPEAK.name:
            raise InputError(f"Only speech can be streamed; set the task to '{SPEAK.name}', or render this recipe.")
        for name in _speech_option_names(Role.DURATION):
            if recipe.options.get(name) is not None:
                raise InputError(f"A stream cannot have a '{name}', since its length is not known; use 'speed'.")
        if recipe.options.get("proof"):
            raise InputError("A stream is heard as it is made, so it cannot be proof-listened; leave 'proof' out.")
        text_chunks = _speech_option_names(Role.TEXT_CHUNKS)
        options = {name: value for name, value in recipe.options.items() if name not in text_chunks}
        warm_up = replace(recipe, options=options | {"text": WARM_UP_TEXT})
        words = str(options.get("text") or "")  # if the text is known, it may call for a voice of its language
        resolved = self._resolver.resolve(self._resolver.defaults.apply_to_placeholder(warm_up, words))
        resolved = replace(resolved, warnings=(*resolved.warnings, *self._resolver.plan_warnings(resolved)))
        if not download:
            self._models.require_consent(resolved.bundles)
        return resolved

    def real_time_factor(self, resolved: ResolvedRecipe) -> float:
        """Return the seconds of work to expect for one second of audio."""
        return self._estimator.total_s(resolved) / resolved.options.expected_s()

    def close(self) -> None:
        self._admission.close_streams()


def _speech_option_names(role: Role) -> list[str]:
    """Return what the speech models call the option with this role, since a recipe need not name its model."""
    return [name for card in cards_for(SPEAK.name) for name in card.speech_options.names_of(role)]

"""This module keeps the default model and voice, for speech that names neither."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from studio.catalog.cards import Card, card_for
from studio.catalog.tasks import option_names
from studio.core.errors import InputError, StudioError
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.settings import change_settings, read_settings
from studio.core.tasks import SPEAK
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary


class SpeechDefaults:
    """Stores the user's default speech model and voice in the settings file, and applies them to recipes."""

    def __init__(self, paths: Paths, voices: VoiceLibrary) -> None:
        self._path = paths.settings
        self._voices = voices

    def card(self) -> Card:
        """Return the default model's card."""
        model = read_settings(self._path).speech_model
        try:
            return card_for(SPEAK.name, model)
        except InputError:
            unknown = f"The default model that {self._path} names is not one that speaks"
            raise InputError(
                f"{unknown}; choose again with: tonewright models default MODEL.",
                f"{unknown}; choose another on the Realtime tab.",
            ) from None

    def voice(self) -> str | None:
        """Return the default voice's id, if there is one."""
        if not (voice_id := read_settings(self._path).speech_voice):
            return None
        if not (voice := self._voices.get(voice_id)):
            gone = "The default voice is no longer in the library"
            raise InputError(
                f"{gone}; choose again with: tonewright models default MODEL --voice NAME.",
                f"{gone}; choose another on the Realtime tab.",
            )
        return voice.id

    def choose(self, model: str, voice: str | None) -> None:
        """Save a model and a voice as the defaults, if they can work together."""
        card = card_for(SPEAK.name, model)
        declared = card.speech_options
        if declared.NEEDS_VOICE and not voice:
            raise InputError(f"{card.name} needs a voice to clone; choose a saved voice, or another model.")
        if voice and not declared.CAN_CLONE:
            raise InputError(f"{card.name} cannot clone a voice; leave the voice out, or choose another model.")
        voice_id = self._voices.require(voice).id if voice else None
        change_settings(self._path, speech_model=card.id, speech_voice=voice_id)

    def is_default(self, voice: Voice) -> bool:
        with suppress(StudioError):  # damaged settings, or a voice that has gone, name no default
            return self.voice() == voice.id
        return False

    def remove_voice(self, voice: Voice) -> str:
        """Delete a voice, and clear the default if it was that. Return a message for the user."""
        if not self.is_default(voice):
            self._voices.remove(voice)
            return f"Removed {voice.name}."
        try:
            self.choose(self.card().id, None)
        except InputError:  # that model cannot speak without a voice
            change_settings(self._path, speech_model=None, speech_voice=None)
        self._voices.remove(voice)
        return f"Removed {voice.name}, which was the default voice; speech now uses {self.card().name}'s own voice."

    def apply(self, recipe: Recipe) -> Recipe:
        """Give the default model and voice to speech that names no model.

        If it has options that the default model lacks, such as a voice to clone, the choice of model is left open.
        """
        if recipe.task != SPEAK.name or recipe.model:
            return recipe
        card = self.card()
        if not card.accepts(SPEAK.name, recipe.options):
            return recipe
        return replace(recipe, model=card.id, options=self.with_default_voice(recipe.options))

    def with_default_voice(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options with the default voice, unless they choose a voice in some way."""
        chooses_voice = any(options.get(name) for name in option_names(Role.CHOOSES_VOICE))
        voice = None if chooses_voice else self.voice()
        return {**options, "voice": voice} if voice else dict(options)

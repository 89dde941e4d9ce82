"""This module keeps the default model and voice, for speech that names neither."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from studio.catalog.cards import Card, card_for
from studio.catalog.tasks import option_names
from studio.catalog.voices import ModelVoice, find_built_in, parse_built_in
from studio.core.errors import InputError, StudioError
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.settings import change_settings, read_settings
from studio.core.tasks import SPEAK
from studio.jobs.model_choice import choose_card
from studio.jobs.speech.voice_choice import VoiceChooser
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary, is_voice_id
from studio.speech.built_in import sample_text
from studio.text.languages import DEFAULT_LANGUAGE


class SpeechDefaults:
    """Stores the user's default speech model and voice in the settings file, and applies them to recipes."""

    def __init__(self, paths: Paths, voices: VoiceLibrary) -> None:
        self.chooser = VoiceChooser(voices, paths.models)
        self._path = paths.settings
        self._models_root = paths.models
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

    def is_chosen(self) -> bool:
        """Tell whether the user has set a default model or voice."""
        return bool(read_settings(self._path).speech_model)

    def voice(self) -> str | None:
        """Return the default voice, if there is one: a saved voice's id, or a built-in voice's name."""
        settings = read_settings(self._path)
        if not (voice_id := settings.speech_voice) or parse_built_in(voice_id, settings.speech_model):
            return voice_id
        if not (voice := self._voices.get(voice_id)):
            gone = "The default voice is no longer in the library"
            raise InputError(
                f"{gone}; choose again with: tonewright models default MODEL --voice NAME.",
                f"{gone}; choose another on the Realtime tab.",
            )
        return voice.id

    def choose(self, model: str | None, voice: str | None) -> None:
        """Save a model and a voice as the defaults, if they can work together. A built-in voice implies its model."""
        found = self.chooser.require(voice, model) if voice else None
        if isinstance(found, ModelVoice):
            recipe = self.chooser.with_voice(Recipe(SPEAK.name, model), found.voice.name)
            change_settings(self._path, speech_model=recipe.model, speech_voice=recipe.options["voice"])
            return
        card = card_for(SPEAK.name, model) if model else self.card()
        declared = card.speech_options
        if declared.NEEDS_VOICE and not found:
            raise InputError(f"{card.name} needs a voice to clone; choose a saved voice, or another model.")
        if found and not declared.CAN_CLONE:
            raise InputError(f"{card.name} cannot clone a voice; leave the voice out, or choose another model.")
        change_settings(self._path, speech_model=card.id, speech_voice=found.id if found else None)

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

    def forget_missing_voice(self) -> None:
        """Clear the default voice if it was imported and its files have gone, since no download brings them back."""
        settings = read_settings(self._path)
        default = parse_built_in(settings.speech_voice, settings.speech_model)
        if default and default.is_own and not find_built_in(default.name, self._models_root):
            change_settings(self._path, speech_voice=None)

    def apply(self, recipe: Recipe, words: str | None = None) -> Recipe:
        """Settle the model and the voice of speech: those that it names or implies, or else the defaults.

        If it names no voice, and its text is in a language that the voice it would get does not speak, it gets a
        built-in voice that does. That text is `words`, if they are given.
        """
        if recipe.task != SPEAK.name:
            return recipe
        if (name := recipe.options.get("voice")) and isinstance(name, str):
            recipe = self.chooser.with_voice(recipe, name)
        card = card_for(SPEAK.name, recipe.model) if recipe.model else self.card()
        cannot_clone = name and card.has_voices
        if not recipe.model and (cannot_clone or not card.accepts(SPEAK.name, recipe.options)):
            card = choose_card(recipe, self._models_root)
        settled = replace(recipe, model=card.id)
        if _chooses_voice(recipe.options) or (recipe.model and not card.has_voices):
            return settled
        if not recipe.model and card.id == self.card().id and (voice := self.voice()):
            settled = replace(settled, options={**recipe.options, "voice": voice})
        text = str(recipe.options.get("text") or "") if words is None else words
        return self.chooser.for_language(settled, card, text, may_change_model=not recipe.model)

    def apply_to_placeholder(self, recipe: Recipe, words: str) -> Recipe:
        """Settle a recipe whose English text only stands in for `words`, and translate that text for its voice."""
        recipe = self.apply(recipe, words)
        voice = parse_built_in(recipe.options.get("voice"), recipe.model)
        if not voice or voice.language == DEFAULT_LANGUAGE:
            return recipe
        return replace(recipe, options={**recipe.options, "text": sample_text(voice.language)})

    def with_default_voice(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return a cloning model's options with the default voice, if that is a saved one and they choose no other."""
        voice = None if _chooses_voice(options) else self.voice()
        return {**options, "voice": voice} if voice and is_voice_id(voice) else dict(options)


def _chooses_voice(options: Mapping[str, Any]) -> bool:
    return any(options.get(name) for name in option_names(Role.CHOOSES_VOICE))

"""The model and voice of speech that names neither."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from studio.catalog.cards import Card, card_for
from studio.core.errors import InputError, StudioError
from studio.core.paths import Paths
from studio.core.recipe import Recipe
from studio.core.settings import change_settings, read_settings
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary

WAYS_TO_A_VOICE = ("voice", "ref_audio", "instruct")


class SpeechDefaults:
    def __init__(self, paths: Paths, voices: VoiceLibrary) -> None:
        self._path, self._voices = paths.settings, voices

    def card(self) -> Card:
        model = read_settings(self._path).speech_model
        try:
            return card_for("speak", model)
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
        card = card_for("speak", model)
        if voice and not card.accepts("speak", ["voice"]):
            raise InputError(f"{card.name} cannot clone a voice; leave the voice out, or choose another model.")
        card.options("speak").parse({"text": "Hello."} | ({"voice": voice} if voice else {}))
        change_settings(
            self._path, speech_model=card.id, speech_voice=self._voices.require(voice).id if voice else None
        )

    def is_default(self, voice: Voice) -> bool:
        with suppress(StudioError):  # damaged settings, or a voice that has gone, name no default
            return self.voice() == voice.id
        return False

    def remove_voice(self, voice: Voice) -> str:
        """Delete a voice, and clear the default if it was that. Returns what to tell the user."""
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
        """Options that the default model lacks, such as a voice to clone, leave the choice open."""
        if recipe.task != "speak" or recipe.model or not (card := self.card()).accepts("speak", recipe.options):
            return recipe
        return replace(recipe, model=card.id, options=self.with_default_voice(recipe.options))

    def with_default_voice(self, options: Mapping[str, Any]) -> dict[str, Any]:
        voice = None if any(map(options.get, WAYS_TO_A_VOICE)) else self.voice()
        return {**options, **({"voice": voice} if voice else {})}

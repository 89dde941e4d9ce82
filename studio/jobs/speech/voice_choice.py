"""This module works out the model that a voice's name implies, and the built-in voice that a foreign text needs."""

import re
from dataclasses import replace
from pathlib import Path

from studio.catalog.cards import Card, card_for, cards_for
from studio.catalog.voices import ModelVoice, find_built_in, similar_names, voice_cards, voice_for_language
from studio.core.errors import FieldError, InputError
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.jobs.language_check import find_foreign_language
from studio.jobs.model_choice import list_models
from studio.library.voice import Voice
from studio.library.voices import VoiceLibrary
from studio.text.languages import language_code

FIELD = "options.voice"
MAX_SAMPLE_CHARS = 20_000  # a text's language is judged by this much, since its length has not been checked yet
REGION = re.compile(r"[a-z]{2,3}[-_]([a-z]{2})", re.IGNORECASE)  # in a tag such as pt-BR


class VoiceChooser:
    """Finds saved and built-in voices by name, and gives a recipe the model and the voice that go together."""

    def __init__(self, voices: VoiceLibrary, models_root: Path) -> None:
        self._voices = voices
        self._root = models_root

    def find(self, name: str, model: str | None = None) -> Voice | ModelVoice | None:
        """Return the voice that a name means. A saved one comes first, unless the model has a voice of that name."""
        saved = self._voices.find(name)
        if saved and not any(card.id == model for card in voice_cards()):
            return saved
        return find_built_in(name, self._root) or saved

    def require(self, name: str, model: str | None = None) -> Voice | ModelVoice:
        """Return the voice that a name means, or raise an error that suggests others."""
        if voice := self.find(name, model):
            return voice
        missing = f"There is no voice {shorten(name, 60)!r}"
        if name.lower().endswith((".onnx", ".onnx.json")) or re.search(r"[/\\]$", name):
            raise FieldError.at(
                FIELD,
                f"{missing}; import it first with: tonewright models import piper FOLDER.",
                f"{missing}; import its folder on the Models tab first.",
            )
        if near := similar_names(name, self._root):
            raise FieldError.at(FIELD, f"{missing}; choose {join_words(map(repr, near), 'or')}, or another.")
        return self._voices.require(name)

    def with_voice(self, recipe: Recipe, name: str) -> Recipe:
        """Return a recipe in the named voice, with its model if it is built in. Refuse a model that cannot use it."""
        named = card_for(SPEAK.name, recipe.model) if recipe.model else None
        if named and not named.has_voices and not self.find(name):
            return recipe  # the model's options are checked first, and the missing voice is reported after them
        voice = self.require(name, recipe.model)
        if isinstance(voice, ModelVoice):
            if named and named.id != voice.card.id:
                fault = f"{voice.voice.name} is a voice of {voice.card.name}, not of {named.name}"
                raise FieldError.at(FIELD, f"{fault}; leave the model out, or choose another voice.")
            return _in_voice(recipe, voice)
        if named and named.has_voices:
            fault = f"{named.name} cannot clone a voice; choose a built-in one, or use"
            cloning = [card for card in cards_for(SPEAK.name) if card.speech_options.CAN_CLONE]
            raise InputError(f"{fault} {list_models(cloning)}.", f"{fault} {list_models(cloning, for_ui=True)}.")
        return recipe

    def for_language(self, recipe: Recipe, card: Card, words: str, may_change_model: bool) -> Recipe:
        """Return the recipe with a built-in voice of the text's language, if its own voice does not speak that."""
        tag = str(recipe.options.get("language") or "")
        try:
            stated = language_code(tag)
        except ValueError:  # it may be one of the model's own codes, which its options will judge
            return recipe
        if not (language := find_foreign_language(card, recipe.options.get("voice"), words[:MAX_SAMPLE_CHARS], stated)):
            return recipe
        others = voice_cards() if may_change_model else [card]
        cards = [other for other in others if other.accepts(SPEAK.name, recipe.options)]
        region = REGION.fullmatch(tag)
        voice = voice_for_language(language, region[1].upper() if region else "", cards, self._root)
        return _in_voice(recipe, voice) if voice else recipe


def _in_voice(recipe: Recipe, voice: ModelVoice) -> Recipe:
    return replace(recipe, model=voice.card.id, options={**recipe.options, "voice": voice.voice.name})

"""OpenAI's speech request, and its translation into one of the studio's recipes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator, model_validator

from studio.catalog.cards import Card, card_for, card_named, cards_for
from studio.catalog.tasks import option_names
from studio.catalog.voices import ModelVoice, parse_built_in
from studio.core.errors import FieldError
from studio.core.formatting import join_words, shorten
from studio.core.options import Role
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.jobs.speech.defaults import SpeechDefaults
from studio.jobs.speech.voice_catalog import VoiceCatalog
from studio.server.protocol import NotFoundError

OPENAI_MODEL_PREFIXES = ("tts-1", "gpt-")
OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
DEFAULT_VOICE_ALIASES = (
    "default",
    "alloy",
    "ash",
    "ballad",
    "cedar",
    "coral",
    "echo",
    "fable",
    "marin",
    "nova",
    "onyx",
    "sage",
    "shimmer",
    "verse",
)


class SpeechRequest(BaseModel):
    """The body of `POST /v1/audio/speech`. Unknown fields are ignored, since clients send their own."""

    input: str
    model: str = OPENAI_MODELS[0]
    voice: str = Field(DEFAULT_VOICE_ALIASES[0], max_length=200)
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(1, ge=0.25, le=4)
    instructions: str = Field("", max_length=4096)
    stream_format: Literal["audio", "sse"] = "audio"
    # These are our extensions to OpenAI's request.
    stream: bool = True  # if false, the response waits for the whole file, whose header then states its length
    options: dict[str, Any] = {}  # any of the model's own options
    word_times: bool = False  # if true, the server-sent events include the times of the words

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: Any) -> Any:
        return (
            {name: value for name, value in fields.items() if value is not None} if isinstance(fields, dict) else fields
        )

    @field_validator("voice", mode="before")
    @classmethod
    def _unwrap_voice_id(cls, voice: Any) -> Any:
        return voice.get("id", voice) if isinstance(voice, dict) else voice


@dataclass(frozen=True)
class TranslatedRequest:
    """An OpenAI speech request that was converted to a recipe, with a time stretch to apply and any warnings."""

    recipe: Recipe
    tempo: float  # the time stretch that makes up for a speed outside the model's range
    warnings: list[str]


class SpeechRecipes:
    """Turns the model and the voice that a client names into a recipe. Either may be one of OpenAI's names."""

    def __init__(self, defaults: SpeechDefaults, catalog: VoiceCatalog) -> None:
        self._defaults = defaults
        self._catalog = catalog

    def translate(self, request: SpeechRequest) -> TranslatedRequest:
        if request.word_times and request.stream_format != "sse":
            raise FieldError.at("word_times", "A sound file cannot hold word times; set 'stream_format' to 'sse'.")
        voice = request.voice if "voice" in request.model_fields_set else DEFAULT_VOICE_ALIASES[0]
        recipe = self.build(request.model, voice, request.options | {"text": request.input})
        card = card_for(SPEAK.name, recipe.model)
        min_speed, max_speed = card.speech_options.speed_range()
        speed = min(max(request.speed, min_speed), max_speed)
        from_instructions = card.speech_options.options_for_instructions(request.instructions)
        warnings = []
        if request.instructions.strip() and not from_instructions:
            warnings.append(f"{card.name} cannot follow these instructions, so it ignored them.")
        options = {"speed": speed, **from_instructions, **recipe.options}
        return TranslatedRequest(replace(recipe, options=options), request.speed / speed, warnings)

    def build(self, model: str | None, voice: str | None, options: dict[str, Any]) -> Recipe:
        """Return a recipe whose model and voice are settled. A text among the options may decide them."""
        card = _find_card(model)
        recipe = Recipe(SPEAK.name, card.id if card else None, options, folder=None)
        if voice and not self._is_alias(voice):
            with FieldError.naming("voice"):
                found = self._defaults.chooser.require(voice, recipe.model)
                name = found.voice.name if isinstance(found, ModelVoice) else found.id
                return self._defaults.apply(_with_voice(recipe, name))
        if voice and card and card.speech_options.CAN_CLONE:
            return replace(recipe, options=self._defaults.with_default_voice(options))
        settled = self._defaults.apply(recipe)
        if not voice or any(settled.options.get(name) for name in option_names(Role.CHOOSES_VOICE)):
            return settled  # it has the default voice, or one of its text's language
        stand_in = self._find_stand_in(voice.lower(), card, options)
        return self._defaults.apply(_with_voice(recipe, stand_in)) if stand_in else settled

    def _is_alias(self, name: str) -> bool:
        """Return whether a name is one of OpenAI's, and no voice in the library has it."""
        name = name.lower()
        return name in DEFAULT_VOICE_ALIASES and all(voice.name.lower() != name for voice in self._catalog.saved())

    def _find_stand_in(self, alias: str, card: Card | None, options: dict[str, Any]) -> str | None:
        """Return the built-in voice for one of OpenAI's names, if the named model and the options allow one."""
        if card:
            if card.id == self._defaults.card().id and parse_built_in(self._defaults.voice(), card.id):
                return self._defaults.voice()
            return card.voice_options.OPENAI_VOICES.get(alias) if card.has_voices else None
        name = self._catalog.for_openai_name(alias)
        entry = self._catalog.find(name) if name else None
        return name if entry and entry.model and card_named(entry.model).accepts(SPEAK.name, options) else None


def _find_card(model: str | None) -> Card | None:
    """Return the model of that name, or None if the name leaves the choice to the studio, as OpenAI's do."""
    cards = {card.id: card for card in cards_for(SPEAK.name)}
    if model in cards or not model or model.startswith(OPENAI_MODEL_PREFIXES):
        return cards.get(model or "")
    raise NotFoundError.at(
        "model", f"There is no speech model {shorten(model, 40)!r}; choose {join_words(cards, 'or')}."
    )


def _with_voice(recipe: Recipe, voice: str) -> Recipe:
    return replace(recipe, options={**recipe.options, "voice": voice})

"""OpenAI's speech request, and its translation into one of the studio's recipes."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from studio.catalog.cards import card_for, cards_for
from studio.core.errors import FieldError, InputError
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.core.tasks import SPEAK
from studio.jobs.resolve import RecipeResolver
from studio.library.voices import VoiceLibrary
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
    # These two are our extensions to OpenAI's request.
    stream: bool = True  # if false, the response waits for the whole file, whose header then states its length
    options: dict[str, Any] = {}  # any of the model's own options

    @field_validator("*", mode="before")
    @classmethod
    def _default_for_null(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[str(info.field_name)]
        return field.default if value is None and not field.is_required() else value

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


def translate_request(resolver: RecipeResolver, voices: VoiceLibrary, request: SpeechRequest) -> TranslatedRequest:
    recipe = build_speech_recipe(resolver, voices, request.model, request.voice, request.options)
    card = card_for(SPEAK.name, recipe.model)
    min_speed, max_speed = card.speech_options.speed_range()
    speed = min(max(request.speed, min_speed), max_speed)
    from_instructions = card.speech_options.options_for_instructions(request.instructions)
    warnings = []
    if request.instructions.strip() and not from_instructions:
        warnings.append(f"{card.name} cannot follow these instructions, so it ignored them.")
    options = {"speed": speed, **from_instructions, **recipe.options, "text": request.input}
    return TranslatedRequest(replace(recipe, options=options), request.speed / speed, warnings)


def build_speech_recipe(
    resolver: RecipeResolver, voices: VoiceLibrary, model: str | None, voice: str | None, options: dict[str, Any]
) -> Recipe:
    """Return the recipe for a client's model and voice. OpenAI's names for them stand for the user's defaults."""
    if voice and not _means_default_voice(voices, voice):
        try:
            options = options | {"voice": voices.require(voice).id}
        except InputError as error:
            raise FieldError.at("voice", str(error)) from None
    cards = {card.id: card for card in cards_for(SPEAK.name)}
    if not model or (model.startswith(OPENAI_MODEL_PREFIXES) and model not in cards):
        recipe = resolver.defaults.apply(Recipe(SPEAK.name, None, options, folder=None))
        return replace(recipe, model=resolver.card_for(recipe).id)
    if model not in cards:
        message = f"There is no speech model {shorten(model, 40)!r}; choose {join_words(cards, 'or')}."
        raise NotFoundError.at("model", message)
    if voice and cards[model].speech_options.CAN_CLONE:
        options = resolver.defaults.with_default_voice(options)
    return Recipe(SPEAK.name, model, options, folder=None)


def _means_default_voice(voices: VoiceLibrary, name: str) -> bool:
    """Return whether a name is one of OpenAI's, and no voice in the library has it."""
    name = name.lower()
    return name in DEFAULT_VOICE_ALIASES and all(voice.name.lower() != name for voice in voices.list_saved())

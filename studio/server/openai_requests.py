"""OpenAI's request for speech, as a recipe."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from studio.app.services import Services
from studio.catalog.cards import card_for, cards_for
from studio.core.errors import FieldError, InputError
from studio.core.formatting import join_words, shorten
from studio.core.recipe import Recipe
from studio.jobs.model_choice import choose_card
from studio.server.protocol import NotFoundError
from studio.speech.options import SpeechOptions

MODEL_PREFIXES = ("tts-1", "gpt-")
MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
VOICES = (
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
    """Other fields are passed over, since clients send their own."""

    input: str
    model: str = MODELS[0]
    voice: str = Field(VOICES[0], max_length=200)
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    speed: float = Field(1, ge=0.25, le=4)
    instructions: str = Field("", max_length=4096)
    stream_format: Literal["audio", "sse"] = "audio"
    stream: bool = True  # ours: without it, the answer waits for the whole file, whose header then states its length
    options: dict[str, Any] = {}  # ours: any of the model's own

    @field_validator("*", mode="before")
    @classmethod
    def _default_for_null(cls, value: Any, info: Any) -> Any:
        field = cls.model_fields[info.field_name]
        return field.default if value is None and not field.is_required() else value

    @field_validator("voice", mode="before")
    @classmethod
    def _by_id(cls, voice: Any) -> Any:
        return voice.get("id", voice) if isinstance(voice, dict) else voice


@dataclass(frozen=True)
class Translation:
    recipe: Recipe
    tempo: float  # what the model cannot do of the speed
    warnings: list[str]


def speech_recipe(services: Services, model: str | None, voice: str | None, options: dict[str, Any]) -> Recipe:
    """OpenAI's names stand for the user's defaults, unless a voice in the library has the name."""
    if voice and (
        voice.lower() not in VOICES or voice.lower() in (saved.name.lower() for saved in services.voices.saved())
    ):
        try:
            options = options | {"voice": services.voices.require(voice).id}
        except InputError as error:
            raise FieldError.at("voice", str(error)) from None
    cards = {card.id: card for card in cards_for("speak")}
    if not model or (model.startswith(MODEL_PREFIXES) and model not in cards):
        recipe = services.resolver.defaults.apply(Recipe("speak", None, options, folder=None))
        return replace(recipe, model=choose_card(recipe, services.paths.models).id)
    if not (card := cards.get(model)):
        sentence = f"There is no speech model {shorten(model, 40)!r}; choose {join_words(cards, 'or')}."
        raise NotFoundError.at("model", sentence)
    if voice and card.accepts("speak", ["voice"]):
        options = services.resolver.defaults.with_default_voice(options)
    return Recipe("speak", card.id, options, folder=None)


def translated(services: Services, request: SpeechRequest) -> Translation:
    recipe = speech_recipe(services, request.model, request.voice, request.options)
    card = card_for("speak", recipe.model)
    declared = card.options("speak")
    assert issubclass(declared, SpeechOptions)
    slowest, fastest = declared.speed_range()
    speed, instructed = (
        min(max(request.speed, slowest), fastest),
        declared.options_for_instructions(request.instructions),
    )
    unheeded = request.instructions.strip() and not instructed
    return Translation(
        replace(recipe, options={"speed": speed, **instructed, **recipe.options, "text": request.input}),
        request.speed / speed,
        [f"{card.name} cannot follow these instructions, so it passed over them."] if unheeded else [],
    )

"""The routes that list the models which a client can name, in the shapes that OpenAI's client and Open WebUI read."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from studio.catalog.cards import cards_for
from studio.core.formatting import shorten
from studio.core.tasks import SPEAK, TRANSCRIBE
from studio.server.openai_requests import OPENAI_MODELS
from studio.server.protocol import NotFoundError
from studio.server.transcription_routes import OPENAI_TRANSCRIBERS


class Model(BaseModel):
    """A model that a request can name."""

    id: str
    name: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "tonewright"


class ModelList(BaseModel):
    """Every model, as OpenAI lists them."""

    object: Literal["list"] = "list"
    data: list[Model]


class SpeechModelList(BaseModel):
    """The models that speak, as Open WebUI asks for them."""

    models: list[Model]


def model_routes() -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/models")
    def list_models() -> ModelList:
        return ModelList(data=_all_models())

    @router.get("/models/{name}")
    def get_model(name: str) -> Model:
        for model in _all_models():
            if model.id == name:
                return model
        raise NotFoundError(f"There is no model {shorten(name, 40)!r}; GET /v1/models lists them.")

    @router.get("/audio/models")
    def list_speech_models() -> SpeechModelList:
        return SpeechModelList(models=_models_for(SPEAK.name, OPENAI_MODELS))

    return router


def _all_models() -> list[Model]:
    return [*_models_for(SPEAK.name, OPENAI_MODELS), *_models_for(TRANSCRIBE.name, OPENAI_TRANSCRIBERS)]


def _models_for(task: str, aliases: tuple[str, ...]) -> list[Model]:
    own = [Model(id=card.id, name=card.name) for card in cards_for(task)]
    return [*own, *(Model(id=alias, name=alias) for alias in aliases)]

"""The OpenAPI description of the public routes.

The routes read their own bodies, so that they can limit them. Each therefore declares its body with a helper from here.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from fastapi import APIRouter
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import BaseRoute

from studio.catalog.cards import all_cards, cards_for
from studio.core.tasks import SPEAK
from studio.narration.recipes import NARRATE_TASK
from studio.server.uploads import FORM_TYPE

OPENAPI_PATH = "/openapi.json"
JSON_TYPE = "application/json"
SCHEMA_REFERENCE = "#/components/schemas/{model}"
RECIPE = {"$ref": SCHEMA_REFERENCE.format(model="Recipe")}
DESCRIPTION = (
    "Speech, transcription and music on your own computer. OpenAPI cannot describe the WebSocket at /v1/audio/stream, "
    "which takes text as it arrives; see docs/api.md."
)

Schema = dict[str, Any]


def request_body(schemas_by_type: dict[str, Schema]) -> Schema:
    """Return the `openapi_extra` of a route that takes a body of any of these media types."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas_by_type.items()}
    return {"requestBody": {"required": True, "content": content}}


def json_body(model: type[BaseModel]) -> Schema:
    return request_body({JSON_TYPE: model.model_json_schema()})


def form_body(model: type[BaseModel]) -> Schema:
    return request_body({FORM_TYPE: model.model_json_schema()})


def file_answers(media_types: Iterable[str]) -> dict[int | str, Schema]:
    """Return the `responses` of a route that answers with a file of any of these media types."""
    return {200: {"content": {media_type: {"schema": {"type": "string"}} for media_type in media_types}}}


def openapi_routes(api: APIRouter, needs_token: bool) -> APIRouter:
    """Return the route that describes the routes of `api`."""
    router = APIRouter()

    @router.get(OPENAPI_PATH, include_in_schema=False)
    def describe() -> Schema:
        return _describe_api(api.routes, needs_token)

    return router


def _describe_api(routes: Sequence[BaseRoute], needs_token: bool) -> Schema:
    document = get_openapi(title="Tonewright", version="1", description=DESCRIPTION, routes=routes)
    document["components"]["schemas"] |= _recipe_schemas()
    if needs_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _recipe_schemas() -> dict[str, Schema]:
    """Return the schema of a recipe, which has a variant for each task of each model, and those of the options."""
    tasks = [(card, task) for card in all_cards().values() for task in card.tasks]
    classes = dict.fromkeys(card.options(task) for card, task in tasks)
    references, definitions = models_json_schema(
        [(one, "validation") for one in classes], ref_template=SCHEMA_REFERENCE
    )
    variants = [
        _recipe_variant(f"{task} with {card.name}", task, [card.id], references[card.options(task), "validation"])
        for card, task in tasks
    ]
    narration_options = {"type": "object", "description": "The text or its file, and the rest as in docs/narration.md."}
    speech_models = [card.id for card in cards_for(SPEAK.name)]
    variants.append(_recipe_variant(NARRATE_TASK, NARRATE_TASK, speech_models, narration_options))
    return {**definitions["$defs"], "Recipe": {"anyOf": variants}}


def _recipe_variant(title: str, task: str, models: Iterable[str], options: Schema) -> Schema:
    properties = {"task": {"const": task}, "model": {"enum": [*models, None]}, "options": options}
    return {
        "title": title,
        "type": "object",
        "required": ["task"],
        "additionalProperties": False,
        "properties": properties,
    }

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

from studio.catalog.cards import all_cards
from studio.narration.recipes import NARRATE_TASK, options_schema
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
        {
            "title": f"{task} with {card.name}",
            "type": "object",
            "required": ["task"],
            "additionalProperties": False,
            "properties": {
                "task": {"const": task},
                "model": {"enum": [card.id, None]},
                "options": references[card.options(task), "validation"],
            },
        }
        for card, task in tasks
    ]
    narration = {
        "title": NARRATE_TASK,
        "type": "object",
        "required": ["task", "options"],
        "additionalProperties": False,
        "properties": {
            "task": {"const": NARRATE_TASK},
            "model": {"type": ["string", "null"]},
            "options": options_schema(),
        },
    }
    return {**definitions["$defs"], "Recipe": {"anyOf": [*variants, narration]}}

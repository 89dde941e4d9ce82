"""What the API's routes share: how a request is read, and how a fault is told. Errors have OpenAI's shape."""

import json
from typing import Any, TypeVar

from fastapi import Request
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError

from studio.core.errors import BusyError, FieldError, InputError, StoppedError, StudioError
from studio.core.formatting import format_size, replace_surrogates, shorten

T = TypeVar("T")
MAX_BODY = 1_000_000
RETRY_AFTER_S = 2


class NotFoundError(FieldError):
    pass


class TooLargeError(InputError):
    pass


class NotReadyError(StudioError):
    pass


CODES: list[tuple[type[StudioError], int, str]] = [
    (NotFoundError, 404, "not_found"),
    (TooLargeError, 413, "too_large"),
    (InputError, 400, "invalid_request"),
    (BusyError, 429, "busy"),
    (NotReadyError, 409, "not_ready"),
    (StoppedError, 409, "stopped"),
    (StudioError, 500, "failed"),
]


def status_and_code(error: StudioError) -> tuple[int, str]:
    return next((status, code) for kind, status, code in CODES if isinstance(error, kind))


def param_of(error: StudioError) -> str | None:
    return replace_surrogates(shorten(error.field, 80)) if isinstance(error, FieldError) and error.field else None


def fault(status: int, code: str, message: str, param: str | None = None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    return {"message": replace_surrogates(message), "type": kind, "param": param, "code": code}


def refusal(status: int, code: str, message: str, param: str | None = None) -> JSONResponse:
    headers = {"Retry-After": str(RETRY_AFTER_S)} if status == 429 else {}
    return JSONResponse({"error": fault(status, code, message, param)}, status, headers)


async def body_of(request: Request) -> bytes:
    _require_small(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for piece in request.stream():
        body += piece
        _require_small(len(body))  # a chunked body states no length
    return bytes(body)


def _require_small(size: int) -> None:
    if size > MAX_BODY:
        raise TooLargeError(f"The request is over its limit of {format_size(MAX_BODY)}; send less at a time.")


def json_of(content: str | bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON ({shorten(str(error), 80)}); correct it.") from None


def parsed(shape: TypeAdapter[T], content: str | bytes) -> T:
    try:
        return shape.validate_python(json_of(content))
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][-1]) if first["loc"] else None
        subject = f"The field {shorten(field, 40)!r}" if field else "The request"
        sentence = f"{subject} will not do ({shorten(first['msg'], 200)}); see docs/api.md."
        raise FieldError.at(field, sentence) from None

"""What the API's routes share: request parsing, headers, events and errors, which follow OpenAI's format."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from typing import Any, TypeVar
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, TypeAdapter, ValidationError

from studio.core.errors import BusyError, FieldError, InputError, StoppedError, StudioError
from studio.core.formatting import format_size, replace_surrogates, shorten
from studio.jobs.queue import Job

T = TypeVar("T")
MAX_BODY_BYTES = 1_000_000
RETRY_AFTER_S = 2
JOB_POLL_S = 0.02
EVENT_STREAM = "text/event-stream"
# Clients refuse headers of over 16 kB.
MAX_WARNING_HEADERS = 5
MAX_WARNING_CHARS = 300


class NotFoundError(FieldError):
    """The request names a route, model, job or file that does not exist."""


class TooLargeError(InputError):
    """The request, or the text that waits on a socket, is over its size limit."""


class NotReadyError(StudioError):
    """A job's result was requested before the job had produced it."""


class ErrorDetails(BaseModel):
    """What went wrong. `param` names the request's field that is at fault."""

    message: str
    type: str
    param: str | None
    code: str


class ErrorAnswer(BaseModel):
    """The body of every answer that is not a success."""

    error: ErrorDetails


# The HTTP status and the code of each kind of error. The first match wins, so subclasses come first.
ERROR_CODES: list[tuple[type[StudioError], int, str]] = [
    (NotFoundError, 404, "not_found"),
    (TooLargeError, 413, "too_large"),
    (InputError, 400, "invalid_request"),
    (BusyError, 429, "busy"),
    (NotReadyError, 409, "not_ready"),
    (StoppedError, 409, "stopped"),
    (StudioError, 500, "failed"),
]


def status_and_code(error: StudioError) -> tuple[int, str]:
    return next((status, code) for kind, status, code in ERROR_CODES if isinstance(error, kind))


def error_param(error: StudioError) -> str | None:
    """Return the name of the request's field that caused the error, if it is known."""
    return replace_surrogates(shorten(error.field, 80)) if isinstance(error, FieldError) and error.field else None


def error_object(status: int, code: str, message: str, param: str | None = None) -> dict[str, Any]:
    """Return an error as the JSON object that OpenAI's clients expect."""
    if status >= 500:
        kind = "server_error"
    elif status == 429:
        kind = "rate_limit_error"
    else:
        kind = "invalid_request_error"
    return {"message": replace_surrogates(message), "type": kind, "param": param, "code": code}


def error_response(status: int, code: str, message: str, param: str | None = None) -> JSONResponse:
    headers = {"Retry-After": str(RETRY_AFTER_S)} if status == 429 else {}
    return JSONResponse({"error": error_object(status, code, message, param)}, status, headers)


def server_sent_event(kind: str, **fields: object) -> bytes:
    return f"data: {json.dumps({'type': kind, **fields})}\n\n".encode()


def error_event(error: StudioError) -> bytes:
    return server_sent_event("error", error=error_object(*status_and_code(error), str(error)))


def result_headers(model: str, warnings: Iterable[str]) -> list[tuple[bytes, bytes]]:
    """Return the headers that name the model which made an answer, and carry its warnings."""
    headers = [("cache-control", "no-store"), ("x-tonewright-model", model)]
    distinct_warnings = list(dict.fromkeys(warnings))
    for warning in distinct_warnings[:MAX_WARNING_HEADERS]:
        text = replace_surrogates(shorten(warning, MAX_WARNING_CHARS))
        headers.append(("x-tonewright-warning", quote(text, safe=" ,;:'()")))
    return [(name.encode(), value.encode()) for name, value in headers]


async def read_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, MAX_BODY_BYTES)])


async def stream_body(request: Request, max_bytes: int) -> AsyncGenerator[bytes, None]:
    """Yield a request's body, and refuse it as soon as it passes the size limit."""
    _check_body_size(int(request.headers.get("content-length", 0)), max_bytes)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        _check_body_size(size, max_bytes)  # a chunked body states no length
        yield chunk


def _check_body_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise TooLargeError(f"The request is over its limit of {format_size(max_bytes)}; send less at a time.")


async def wait_for_job(job: Job[T], request: Request) -> T:
    """Return a job's result. The job is stopped if the client leaves, or the server closes, before that."""
    try:
        while job.active:
            if not job.stopping and await request.is_disconnected():
                job.stop()
            await asyncio.sleep(JOB_POLL_S)
    except asyncio.CancelledError:
        job.stop()
        raise
    return job.result()


def parse_json(content: str | bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON ({shorten(str(error), 80)}); correct it.") from None


def parse_request(schema: TypeAdapter[T], content: str | bytes) -> T:
    return validate_request(schema, parse_json(content))


def validate_request(schema: TypeAdapter[T], values: object) -> T:
    """Validate a request, raising a `FieldError` that names the first invalid field."""
    try:
        return schema.validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        field = next((part for part in reversed(first["loc"]) if isinstance(part, str)), None)
        subject = f"The field {shorten(field, 40)!r}" if field else "The request"
        sentence = f"{subject} is not valid ({shorten(first['msg'], 200)}); see docs/api.md."
        raise FieldError.at(field, sentence) from None

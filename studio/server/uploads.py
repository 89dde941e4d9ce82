"""Receiving a multipart form with one file, within the API's limits."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, InstanceOf, TypeAdapter, WithJsonSchema
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from studio.core.errors import InputError, explain_write_errors
from studio.core.files import ScratchFolder
from studio.core.formatting import replace_surrogates, shorten
from studio.server.protocol import MAX_BODY_BYTES, stream_body, validate_request

FORM_TYPE = "multipart/form-data"
MAX_UPLOAD_BYTES = 2**31
MAX_FORM_BYTES = MAX_UPLOAD_BYTES + 1_000_000  # with the form around the file
MAX_FORM_FIELDS = 32
MAX_NAME_CHARS = 120

Form = TypeVar("Form", bound=BaseModel)


@dataclass(frozen=True)
class Upload:
    """A file that a client has sent. Its name is only for messages, and is no part of its path."""

    folder: ScratchFolder
    name: str

    @property
    def path(self) -> Path:
        return self.folder.path / "upload"


UploadField = Annotated[InstanceOf[Upload], WithJsonSchema({"type": "string", "format": "binary"})]


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(FORM_TYPE)


@asynccontextmanager
async def receive_form(request: Request, schema: type[Form], uploads: Path) -> AsyncIterator[Form]:
    """Yield a request's validated form. Its file is deleted when the block ends, unless its folder is kept."""
    form = await _parse_form(request)
    with ScratchFolder(uploads) as folder:
        fields = await asyncio.to_thread(_read_fields, form, folder)
        yield validate_request(TypeAdapter(schema), fields)


async def _parse_form(request: Request) -> FormData:
    if not is_form(request):
        raise InputError(f"This route takes a file, so send the request as {FORM_TYPE}; see docs/api.md.")
    async with aclosing(stream_body(request, MAX_FORM_BYTES)) as body:
        limits = {"max_files": 1, "max_fields": MAX_FORM_FIELDS, "max_part_size": MAX_BODY_BYTES}
        try:
            return await MultiPartParser(request.headers, body, **limits).parse()
        except MultiPartException as error:
            cause = error.message.partition(". ")[0].rstrip(".")
            raise InputError(f"The form is not valid ({cause}); send one file, as docs/api.md shows.") from None


def _read_fields(form: FormData, folder: ScratchFolder) -> dict[str, Any]:
    """Save the form's file in the folder, and return its fields. Empty ones are left out, and `name[]` makes a list."""
    fields: dict[str, Any] = {}
    for name, value in form.multi_items():
        if isinstance(value, UploadFile):
            fields[name] = Upload(folder, shorten(replace_surrogates(value.filename or "The file"), MAX_NAME_CHARS))
            _save(value.file, fields[name].path)
        elif name.endswith("[]"):
            fields[name.removesuffix("[]")] = form.getlist(name)
        elif value:
            fields[name] = value
    return fields


def _save(received: IO[bytes], path: Path) -> None:
    with closing(received), explain_write_errors(path.parent), path.open("wb") as file:
        shutil.copyfileobj(received, file)

"""Receiving a multipart form with one file, within the API's limits."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypeVar, get_origin

from fastapi import Request
from pydantic import BaseModel, InstanceOf, TypeAdapter, WithJsonSchema
from starlette.datastructures import FormData, Headers, UploadFile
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
FILE_NAME = "upload"

Form = TypeVar("Form", bound=BaseModel)


@dataclass(frozen=True)
class Upload:
    """A file that a client has sent. Its name is only for messages, and is no part of its path."""

    folder: ScratchFolder
    name: str

    @property
    def path(self) -> Path:
        return self.folder.path / FILE_NAME


UploadField = Annotated[InstanceOf[Upload], WithJsonSchema({"type": "string", "format": "binary"})]


class FormParser(MultiPartParser):
    """Writes a form's one file straight to `file`. Starlette would use the system's folder, which may be in memory."""

    def __init__(self, headers: Headers, body: AsyncGenerator[bytes, None], file: BinaryIO) -> None:
        super().__init__(headers, body, max_files=1, max_fields=MAX_FORM_FIELDS, max_part_size=MAX_BODY_BYTES)
        self._file = file

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        if upload := self._current_part.file:
            upload.file.close()
            upload.file = self._file


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(FORM_TYPE)


@asynccontextmanager
async def receive_form(request: Request, schema: type[Form], uploads: Path) -> AsyncIterator[Form]:
    """Yield a request's validated form. Its file is deleted when the block ends, unless its folder is kept."""
    with ScratchFolder(uploads) as folder:
        with explain_write_errors(uploads), (folder.path / FILE_NAME).open("wb") as file:
            form = await _parse_form(request, file)
        yield validate_request(TypeAdapter(schema), _read_fields(form, schema, folder))


async def _parse_form(request: Request, file: BinaryIO) -> FormData:
    if not is_form(request):
        raise InputError(f"This route takes a file, so send the request as {FORM_TYPE}; see docs/api.md.")
    async with aclosing(stream_body(request, MAX_FORM_BYTES)) as body:
        try:
            return await FormParser(request.headers, body, file).parse()
        except MultiPartException as error:
            cause = error.message.partition(". ")[0].rstrip(".")
            raise InputError(f"The form is not valid ({cause}); send one file, as docs/api.md shows.") from None


def _read_fields(form: FormData, schema: type[BaseModel], folder: ScratchFolder) -> dict[str, Any]:
    """Return a form's fields, leaving out empty ones. Clients send a list's items as `name[]` or as `name`."""
    lists = {name for name, field in schema.model_fields.items() if get_origin(field.annotation) is list}
    fields: dict[str, Any] = {}
    for name, value in form.multi_items():
        if isinstance(value, UploadFile):
            fields[name] = Upload(folder, shorten(replace_surrogates(value.filename or "The file"), MAX_NAME_CHARS))
        elif value and name.removesuffix("[]") in lists:
            fields[name.removesuffix("[]")] = form.getlist(name)
        elif value:
            fields[name] = value
    return fields

"""The errors that users see. Each message names the cause and says what to do about it."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from studio.core.formatting import shorten

# The messages of CUDA, torch on a CPU, Metal, OpenVINO, Linux and Windows.
OUT_OF_MEMORY = re.compile(
    r"out of memory|not enough memory|(unable to|failed to|can't|cannot) allocate|bad.alloc|os error 1455",
    re.IGNORECASE,
)


class StudioError(Exception):
    """A failure with a message for the user.

    `ui_message` is the wording for the web UI, which names buttons where the command line's names flags.
    """

    def __init__(self, message: str, ui_message: str = "") -> None:
        super().__init__(message, ui_message)
        self.ui_message = ui_message or message

    def __str__(self) -> str:
        return self.args[0]

    def with_note(self, note: str) -> "StudioError":
        """Return a copy of this error with a note in brackets at the end of its message."""
        return type(self)(*(f"{text.removesuffix('.')} ({note})." for text in (str(self), self.ui_message)))


class InputError(StudioError):
    """The user's request or file is at fault. The command line exits with status 2."""


class ForeignLoraError(InputError):
    """A LoRA whose layers have another model's names."""


class FieldError(InputError):
    """An InputError that belongs to one field of the request, such as `options.seed`."""

    field: str | None = None

    @classmethod
    def at(cls, field: str | None, message: str, ui_message: str = "") -> Self:
        error = cls(message, ui_message)
        error.field = field
        return error

    @classmethod
    @contextmanager
    def naming(cls, field: str) -> Iterator[None]:
        """Report an `InputError` inside the block as a fault of this field."""
        try:
            yield
        except InputError as error:
            raise cls.at(field, str(error)) from None


class StoppedError(StudioError):
    """The user stopped the job."""

    def __init__(self, message: str = "The job was stopped.", ui_message: str = "") -> None:
        super().__init__(message, ui_message)


class BusyError(StudioError):
    """The studio cannot take the request at the moment. The same request may succeed later."""


class DiskFullError(StudioError):
    """A disk has too little free space."""

    @classmethod
    def at(cls, path: Path) -> "DiskFullError":
        return cls(f"The disk that holds {path} is full; free some space and try again.")


class NewerFormatError(StudioError):
    """Stored data was written by a newer version, in a format that this one cannot read."""

    @classmethod
    def of(cls, thing: str, path: Path) -> "NewerFormatError":
        return cls(f"The {thing} at {path} is from a newer Tonewright; update this one to open it.")


class DamagedFileError(StudioError):
    """A model file cannot be read, or is not the expected one."""

    @classmethod
    def at(cls, path: Path, cause: object) -> "DamagedFileError":
        return cls(
            f"The model file {path} is damaged or is not the one expected ({shorten(str(cause), 120)}); "
            "delete it, then download or import it again."
        )


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turn an OSError inside the block into a StudioError that says why `path` cannot be written."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError.at(path) from error
        reason = error.strerror or error
        raise StudioError(f"Cannot write to {path} ({reason}); check the path and its permissions.") from error


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(OUT_OF_MEMORY.search(str(error)))


def to_studio_error(error: Exception) -> StudioError:
    """Return the error itself if it is meant for the user, and otherwise one that explains it or points to the log."""
    if isinstance(error, StudioError):
        return error
    if is_out_of_memory(error):
        return StudioError("The computer ran out of memory; close other programs or ask for something shorter.")
    if is_disk_full(error):
        return DiskFullError("A disk is full; free some space and try again.")
    if isinstance(error, FileNotFoundError) and error.filename:
        return StudioError(f"{error.filename} is no longer there; put it back, or try again to have it replaced.")
    cause = shorten(str(error), 200)
    return StudioError(f"The job failed ({type(error).__name__}: {cause}); the studio's logs folder has the details.")

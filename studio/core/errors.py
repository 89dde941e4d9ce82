"""Failures, each as one sentence that names the cause and the way out."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from studio.core.formatting import shorten

# As CUDA, torch on a CPU, Metal, OpenVINO, Linux and Windows say it.
NO_MEMORY = re.compile(
    r"out of memory|not enough memory|(unable to|failed to|can't|cannot) allocate|bad.alloc|os error 1455",
    re.IGNORECASE,
)


class StudioError(Exception):
    """Something went wrong that the user can act on."""

    def __init__(self, sentence: str, ui_message: str = "") -> None:
        super().__init__(sentence, ui_message)
        self.ui_message = ui_message or sentence  # where the way out is a button, not a flag

    def __str__(self) -> str:
        return self.args[0]

    def with_note(self, remark: str) -> "StudioError":
        return type(self)(*(f"{text.removesuffix('.')} ({remark})." for text in (str(self), self.ui_message)))


class InputError(StudioError):
    """The request itself is at fault."""


class FieldError(InputError):
    """A fault that a program can trace to one field of its request, such as `options.seed`."""

    field: str | None = None

    @classmethod
    def at(cls, field: str | None, sentence: str) -> Self:
        error = cls(sentence)
        error.field = field
        return error


class StoppedError(StudioError):
    def __init__(self, sentence: str = "The job was stopped.", ui_message: str = "") -> None:
        super().__init__(sentence, ui_message)


class BusyError(StudioError):
    """The same request may succeed later."""


class DiskFullError(StudioError):
    @classmethod
    def at(cls, place: Path) -> "DiskFullError":
        return cls(f"The disk that holds {place} is full; free some space and try again.")


class NewerFormatError(StudioError):
    @classmethod
    def of(cls, thing: str, place: Path) -> "NewerFormatError":
        return cls(f"The {thing} at {place} is from a newer Tonewright; update this one to open it.")


class DamagedFileError(StudioError):
    @classmethod
    def at(cls, path: Path, cause: object) -> "DamagedFileError":
        return cls(
            f"The model file {path} is damaged or is not the one expected ({shorten(str(cause), 120)}); "
            "delete it, then download or import it again."
        )


@contextmanager
def explain_write_errors(place: Path) -> Iterator[None]:
    """Put the system's refusals to write into plain words."""
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise DiskFullError.at(place) from error
        reason = error.strerror or error
        raise StudioError(f"Cannot write to {place} ({reason}); check the path and its permissions.") from error


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(NO_MEMORY.search(str(error)))


def to_studio_error(error: Exception) -> StudioError:
    """The error itself if it was meant for the user, else a sentence that points to the log."""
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

"""The user's choices that outlast a start."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from studio.core.errors import InputError, NewerFormatError, StudioError, explain_write_errors
from studio.core.files import read_text, write_atomically

FORMAT = 1


class Versioned(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


class Settings(Versioned):
    speech_model: str | None = None
    speech_voice: str | None = None  # its id, which a new name does not change
    plans: dict[str, dict[Literal["engine", "device", "precision"], str]] = {}  # by model


def read_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    try:
        if Versioned.model_validate_json(text := read_text(path)).format > FORMAT:
            raise NewerFormatError.of("file of settings", path)
        return Settings.model_validate_json(text)
    except (ValueError, InputError):
        raise StudioError(f"The settings in {path} are damaged; correct that file, or delete it.") from None


def change_settings(path: Path, **changes: object) -> None:
    _change(path, lambda _: changes)


def remember_plan(path: Path, model: str, plan: Mapping[str, str] | None) -> None:
    _change(path, lambda old: {"plans": {name: one for name, one in {**old.plans, model: plan}.items() if one}})


def _change(path: Path, changes: Callable[[Settings], Mapping[str, object]]) -> None:
    """The page and a command may each be changing something else."""
    with explain_write_errors(path), FileLock(path.with_name(".settings.lock")):
        old = read_settings(path)
        write_atomically(path, old.model_copy(update=changes(old)).model_dump_json(indent=1).encode())

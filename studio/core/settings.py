"""The user's settings, which are kept as JSON in the data folder."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from studio.core.errors import InputError, NewerFormatError, StudioError, explain_write_errors
from studio.core.files import write_atomically
from studio.core.text_files import read_text_file

FORMAT = 1


class FormatHeader(BaseModel):
    """The format version of the settings file, which is checked before the rest is read."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT


class Settings(FormatHeader):
    """The user's default speech model and voice, and their preferred plan for each model."""

    speech_model: str | None = None
    speech_voice: str | None = None  # a saved voice's id, which a new name does not change, or a built-in one's name
    plans: dict[str, dict[Literal["engine", "device", "precision"], str]] = {}  # by model


def read_settings(path: Path) -> Settings:
    """Return the saved settings, or the defaults if none are saved."""
    if not path.exists():
        return Settings()
    try:
        text = read_text_file(path).text
        if FormatHeader.model_validate_json(text).format > FORMAT:
            raise NewerFormatError.of("file of settings", path)
        return Settings.model_validate_json(text)
    except (ValueError, InputError):
        raise StudioError(f"The settings in {path} are damaged; correct that file, or delete it.") from None


def change_settings(path: Path, **changes: object) -> None:
    _update_settings(path, lambda _: changes)


def remember_plan(path: Path, model: str, plan: Mapping[str, str] | None) -> None:
    """Save the user's preferred plan for a model, or forget it if `plan` is None."""
    _update_settings(
        path, lambda old: {"plans": {name: one for name, one in {**old.plans, model: plan}.items() if one}}
    )


def _update_settings(path: Path, changes: Callable[[Settings], Mapping[str, object]]) -> None:
    """Read, change and save the settings under a lock, since the web UI and a command may both be changing them."""
    with explain_write_errors(path), FileLock(path.with_name(".settings.lock")):
        old = read_settings(path)
        write_atomically(path, old.model_copy(update=changes(old)).model_dump_json(indent=1).encode())

"""A take: one result, with the recipe that made it."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from studio.audio.encoding import check_suffix, encode, read_lossless
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.core.files import safe_name, write_whole

SYNTHETIC_SPEECH = "Synthetic speech"  # in the genre tag, which players show


@dataclass(frozen=True)
class Take:
    id: str
    path: Path  # the lossless audio in the library
    title: str
    created: str  # ISO 8601, in UTC
    recipe: dict[str, Any]  # with every option spelled out, so that it repeats the take
    raw: bool
    seconds: float
    engine: str  # empty for audio that was brought in
    device: str
    precision: str
    warnings: list[str]
    timings: dict[str, float]
    outline: list[int]  # levels from 0 to 100, for drawing a waveform
    parent: str | None = None  # the id of the take that it was made from

    @property
    def seed(self) -> int | None:
        """None only for audio that was brought in."""
        return self.recipe["options"].get("seed")

    def export(self, path: str | Path) -> Path:
        """Write a copy in the format that the suffix names, with the recipe in its comment tag."""
        path = Path(path)
        content = export_bytes(self, check_suffix(path))
        try:
            write_whole(path, content)
        except StudioError as error:
            raise error.adding(f"the take is safe at {self.path}") from error
        return path


def take_bytes(take: Take, audio: Audio, suffix: str) -> bytes:
    comment = json.dumps(take.recipe, ensure_ascii=False, separators=(",", ":"))
    genre = SYNTHETIC_SPEECH if take.recipe["task"] == "speak" else ""
    return encode(audio, suffix, take.title, comment, genre=genre, floats=take.path.suffix == ".wav")


def export_bytes(take: Take, suffix: str) -> bytes:
    if not take.path.is_file():
        raise InputError(f"This take's audio is no longer at {take.path}; put it back, or make the take again.")
    audio = _whole_audio(take)
    return take.path.read_bytes() if suffix == take.path.suffix else take_bytes(take, audio, suffix)


def _whole_audio(take: Take) -> Audio:
    with suppress(OSError, RuntimeError):
        if (audio := read_lossless(take.path)).seconds >= take.seconds:
            return audio
    raise StudioError(f"This take's audio at {take.path} is damaged; restore it, or make the take again.")


def export_name(take: Take, suffix: str) -> str:
    """A readable file name that is safe on every system."""
    task, title = take.recipe["task"], take.title if take.engine else Path(take.title).stem
    seed = take.recipe["options"].get("retake_seed") if task == "retake" else take.seed  # retakes share their seed
    marks = " ".join(str(mark) for mark in (take.parent and task, seed) if mark is not None)
    return f"{safe_name(title) or 'Take'}{f' ({marks})' if marks else ''}{suffix}"

"""A take: one result, with the recipe that made it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from studio.audio.encoding import check_suffix, encode, read_lossless
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio
from studio.core.files import require_writable, safe_file_name, write_atomically
from studio.library.recipe_files import TAKE_KEY
from studio.library.sharing import exported_recipe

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
    name: str = ""  # what the user called it, or called the take that it was made from
    voice_name: str = ""  # what its voice was called when it was made, to show once that voice is deleted
    realtime: bool = False  # it is a saved session of the Realtime tab

    @property
    def seed(self) -> int | None:
        """None only for audio that was brought in."""
        return self.recipe["options"].get("seed")

    def export(self, path: str | Path, *, recipe: bool = True) -> Path:
        """Write a copy in the format that the suffix names.

        Its comment tag holds the take's id, its settings and the words that can be heard, unless `recipe` is false.
        """
        path = Path(path)
        content = encode_export(self, check_suffix(path), recipe=recipe)
        try:
            require_writable(path, [self.path, *_paths_in(self.recipe["options"])])
            write_atomically(path, content)
        except StudioError as error:
            raise error.with_note(f"the take is safe at {self.path}") from error
        return path


class Tags(NamedTuple):
    title: str
    comment: str
    genre: str


def stored_tags(take: Take) -> Tags:
    """The library's own file has the whole recipe, so that a take can be recovered from it."""
    return Tags(take.title, _comment(take, take.recipe), SYNTHETIC_SPEECH if take.recipe["task"] == "speak" else "")


def exported_tags(take: Take, *, recipe: bool = True) -> Tags:
    tags = stored_tags(take)
    if recipe:
        return tags._replace(comment=_comment(take, exported_recipe(take.recipe)))
    return tags._replace(title=take.name, comment="")  # a title that the user did not choose comes from the recipe


def encode_take(take: Take, audio: Audio, suffix: str, tags: Tags) -> bytes:
    return encode(audio, suffix, tags.title, tags.comment, genre=tags.genre, floats=take.path.suffix == ".wav")


def encode_export(take: Take, suffix: str, *, recipe: bool = True) -> bytes:
    if not take.path.is_file():
        raise InputError(f"This take's audio is no longer at {take.path}; put it back, or make the take again.")
    return encode_take(take, _whole_audio(take), suffix, exported_tags(take, recipe=recipe))


def _comment(take: Take, recipe: dict[str, Any]) -> str:
    return json.dumps(recipe | {TAKE_KEY: take.id}, ensure_ascii=False, separators=(",", ":"))


def _paths_in(value: object) -> Iterator[Path]:
    """Yield the absolute paths among a recipe's options, at any depth."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(part)
    elif isinstance(value, str) and Path(value).is_absolute():
        yield Path(value)


def _whole_audio(take: Take) -> Audio:
    with suppress(OSError, RuntimeError):
        if (audio := read_lossless(take.path)).seconds >= take.seconds:
            return audio
    raise StudioError(f"This take's audio at {take.path} is damaged; restore it, or make the take again.")


def export_name(take: Take, suffix: str) -> str:
    """A readable file name that is safe on every system."""
    task, title = take.recipe["task"], take.title if take.engine or take.name else Path(take.title).stem
    seed = take.recipe["options"].get("retake_seed") if task == "retake" else take.seed  # retakes share their seed
    kind = task if take.parent and f"({task}" not in title else None
    marks = " ".join(str(mark) for mark in (kind, seed) if mark is not None)
    return f"{safe_file_name(title) or 'Take'}{f' ({marks})' if marks else ''}{suffix}"

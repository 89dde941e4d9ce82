"""This module defines a take, which is one piece of generated audio with its recipe, and exports it with tags."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from studio.audio.encoding import check_suffix, encode, read_lossless
from studio.catalog.tasks import find_task, option_value
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio, LyricLine
from studio.core.files import require_writable, safe_file_name, write_atomically
from studio.core.options import Role
from studio.core.tasks import ResultKind, SourceUse
from studio.library.recipe_files import TAKE_KEY
from studio.library.sharing import exported_recipe

SYNTHETIC_SPEECH = "Synthetic speech"  # goes in the genre tag, which players show


@dataclass(frozen=True)
class Take:
    """One piece of audio in the library, with the recipe that made it and how the run went.

    Every field but `input_files` is a key of the take's stored record.
    """

    id: str
    path: Path  # the lossless audio in the library
    title: str
    created: str  # ISO 8601, in UTC
    recipe: dict[str, Any]  # with every option spelled out, so that it repeats the take
    raw: bool
    seconds: float
    engine: str  # empty for audio that was imported
    device: str
    precision: str
    warnings: list[str]
    timings: dict[str, float]
    outline: list[int]  # levels from 0 to 100, for drawing a waveform
    parent: str | None = None  # the id of the take that it was made from
    name: str = ""  # what the user called it, or called the take that it was made from
    voice_name: str = ""  # what its voice was called when it was made, to show once that voice is deleted
    realtime: bool = False  # it is a saved session of the Realtime tab
    lyric_lines: tuple[LyricLine, ...] = ()  # when each line is sung, if its model can tell
    input_files: tuple[Path, ...] = field(default=(), compare=False, repr=False)  # what the job that just made it read

    @property
    def seed(self) -> int | None:
        """The seed that made it. It is None only for imported audio."""
        return self.recipe["options"].get("seed")

    def export(self, path: str | Path, *, recipe: bool = True) -> Path:
        """Write a copy in the format that the suffix names.

        Its comment tag holds the take's id, its settings and the words that can be heard, unless `recipe` is false.
        """
        path = Path(path)
        content = encode_export(self, check_suffix(path), recipe=recipe)
        try:
            require_writable(path, [self.path, *self.input_files, *_absolute_paths_in(self.recipe["options"])])
            write_atomically(path, content)
        except StudioError as error:
            raise error.with_note(f"the take is safe at {self.path}") from error
        return path


class Tags(NamedTuple):
    """The metadata that is written into a take's audio file."""

    title: str
    comment: str
    genre: str


def stored_tags(take: Take) -> Tags:
    """Return the tags of the library's own file. They have the whole recipe, so that a lost record can be recovered."""
    task = find_task(take.recipe["task"])
    genre = SYNTHETIC_SPEECH if task and task.result is ResultKind.SPEECH else ""
    return Tags(take.title, _comment(take, take.recipe), genre)


def exported_tags(take: Take, *, recipe: bool = True) -> Tags:
    """Return the tags of an exported file, which have nothing private. If `recipe` is false, they have no settings."""
    tags = stored_tags(take)
    if recipe:
        return tags._replace(comment=_comment(take, exported_recipe(take.recipe)))
    return tags._replace(title=take.name, comment="")  # a title that the user did not choose comes from the recipe


def encode_take(take: Take, audio: Audio, suffix: str, tags: Tags) -> bytes:
    """Encode a take's audio in the format that the suffix names. A float take stays float where the format allows."""
    return encode(audio, suffix, tags.title, tags.comment, genre=tags.genre, floats=take.path.suffix == ".wav")


def encode_export(take: Take, suffix: str, *, recipe: bool = True) -> bytes:
    """Read a take from the library, and return the content of an exported file."""
    if not take.path.is_file():
        raise InputError(f"This take's audio is no longer at {take.path}; put it back, or make the take again.")
    return encode_take(take, _read_intact_audio(take), suffix, exported_tags(take, recipe=recipe))


def _comment(take: Take, recipe: dict[str, Any]) -> str:
    return json.dumps(recipe | {TAKE_KEY: take.id}, ensure_ascii=False, separators=(",", ":"))


def _absolute_paths_in(value: object) -> Iterator[Path]:
    """Yield the absolute paths among a recipe's options, at any depth."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _absolute_paths_in(part)
    elif isinstance(value, str) and Path(value).is_absolute():
        yield Path(value)


def _read_intact_audio(take: Take) -> Audio:
    with suppress(OSError, RuntimeError):
        audio = read_lossless(take.path)
        if audio.seconds >= take.seconds:
            return audio
    raise StudioError(f"This take's audio at {take.path} is damaged; restore it, or make the take again.")


def export_name(take: Take, suffix: str) -> str:
    """Return a readable file name for an export, such as "Rain (repaint 42).wav", that is safe on every system."""
    has_file_name_as_title = not (take.engine or take.name)
    title = Path(take.title).stem if has_file_name_as_title else take.title
    task_name = take.recipe["task"]
    task = find_task(task_name)
    shares_source_seed = task and task.source is SourceUse.SETTINGS
    seed = option_value(Role.VARIATION_SEED, take.recipe) if shares_source_seed else take.seed
    details = []
    if take.parent and f"({task_name}" not in title:
        details.append(task_name)
    if seed is not None:
        details.append(str(seed))
    stem = safe_file_name(title) or "Take"
    return f"{stem} ({' '.join(details)}){suffix}" if details else f"{stem}{suffix}"

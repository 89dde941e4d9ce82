"""This module defines a take, which is one piece of generated audio with its recipe, and exports it with tags."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from studio.audio.encoding import check_suffix, encode, read_lossless
from studio.audio.levels import fade_out
from studio.audio.pictures import Picture, read_picture
from studio.catalog.tasks import find_task, option_value
from studio.core.errors import InputError, StudioError
from studio.core.events import Audio, LyricLine, WordTime
from studio.core.files import require_writable, safe_file_name, write_atomically
from studio.core.options import Role
from studio.core.tasks import ResultKind, SourceUse
from studio.library.export_options import ExportOptions
from studio.library.recipe_files import TAKE_KEY
from studio.library.sharing import exported_recipe, sung_words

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
    words: tuple[WordTime, ...] = ()  # when each word is spoken, if that is known
    input_files: tuple[Path, ...] = field(default=(), compare=False, repr=False)  # what the job that just made it read

    @property
    def seed(self) -> int | None:
        """The seed that made it. It is None only for imported audio."""
        return self.recipe["options"].get("seed")

    def export(
        self,
        path: str | Path,
        *,
        recipe: bool = True,
        title: str | None = None,
        artist: str | None = None,
        picture: str | Path | None = None,
        lyrics: bool | None = None,
        fade_out: float | None = None,
    ) -> Path:
        """Write a copy in the format that the suffix names, which fades out over its last `fade_out` seconds.

        Its comment tag holds the take's id, its settings and the words that can be heard, unless `recipe` is false.
        `lyrics` says whether the sung words go in the lyrics tag, and follows `recipe` unless it is given. `picture`
        is the file of a cover picture.
        """
        cover = read_picture(Path(picture)) if picture else None
        return export_take(
            self, Path(path), ExportOptions(recipe, title or "", artist or "", cover, lyrics, fade_out or 0)
        )


def export_take(take: Take, path: Path, options: ExportOptions) -> Path:
    """Write a copy of a take, unless it would replace the take, one of the take's inputs or the picture."""
    content = encode_export(take, check_suffix(path), options)
    try:
        require_writable(
            path, [take.path, *take.input_files, *_absolute_paths_in(take.recipe["options"]), *options.input_files]
        )
        write_atomically(path, content)
    except StudioError as error:
        raise error.with_note(f"the take is safe at {take.path}") from error
    return path


class Tags(NamedTuple):
    """The metadata that is written into a take's audio file."""

    title: str
    comment: str
    genre: str
    artist: str = ""
    lyrics: str = ""
    picture: Picture | None = None


def stored_tags(take: Take) -> Tags:
    """Return the tags of the library's own file. They have the whole recipe, so that a lost record can be recovered."""
    task = find_task(take.recipe["task"])
    genre = SYNTHETIC_SPEECH if task and task.result is ResultKind.SPEECH else ""
    return Tags(take.title, _comment(take, take.recipe), genre)


def exported_tags(take: Take, options: ExportOptions) -> Tags:
    """Return the tags of an exported file, which have nothing private."""
    own_title = (
        take.title if options.recipe else take.name
    )  # a title that the user did not choose comes from the recipe
    return stored_tags(take)._replace(
        title=options.title or own_title,
        comment=_comment(take, exported_recipe(take.recipe)) if options.recipe else "",
        artist=options.artist,
        lyrics=sung_words(take.recipe) if options.with_lyrics else "",
        picture=options.picture,
    )


def encode_take(take: Take, audio: Audio, suffix: str, tags: Tags) -> bytes:
    """Encode a take's audio in the format that the suffix names. A float take stays float where the format allows."""
    return encode(audio, suffix, **tags._asdict(), floats=take.path.suffix == ".wav")


def encode_export(take: Take, suffix: str, options: ExportOptions) -> bytes:
    """Read a take from the library, and return the content of an exported file."""
    if not take.path.is_file():
        raise InputError(f"This take's audio is no longer at {take.path}; put it back, or make the take again.")
    options.require_fade_within(take.seconds)
    audio = _read_intact_audio(take)
    if options.fade_out_s:
        audio = fade_out(audio, options.fade_out_s)
    return encode_take(take, audio, suffix, exported_tags(take, options))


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

"""This module defines what a user may choose about an exported take: its tags, its picture and its fade-out."""

import math
from dataclasses import dataclass
from pathlib import Path

from studio.audio.encoder import clean_tag
from studio.audio.pictures import Picture
from studio.core.errors import InputError

MAX_TAG_CHARS = 300  # of a title or an artist


@dataclass(frozen=True)
class ExportOptions:
    """The choices for one exported file. They check themselves, and change nothing in the library."""

    recipe: bool = True  # whether the comment tag holds the take's settings
    title: str = ""  # in place of the take's own
    artist: str = ""
    picture: Picture | None = None
    lyrics: bool | None = None  # whether the sung words go in the lyrics tag; None follows `recipe`
    fade_out_s: float = 0

    def __post_init__(self) -> None:
        for name in ("title", "artist"):
            object.__setattr__(self, name, _one_line(getattr(self, name), name))
        if not isinstance(self.lyrics, bool | None):
            raise InputError("An export's 'lyrics' only says whether to tag the sung words; give True or False.")
        if not (isinstance(self.fade_out_s, int | float) and 0 <= self.fade_out_s < math.inf):
            raise InputError(f"A fade-out cannot last {self.fade_out_s!r} seconds; give a number, 0 or more.")

    @property
    def with_lyrics(self) -> bool:
        return self.recipe if self.lyrics is None else self.lyrics

    @property
    def input_files(self) -> list[Path]:
        return [self.picture.file] if self.picture and self.picture.file else []

    def require_fade_within(self, seconds: float) -> None:
        """Refuse a fade-out that is longer than a take of this length."""
        if self.fade_out_s > seconds:
            longest_s = math.floor(seconds * 10) / 10
            raise InputError(
                f"A fade-out of {self.fade_out_s:g} s is longer than the take; choose one of at most {longest_s:g} s."
            )


def _one_line(text: str, name: str) -> str:
    if not isinstance(text, str) or len(text) > MAX_TAG_CHARS:
        raise InputError(f"The {name} must be text of at most {MAX_TAG_CHARS} characters; change it.")
    return clean_line(text)


def clean_line(text: str) -> str:
    """Return a title or a name as one line that any tag can hold."""
    return " ".join(clean_tag(text).split())


DEFAULT_EXPORT = ExportOptions()

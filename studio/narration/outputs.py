"""This module describes the files that a user asks of a narration, and checks them before any wait."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from studio.audio.long_files import FORMATS, format_of
from studio.audio.pictures import Picture
from studio.core.errors import InputError
from studio.core.files import require_writable, suffix_of_format
from studio.documents.captions import check_caption_suffix
from studio.library.chapter_files import ChapterFolder
from studio.narration.job import NarrationJob

DEFAULT_CHAPTER_SUFFIX = ".mp3"


@dataclass(frozen=True)
class AudioOutput:
    """Where a narration's sound is saved: in one file, or in a folder with a file for each chapter."""

    path: Path
    chapter_suffix: str = ""  # set if the path is a folder

    @classmethod
    def parse(cls, name: str | os.PathLike[str], file_format: str | None = None) -> Self:
        """Take a name for a folder if it is one, ends in a slash, or is given a format and has none of its own."""
        path = Path(name)
        suffix = parse_format(file_format) if file_format else ""
        is_folder = os.fspath(name).endswith(("/", os.sep)) or os.path.isdir(path)
        if is_folder or (suffix and path.suffix.lower() not in FORMATS):
            return cls(path, suffix or DEFAULT_CHAPTER_SUFFIX)
        format_of(path)
        if suffix and suffix != path.suffix.lower():
            raise InputError(f"{path.name!r} is not in the format {suffix[1:]}; end it in {suffix}, or name a folder.")
        return cls(path)


@dataclass(frozen=True)
class NarrationOutputs:
    """The audio and the captions that the user asked for, and what goes into their tags."""

    audio: AudioOutput | None = None
    captions: Path | None = None
    word_captions: bool = False  # each word is a caption
    with_recipe: bool = True
    tags: Mapping[str, str] = field(default_factory=dict)  # in place of the narration's own
    cover: Picture | None = None  # likewise

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse an output that cannot be written, or that would replace an input or the other output."""
        if self.word_captions and not self.captions:
            raise InputError(
                "--word-captions says how captions are timed; name their file with --captions.",
                "Word captions need a file for the captions.",
            )
        if self.captions:
            check_caption_suffix(self.captions)
            require_writable(self.captions, inputs)
        if not self.audio:
            return
        if not self.audio.chapter_suffix:
            require_writable(self.audio.path, inputs)
        if self.captions and os.path.realpath(self.audio.path) == os.path.realpath(self.captions):
            raise InputError(f"{self.audio.path} and {self.captions} are the same file; give one of them another name.")

    def check_for(self, job: NarrationJob, other_inputs: Sequence[Path] = ()) -> None:
        """Check the outputs of a planned narration, whose chapters' file names are now known."""
        inputs = [*job.input_files(), *other_inputs]
        self.check(inputs)
        if self.audio and self.audio.chapter_suffix:
            script = job.script
            folder = ChapterFolder(
                self.audio.path, self.audio.chapter_suffix, job.narration.id, script.title, script.chapter_count
            )
            folder.require_free(((chapter.number, chapter.title) for chapter in script.chapters), inputs)


def parse_format(name: str) -> str:
    """Return the suffix of the format with this name, such as ".mp3" for "mp3"."""
    return suffix_of_format(name.lower().removeprefix("."), FORMATS)

"""This module finds the music, cover, recordings and weights that a narration's options name."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from studio.audio.pictures import Picture, decode_picture, read_picture
from studio.catalog.cards import cards_for
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.core.options import Role
from studio.core.paths import Paths
from studio.core.tasks import SPEAK
from studio.jobs.inputs import SourceAudio, find_file, find_source
from studio.library.narration_inputs import NarrationFiles
from studio.library.narration_records import NarrationOptions
from studio.library.takes import TakeLibrary
from studio.library.voices import is_voice_id

RECORDINGS = Role.REF_AUDIO | Role.EXTRA_REFS  # other files are weights, which are too large to copy


@dataclass
class InputFinder:
    """Finds the files that one narration names, and notes which of them must be copied into the library."""

    paths: Paths
    takes: TakeLibrary
    files: NarrationFiles
    folder: Path | None  # where relative names are looked for; None confines them to the library and the models
    is_stored: bool  # the names come from a version in the library, not straight from the user
    copies: dict[Path, str] = field(default_factory=dict)  # each file to copy, with its name in the library
    warnings: list[str] = field(default_factory=list)  # about the music and the cover, such as a truncated file

    def read_music(self, name: str | None) -> Audio | None:
        if not name:
            return None
        decoded = self._find_music(name).decode()
        self.warnings += decoded.warnings
        return decoded.audio

    def read_cover(self, name: str | None, book_cover: bytes | None) -> Picture | None:
        """Return the picture that the user named, or else the book's own. A stored version has its cover already."""
        if self.is_stored:
            return None
        if name:
            return read_picture(Path(find_file(name, self.folder, self.paths)))
        try:
            return decode_picture(book_cover, "The book's cover") if book_cover else None
        except InputError as error:
            self.warnings.append(str(error))
            return None

    def with_permanent_names(self, options: NarrationOptions, cover: Picture | None) -> NarrationOptions:
        """Name the small files by their copies in the library, and weights by paths that work from any folder."""
        cover_name = self.files.name_for_cover(cover) if cover else options.cover
        intro = options.intro and self._plan_copy(self._find_music(options.intro).path)
        bed = options.bed and self._plan_copy(self._find_music(options.bed).path)
        speech: dict[str, Any] = dict(options.speech)
        for option, role in _file_options().items():
            value = speech.get(option)
            if isinstance(value, list | tuple):
                speech[option] = [self._permanent_name(str(name), role) for name in value]
            elif value:
                speech[option] = self._permanent_name(str(value), role)
        return options.model_copy(update={"intro": intro, "bed": bed, "cover": cover_name, "speech": speech})

    def _permanent_name(self, name: str, role: Role) -> str:
        if is_voice_id(name):
            return name
        try:
            path = Path(find_file(name, self.folder, self.paths))
        except InputError as error:
            raise self._explain_missing(name, error) from None
        if role & RECORDINGS:
            return self._plan_copy(path)
        return path.relative_to(self.paths.models).as_posix() if path.is_relative_to(self.paths.models) else str(path)

    def _find_music(self, name: str) -> SourceAudio:
        try:
            return find_source(name, self.folder, self.paths, self.takes)
        except InputError as error:
            missing = InputError(str(error), "That music is no longer in the library; choose another, or None.")
            raise self._explain_missing(name, missing) from None

    def _plan_copy(self, file: Path) -> str:
        """Note that a file is to be copied into the library, and return the name that it will have there."""
        try:
            self.copies[file] = self.files.name_for(file)
        except OSError as error:
            raise InputError(f"Cannot read {file} ({error.strerror}); check its permissions.") from None
        return self.copies[file]

    def _explain_missing(self, name: str, error: InputError) -> InputError:
        if not self.is_stored:
            return error
        return InputError(
            f"This narration was made with {shorten(name, 200)!r}, which cannot be found; "
            "narrate its text again, which keeps its fixes and passages."
        )


def _file_options() -> dict[str, Role]:
    """Return the role of each option that names a file in any speech model."""
    return {
        name: card.speech_options.role_of(name)
        for card in cards_for(SPEAK.name)
        for name in card.speech_options.names_of(Role.ANY_FILE)
    }

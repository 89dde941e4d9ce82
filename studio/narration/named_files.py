"""Finding the files that a narration's direction names, and giving them names that last."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from studio.app.services import Services
from studio.catalog.cards import cards_for
from studio.core.errors import InputError
from studio.core.events import Audio
from studio.core.formatting import shorten
from studio.core.options import Role
from studio.jobs.inputs import SourceAudio, find_file, find_source
from studio.library.narration_records import NarrationOptions
from studio.library.voices import is_voice_id

RECORDINGS = ("ref_audio", "aux_refs")  # other options' files are weights, which are too large to copy


@dataclass
class NamedFiles:
    services: Services
    folder: Path | None  # where relative names are looked for; none confines them to the library and the models
    is_stored: bool  # the names come from the library, and not from the user just now
    copies: dict[Path, str] = field(default_factory=dict)  # what to copy into the library, with its name there
    warnings: list[str] = field(default_factory=list)  # about the music, such as that it is cut short

    def music(self, name: str | None) -> Audio | None:
        if not name:
            return None
        sound = self._source(name).decode()
        self.warnings += sound.warnings
        return sound.audio

    def with_lasting_names(self, direction: NarrationOptions) -> NarrationOptions:
        """Name music and recordings by their copies in the library, and weights by paths that work from any folder."""
        music = {
            role: self._copy(self._source(name).path) for role in ("intro", "bed") if (name := getattr(direction, role))
        }
        speech: dict[str, Any] = dict(direction.speech)
        for option in {
            option for card in cards_for("speak") for option in card.options("speak").names_of(Role.ANY_FILE)
        }:
            if isinstance(names := speech.get(option), list | tuple):
                speech[option] = [self._lasting_name(option, str(name)) for name in names]
            elif names:
                speech[option] = self._lasting_name(option, str(names))
        return direction.model_copy(update=music | {"speech": speech})

    def _lasting_name(self, option: str, name: str) -> str:
        if is_voice_id(name):
            return name
        try:
            path, models = Path(find_file(name, self.folder, self.services.paths)), self.services.paths.models
        except InputError as error:
            raise self._explained(error, name) from None
        if option in RECORDINGS:
            return self._copy(path)
        return path.relative_to(models).as_posix() if path.is_relative_to(models) else str(path)

    def _source(self, name: str) -> SourceAudio:
        try:
            return find_source(name, self.folder, self.services.paths, self.services.takes)
        except InputError as error:
            gone = InputError(str(error), "That music is no longer in the library; choose another, or None.")
            raise self._explained(gone, name) from None

    def _copy(self, file: Path) -> str:
        try:
            name = self.services.narrations.files.name_for(file)
        except OSError as error:
            raise InputError(f"Cannot read {file} ({error.strerror}); check its permissions.") from None
        self.copies[file] = name
        return name

    def _explained(self, error: InputError, name: str) -> InputError:
        if not self.is_stored:
            return error
        return InputError(
            f"This narration was made with {shorten(name, 200)!r}, which cannot be found; "
            "narrate its text again, which keeps its fixes and passages."
        )

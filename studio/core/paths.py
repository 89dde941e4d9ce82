"""Where things live."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from studio.core.errors import NewerFormatError, StudioError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries cards, presets and assets inside the package; a checkout keeps them beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
DATA_FOLDER_POINTER, DATA_FOLDER_POINTER_FORMAT = "data-folder.json", 1


@dataclass(frozen=True)
class Paths:
    home: Path
    models: Path

    @classmethod
    def from_environment(cls) -> "Paths":
        home = _followed(default_home() / DATA_FOLDER_POINTER)
        return cls(home, _folder("TONEWRIGHT_MODELS", home / "models"))

    @property
    def library(self) -> Path:
        return self.home / "library"

    @property
    def loras(self) -> Path:
        return self.library / "loras"

    @property
    def presets(self) -> Path:
        return self.library / "presets"

    @property
    def compiled(self) -> Path:
        return self.home / "compiled"

    @property
    def encodings(self) -> Path:
        """Of recordings that are not in the library. They are cleared with the compiled models."""
        return self.compiled / "voices"

    @property
    def log(self) -> Path:
        return self.home / "logs" / "tonewright.log"

    @property
    def settings(self) -> Path:
        return self.home / "settings.json"

    @property
    def forms(self) -> Path:
        """What is typed in the page is kept here."""
        return self.home / "forms"

    @property
    def timings(self) -> Path:
        return self.home / "timings.json"


def default_home() -> Path:
    """Where every start looks. It holds the data, or a signpost to the folder that the user chose instead."""
    return _folder("TONEWRIGHT_HOME", platformdirs.user_data_path("Tonewright", appauthor=False))


def _followed(signpost: Path) -> Path:
    if not os.path.isfile(signpost):
        return signpost.parent
    try:
        content = json.loads(signpost.read_bytes())
        if content["format"] > DATA_FOLDER_POINTER_FORMAT:
            raise NewerFormatError.of("file", signpost)
        folder = Path(content["folder"])
    except (OSError, ValueError, KeyError, TypeError):
        raise StudioError(f"{signpost} is damaged; delete it, and choose your data folder again.") from None
    if not os.path.isdir(folder):  # starting afresh would look as if the user's work were lost
        raise StudioError(f"Your data folder, {folder}, is not there; connect its drive, or delete {signpost}.")
    return folder


def _folder(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default)).resolve()

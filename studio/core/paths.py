"""The locations of the data folder, the models and the files that ship with the package."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from studio.core.errors import NewerFormatError, StudioError

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries cards, presets and assets inside the package; a checkout keeps them beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
DATA_FOLDER_POINTER = "data-folder.json"  # a file in the default home, which names the user's own data folder
DATA_FOLDER_POINTER_FORMAT = 1


@dataclass(frozen=True)
class Paths:
    """The data folder (`home`), the models folder, and the files and folders inside them."""

    home: Path
    models: Path

    @classmethod
    def from_environment(cls) -> "Paths":
        """Return the paths that TONEWRIGHT_HOME, TONEWRIGHT_MODELS and the user's choice of data folder give."""
        home = _read_data_folder_pointer(default_home() / DATA_FOLDER_POINTER)
        return cls(home, _folder_from_environment("TONEWRIGHT_MODELS", home / "models"))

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
        """The cache of encoded recordings that are not in the library. It is cleared with the compiled models."""
        return self.compiled / "voices"

    @property
    def log(self) -> Path:
        return self.home / "logs" / "tonewright.log"

    @property
    def settings(self) -> Path:
        return self.home / "settings.json"

    @property
    def forms(self) -> Path:
        """The folder that keeps what was typed into the web UI."""
        return self.home / "forms"

    @property
    def uploads(self) -> Path:
        """The folder that receives uploads. It is emptied whenever the server starts."""
        return self.home / "uploads-in-progress"

    @property
    def timings(self) -> Path:
        return self.home / "timings.json"


def default_home() -> Path:
    """Return the folder in which every start looks first. It holds the data, or a pointer to the data folder."""
    return _folder_from_environment("TONEWRIGHT_HOME", platformdirs.user_data_path("Tonewright", appauthor=False))


def _read_data_folder_pointer(pointer: Path) -> Path:
    """Return the folder that the pointer file names, or the file's own folder if there is no such file."""
    if not os.path.isfile(pointer):
        return pointer.parent
    try:
        content = json.loads(pointer.read_bytes())
        if content["format"] > DATA_FOLDER_POINTER_FORMAT:
            raise NewerFormatError.of("file", pointer)
        folder = Path(content["folder"])
    except (OSError, ValueError, KeyError, TypeError):
        raise StudioError(f"{pointer} is damaged; delete it, and choose your data folder again.") from None
    if not os.path.isdir(folder):  # starting afresh would look as if the user's work were lost
        raise StudioError(f"Your data folder, {folder}, is not there; connect its drive, or delete {pointer}.")
    return folder


def _folder_from_environment(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default)).resolve()

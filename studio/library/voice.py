"""A voice is a folder: its record, its whole recording, and the excerpt that models clone."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from studio.audio.encoding import read_lossless
from studio.core.errors import InputError, NewerFormatError
from studio.core.events import Audio
from studio.core.files import write_atomically
from studio.core.log import logger
from studio.text.passages import estimate_speech_s

FORMAT = 1  # of the record; a change needs a migration and a test of it
RECORD_FILE, RECORDING_FILE = "voice.json", "recording.flac"
UNLIKELY_PACE = 3.0  # times faster or slower than a usual reading


@dataclass(frozen=True)
class Voice:
    folder: Path
    source: str  # the name of the file that it came from
    recording_s: float
    recording_outline: list[int]
    recording_warnings: list[str]
    created: str
    name: str = ""
    first_name: str = ""  # before any renaming; empty if the first release saved it last
    transcript: str = ""
    owner: str = ""
    consent: str = ""  # when it was recorded that the speaker agreed, in ISO 8601
    excerpt: str = ""  # its file's name
    start_s: float = 0.0
    end_s: float = 0.0
    seconds: float = 0.0
    outline: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        return self.folder / Path(self.excerpt).name

    def current_warnings(self) -> list[str]:
        """Its warnings, and what is wrong with its transcript as that now stands."""
        if not self.transcript:
            return [*self.warnings, "The excerpt has no transcript, so type one for a closer clone."]
        if (
            1 / UNLIKELY_PACE
            < (pace := estimate_speech_s(self.transcript) / (self.end_s - self.start_s))
            < UNLIKELY_PACE
        ):
            return self.warnings
        fault = "long" if pace > 1 else "short"
        return [*self.warnings, f"The transcript seems too {fault}; make it exactly what the excerpt says."]

    def audio(self) -> Audio:
        return self._read(self.path)

    def recording(self) -> Audio:
        return self._read(self.folder / RECORDING_FILE)

    def _read(self, path: Path) -> Audio:
        try:
            return read_lossless(path)
        except (OSError, RuntimeError):
            whole = self.folder / RECORDING_FILE
            way_out = "add the voice again"
            if path != whole and whole.is_file():
                way_out = f"cut it again with: tonewright voices edit {self.name!r} --start {self.start_s:g}"
            fault = f"The voice's audio at {path} is missing or damaged"
            raise InputError(f"{fault}; {way_out}.", f"{fault}; move its excerpt, or add the voice again.") from None


VOICE = TypeAdapter(Voice)


def write_record(voice: Voice) -> None:
    record = {"format": FORMAT} | {name: value for name, value in asdict(voice).items() if name != "folder"}
    write_atomically(voice.folder / RECORD_FILE, json.dumps(record, ensure_ascii=False).encode())


def read_record(folder: Path) -> Voice | None:
    """None if it is missing or damaged."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        if record["format"] > FORMAT:
            raise NewerFormatError.of("voice", folder)
        return VOICE.validate_python(record | {"folder": folder})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        logger.warning("Passing over the voice in {}: {!r}", folder, error)
        return None

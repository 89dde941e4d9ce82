"""This module defines a voice, which is a folder with a JSON record, a whole recording and the excerpt to clone."""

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

FORMAT = 1  # the version of the record's format; a change needs a migration and a test of it
RECORD_FILE = "voice.json"
RECORDING_FILE = "recording.flac"
MAX_PACE_RATIO = 3.0  # a transcript that implies speech this many times faster or slower than usual is suspect


@dataclass(frozen=True)
class Voice:
    """A saved or draft voice for cloning: a recording, the excerpt that models use, and the excerpt's transcript.

    Every field but `folder` is a key of the stored record.
    """

    folder: Path
    source: str  # the name of the file that it came from
    recording_s: float
    recording_outline: list[int]
    recording_warnings: list[str]
    created: str
    name: str = ""
    first_name: str = ""  # its name before any renaming; empty in records that the first release wrote
    transcript: str = ""
    owner: str = ""
    consent: str = ""  # when it was recorded that the speaker agreed, in ISO 8601
    excerpt: str = ""  # the name of the excerpt's file; the fields below describe the excerpt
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
        """The excerpt's audio file."""
        return self.folder / Path(self.excerpt).name

    def current_warnings(self) -> list[str]:
        """Return the stored warnings, and a warning if the transcript is missing or does not fit the excerpt."""
        if not self.transcript:
            return [*self.warnings, "The excerpt has no transcript, so type one for a closer clone."]
        pace = estimate_speech_s(self.transcript) / (self.end_s - self.start_s)
        if 1 / MAX_PACE_RATIO < pace < MAX_PACE_RATIO:
            return self.warnings
        fault = "long" if pace > 1 else "short"
        return [*self.warnings, f"The transcript seems too {fault}; make it exactly what the excerpt says."]

    def audio(self) -> Audio:
        """Read the excerpt."""
        return self._read(self.path)

    def recording(self) -> Audio:
        """Read the whole recording."""
        return self._read(self.folder / RECORDING_FILE)

    def _read(self, path: Path) -> Audio:
        try:
            return read_lossless(path)
        except (OSError, RuntimeError):
            recording = self.folder / RECORDING_FILE
            advice = "add the voice again"
            if path != recording and recording.is_file():
                advice = f"cut it again with: tonewright voices edit {self.name!r} --start {self.start_s:g}"
            fault = f"The voice's audio at {path} is missing or damaged"
            raise InputError(f"{fault}; {advice}.", f"{fault}; move its excerpt, or add the voice again.") from None


VOICE_ADAPTER = TypeAdapter(Voice)


def write_record(voice: Voice) -> None:
    record = {"format": FORMAT} | {name: value for name, value in asdict(voice).items() if name != "folder"}
    write_atomically(voice.folder / RECORD_FILE, json.dumps(record, ensure_ascii=False).encode())


def read_record(folder: Path) -> Voice | None:
    """Read the voice in a folder, or return None if its record is missing or damaged."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        if record["format"] > FORMAT:
            raise NewerFormatError.of("voice", folder)
        return VOICE_ADAPTER.validate_python(record | {"folder": folder})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        logger.warning("Skipping the voice in {}: {!r}", folder, error)
        return None

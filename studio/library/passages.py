"""Passages that have been spoken, each under the key of its recipe and the number of the attempt."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import soundfile

from studio.audio.encoding import encode, read_lossless
from studio.core.errors import StudioError, explain_write_errors
from studio.core.events import Audio
from studio.core.files import delete_if_abandoned, write_atomically
from studio.library.take import SYNTHETIC_SPEECH
from studio.speech.proofing import ProofResult

FORMAT = 1  # of a verdict. It is only a cache, so any other is made again


class PassageStore:
    """A name is `<key>-<attempt>`. Its audio is renamed into place, so it is either finished or not there."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return self.seconds(name) is not None

    def add(self, name: str, audio: Audio, recipe: Mapping[str, Any]) -> None:
        with explain_write_errors(self.folder):  # first, or a kill would leave the new sound with a lost one's verdict
            self._path(name, ".json").unlink(missing_ok=True)
        write_atomically(self._path(name), encode(audio, ".flac", "", json.dumps(recipe), genre=SYNTHETIC_SPEECH))

    def seconds(self, name: str) -> float | None:
        return seconds_of(self._path(name))

    def rate(self, name: str) -> int:
        with self._path(name).open("rb") as file:
            return soundfile.info(file).samplerate

    def audio(self, name: str) -> Audio:
        try:
            return read_lossless(self._path(name))
        except (OSError, RuntimeError):
            self._path(name).unlink(missing_ok=True)
            raise StudioError(f"The passage {self._path(name)} was damaged; narrate again to say it anew.") from None

    def recipe(self, name: str) -> dict[str, Any]:
        with self._path(name).open("rb") as file, soundfile.SoundFile(file) as sound:
            return json.loads(sound.comment)

    def words(self, name: str) -> str:
        return self.recipe(name)["options"]["text"]

    def verdict(self, name: str) -> ProofResult | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._path(name, ".json").read_bytes())
            if record["format"] == FORMAT:
                return ProofResult(tuple(record["faults"]), record["doubt"], record["heard"])
        return None

    def add_verdict(self, name: str, verdict: ProofResult) -> None:
        write_atomically(self._path(name, ".json"), json.dumps({"format": FORMAT} | asdict(verdict)).encode())

    def keep_only(self, keys: Collection[str]) -> None:
        for file in self.folder.glob("*/*"):
            if file.suffix == ".part":
                delete_if_abandoned(file)
            elif file.name.partition("-")[0] not in keys:
                with suppress(OSError):
                    file.unlink()

    def _path(self, name: str, suffix: str = ".flac") -> Path:
        return self.folder / name[:2] / f"{name}{suffix}"


def seconds_of(path: Path) -> float | None:
    """Return None if the file is missing, or was cut short and so has only a header that tells of more."""
    with suppress(OSError, RuntimeError), path.open("rb") as file, soundfile.SoundFile(file) as sound:
        sound.seek(-1, soundfile.SEEK_END)
        return sound.frames / sound.samplerate
    return None

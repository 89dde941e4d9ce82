"""This module caches the audio of spoken passages, so that a narration never speaks the same passage twice."""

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

VERDICT_FORMAT = 1  # verdicts are only a cache, so one in another format is computed again


class PassageStore:
    """Stores each spoken passage as a FLAC file, with the result of proof-listening to it in a JSON file beside it.

    A passage's name is `<key>-<attempt>`, where the key is a digest of its words, voice and settings. Files are written
    atomically, so a passage is either complete or missing.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return self.seconds(name) is not None

    def add(self, name: str, audio: Audio, recipe: Mapping[str, Any]) -> None:
        # Delete the old verdict first, or a crash could leave it beside the new audio.
        with explain_write_errors(self.folder):
            self._path(name, ".json").unlink(missing_ok=True)
        write_atomically(self._path(name), encode(audio, ".flac", "", json.dumps(recipe), genre=SYNTHETIC_SPEECH))

    def seconds(self, name: str) -> float | None:
        """Return the passage's duration, or None if it is missing or truncated."""
        return read_duration_s(self._path(name))

    def rate(self, name: str) -> int:
        with self._path(name).open("rb") as file:
            return soundfile.info(file).samplerate

    def audio(self, name: str) -> Audio:
        """Read the passage's audio. A damaged file is deleted, so that the next run speaks the passage again."""
        try:
            return read_lossless(self._path(name))
        except (OSError, RuntimeError):
            self._path(name).unlink(missing_ok=True)
            raise StudioError(f"The passage {self._path(name)} was damaged; narrate again to say it anew.") from None

    def recipe(self, name: str) -> dict[str, Any]:
        """Read the recipe that made the passage from its file's comment tag."""
        with self._path(name).open("rb") as file, soundfile.SoundFile(file) as sound:
            return json.loads(sound.comment)

    def words(self, name: str) -> str:
        return self.recipe(name)["options"]["text"]

    def verdict(self, name: str) -> ProofResult | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._path(name, ".json").read_bytes())
            if record["format"] == VERDICT_FORMAT:
                return ProofResult(tuple(record["faults"]), record["doubt"], record["heard"])
        return None

    def add_verdict(self, name: str, verdict: ProofResult) -> None:
        write_atomically(self._path(name, ".json"), json.dumps({"format": VERDICT_FORMAT} | asdict(verdict)).encode())

    def delete_unused(self, keys_in_use: Collection[str]) -> None:
        """Delete every attempt at the passages whose keys are not in use."""
        for file in self.folder.glob("*/*"):
            if file.suffix == ".part":
                delete_if_abandoned(file)
            elif file.name.partition("-")[0] not in keys_in_use:
                with suppress(OSError):
                    file.unlink()

    def _path(self, name: str, suffix: str = ".flac") -> Path:
        return self.folder / name[:2] / f"{name}{suffix}"


def read_duration_s(path: Path) -> float | None:
    """Return an audio file's duration, or None if the file is missing or shorter than its header says."""
    with suppress(OSError, RuntimeError), path.open("rb") as file, soundfile.SoundFile(file) as sound:
        sound.seek(-1, soundfile.SEEK_END)
        return sound.frames / sound.samplerate
    return None

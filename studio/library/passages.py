"""This module caches the audio of spoken passages, so that a narration never speaks the same passage twice."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import soundfile

from studio.audio.encoding import encode, read_lossless
from studio.audio.pauses import Span
from studio.core.errors import StudioError, explain_write_errors
from studio.core.events import Audio, WordTime
from studio.core.files import delete_if_abandoned, write_atomically
from studio.library.take import SYNTHETIC_SPEECH
from studio.speech.proofing import ProofResult

VERDICT_FORMAT = 1  # verdicts are only a cache, so one in another format is computed again
WORD_TIMES_SUFFIX = ".words.json"
PEAK_SEARCH_FRAMES = 4096


class PassageStore:
    """Stores each spoken passage as a FLAC file, with its word times and its proof-listening in JSON files beside it.

    A passage's name is `<key>-<attempt>`, where the key is a digest of its words, voice and settings. Files are written
    atomically, so a passage is either complete or missing.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, name: str) -> bool:
        return self.seconds(name) is not None

    def add(self, name: str, audio: Audio, recipe: Mapping[str, Any]) -> None:
        # Delete the old verdict and times first, or a crash could leave them beside the new audio.
        with explain_write_errors(self.folder):
            for suffix in (".json", WORD_TIMES_SUFFIX):
                self._path(name, suffix).unlink(missing_ok=True)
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

    def reaches(self, name: str, level: float) -> bool:
        """Tell whether any sample of the passage reaches a level. Speech does at once, so little of it is decoded."""
        with suppress(OSError, RuntimeError), self._path(name).open("rb") as file:
            if abs(soundfile.read(file, PEAK_SEARCH_FRAMES)[0]).max() >= level:
                return True
        return bool(abs(self.audio(name).samples).max() >= level)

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

    def word_times(self, name: str, span: Span) -> tuple[WordTime, ...] | None:
        """Return when the passage's words are heard if it is played over `span`, or None if that is not known."""
        with suppress(OSError, ValueError, LookupError, TypeError, ZeroDivisionError):
            record = json.loads(self._path(name, WORD_TIMES_SUFFIX).read_bytes())
            stretch = span.seconds / record["seconds"]

            def place(time_s: float) -> float:
                return round(span.start_s + min(max(time_s * stretch, 0), span.seconds), 3)

            return tuple(WordTime(word, place(start_s), place(end_s)) for word, start_s, end_s in record["words"])
        return None

    def add_word_times(self, name: str, words: Iterable[WordTime], seconds: float) -> None:
        """Store the times of a passage's words, counted from the start of audio that lasts `seconds`."""
        rows = [[word.word, round(word.start_s, 3), round(word.end_s, 3)] for word in words]
        write_atomically(self._path(name, WORD_TIMES_SUFFIX), json.dumps({"seconds": seconds, "words": rows}).encode())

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

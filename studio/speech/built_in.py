"""The voices that come with a model, and the base options of every model that has such voices."""

import re
import tomllib
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from studio.core.formatting import shorten
from studio.core.options import Role
from studio.speech.options import SpeechOptions
from studio.text.languages import language_code

Gender = Literal["female", "male", ""]
LICENCE_LINE = re.compile(r"^\W*Licen[cs]e\W*?:[* ]*(\S.*)", re.IGNORECASE | re.MULTILINE)
NONCOMMERCIAL = re.compile(r"\bNC\b|non-?commercial", re.IGNORECASE)


@dataclass(frozen=True)
class VoiceFile:
    """One file of a built-in voice, with whichever checksum its makers publish."""

    part: str  # the name of the voice, which is a part of its model's card
    path: str  # within the model's repository
    size: int
    sha256: str | None = None
    md5: str | None = None


@dataclass(frozen=True)
class BuiltInVoice:
    """A voice that a model has without cloning, under its makers' name."""

    name: str
    language: str  # an ISO 639 code
    region: str = ""  # an ISO 3166 code
    gender: Gender = ""  # empty if it is not known, or if the voice has speakers of both
    speaker_count: int = 1
    cost: float = 1  # the work for a second of its speech, where the model's default voice takes 1
    files: tuple[VoiceFile, ...] = ()
    licence: str = ""  # empty if it is the model's, or if only `licence_file` says
    licence_file: VoiceFile | None = None
    is_own: bool = False  # the user imported it, so it cannot be downloaded


class BuiltInVoiceOptions(SpeechOptions):
    """The options of a speech model with built-in voices, each of which speaks one language.

    A subclass lists its voices and parses their names. `folder` is always the model's own, under the models root.
    """

    DEFAULT_VOICE: ClassVar[str]
    TIMES_WORDS: ClassVar[bool] = True
    OPENAI_VOICES: ClassVar[Mapping[str, str]] = {}  # the voice that stands for each of OpenAI's names

    voice: Annotated[str | None, Role.VOICE] = Field(
        None, max_length=200, description="The name of one of the model's built-in voices."
    )

    @classmethod
    def published_voices(cls) -> Mapping[str, BuiltInVoice]:
        """Return the voices that can be downloaded, by name. The first of each language is the one to prefer."""
        raise NotImplementedError

    @classmethod
    def parse_voice(cls, name: str) -> BuiltInVoice | None:
        """Return the voice that a name stands for, or None if the name is not of this model. It reads no file.

        A name that is of this model but is written wrongly raises `ValueError`.
        """
        raise NotImplementedError

    @classmethod
    def own_voices(cls, folder: Path) -> list[BuiltInVoice]:
        """Return the voices that the user has imported."""
        return []

    @classmethod
    def find_voice_files(cls, source: Path, without: Container[str]) -> dict[str, Path]:
        """Return the files of any voices under `source`, by their paths in the model's folder, but for some paths."""
        return {}

    @classmethod
    def find_voice(cls, name: str, folder: Path) -> BuiltInVoice | None:
        """Return the published or imported voice that a name stands for."""
        return cls.parse_voice(name)

    @classmethod
    def speakers(cls, voice: BuiltInVoice, folder: Path) -> tuple[str, ...]:
        """Return the names of a voice's speakers, if it has several and its files are there to say."""
        return ()

    @field_validator("voice")
    @classmethod
    def _check_voice(cls, name: str | None) -> str | None:
        if not name:
            return None
        if not (voice := cls.parse_voice(name)):
            raise ValueError(
                f"This model has no voice {shorten(name, 60)!r}; choose one from the list of built-in voices."
            )
        return voice.name

    @field_validator("language")
    @classmethod
    def _check_language(cls, language: str | None) -> str | None:
        language_code(language)
        return language

    def chosen_voice(self) -> BuiltInVoice:
        voice = self.parse_voice(self.voice or self.DEFAULT_VOICE)
        assert voice
        return voice

    def text_language(self) -> str:
        return self.chosen_voice().language

    def stated_language(self) -> str | None:
        return language_code(self.language)

    def parts(self) -> set[str]:
        return {file.part for file in self.chosen_voice().files}

    def workload(self) -> dict[str, float]:
        return {"speak": self.expected_s() * self.chosen_voice().cost}

    def check_files(self, model_folder: Path) -> list[str]:
        """Warn of a voice whose own licence forbids commercial use."""
        voice = self.chosen_voice()
        licence = read_licence(model_folder / voice.licence_file.path) if voice.licence_file else ""
        return (
            [f"The voice {voice.name} is not for commercial use ({licence})."] if NONCOMMERCIAL.search(licence) else []
        )


def read_licence(path: Path) -> str:
    """Return the licence that a voice's model card states, or nothing if there is no such card."""
    with suppress(OSError):
        if line := LICENCE_LINE.search(path.read_text(encoding="utf-8", errors="replace")):
            return shorten(line[1].strip(), 200)
    return ""


def sample_text(language: str) -> str:
    """Return a line that shows off a voice of this language."""
    return _sample_texts().get(language, "1, 2, 3.")


@cache
def _sample_texts() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("samples.toml").read_text(encoding="utf-8"))

"""The options of Piper's one task."""

from collections.abc import Container, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from studio.core.errors import FieldError
from studio.core.formatting import join_words, shorten
from studio.families.piper import voices
from studio.families.piper.config import VoiceConfig, config_path, read_voice_config
from studio.speech.built_in import BuiltInVoice, BuiltInVoiceOptions


class SpeakOptions(BuiltInVoiceOptions):
    """The options for speaking with one of Piper's voices."""

    DEFAULT_VOICE: ClassVar[str] = "en_US-ljspeech-medium"

    noise_scale: float | None = Field(
        None, ge=0, le=1.5, description="How much the tone varies. The voice's own setting unless given."
    )
    noise_w: float | None = Field(
        None, ge=0, le=1.5, description="How much the rhythm varies. The voice's own setting unless given."
    )

    @classmethod
    def published_voices(cls) -> Mapping[str, BuiltInVoice]:
        return voices.published_voices()

    @classmethod
    def parse_voice(cls, name: str) -> BuiltInVoice | None:
        return voices.parse_voice(name)

    @classmethod
    def own_voices(cls, folder: Path) -> list[BuiltInVoice]:
        return voices.own_voices(folder)

    @classmethod
    def find_voice_files(cls, source: Path, without: Container[str]) -> dict[str, Path]:
        return voices.find_voice_files(source, without)

    @classmethod
    def find_voice(cls, name: str, folder: Path) -> BuiltInVoice | None:
        return voices.find_voice(name, folder)

    @classmethod
    def speakers(cls, voice: BuiltInVoice, folder: Path) -> tuple[str, ...]:
        graph = folder / voices.graph_path(voice.name)
        return tuple(read_voice_config(graph).speakers) if config_path(graph).is_file() else ()

    def graph(self, folder: Path) -> Path:
        return folder / voices.graph_path(self.chosen_voice().name)

    def check_files(self, model_folder: Path) -> list[str]:
        graph = self.graph(model_folder)
        if config_path(graph).is_file():
            self.speaker_id(read_voice_config(graph))
        return super().check_files(model_folder)

    def speaker_id(self, config: VoiceConfig) -> int:
        """Return the id of the speaker whom the voice's name gives, by name or else by number from 0."""
        voice, _, speaker = self.chosen_voice().name.partition(voices.SPEAKER_MARK)
        if not speaker:
            return config.default_speaker_id
        if speaker in config.speakers:
            return config.speakers[speaker]
        if speaker.isdecimal() and int(speaker) < config.num_speakers:
            return int(speaker)
        near = get_close_matches(speaker, config.speakers, n=5, cutoff=0)
        advice = f"choose one such as {join_words(near, 'or')}" if near else "it has only one, so leave that out"
        raise FieldError.at("options.voice", f"The voice {voice} has no speaker {shorten(speaker, 40)!r}; {advice}.")


TASKS = {"speak": SpeakOptions}

"""The settings of a Piper voice, which are in a JSON file beside its graph."""

from pathlib import Path

from pydantic import AliasPath, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from studio.core.errors import DamagedFileError, InputError
from studio.nn.model_files import translate_read_errors

PHONEME_TYPES = ("espeak", "text", "hebrew", "japanese")  # those whose phonemisers are installed
START = "^"
GAP = "_"
END = "$"


class VoiceConfig(BaseModel):
    """What a voice was trained with: its phonemes, its speakers and the settings that its makers chose."""

    model_config = ConfigDict(frozen=True)

    rate: PositiveInt = Field(validation_alias=AliasPath("audio", "sample_rate"))
    espeak_voice: str = Field("", validation_alias=AliasPath("espeak", "voice"))
    locale: str = Field("", validation_alias=AliasPath("language", "code"))
    phoneme_type: str = "espeak"
    phoneme_id_map: dict[str, list[int]]
    vowel_clusters: list[list[str]] | None = None  # sequences of phonemes that have one id
    num_speakers: int = 1
    speaker_id_map: dict[str, int] = {}
    default_speaker_id: int = 0
    noise_scale: float = Field(0.667, validation_alias=AliasPath("inference", "noise_scale"))
    noise_w: float = Field(0.8, validation_alias=AliasPath("inference", "noise_w"))
    length_scale: PositiveFloat = Field(1, validation_alias=AliasPath("inference", "length_scale"))

    @property
    def speakers(self) -> dict[str, int]:
        """Each speaker's id by name, or by number if the voice names none. It is empty if there is only one."""
        if self.num_speakers < 2:
            return {}
        return self.speaker_id_map or {str(number): number for number in range(self.num_speakers)}


def config_path(graph: Path) -> Path:
    return graph.with_name(f"{graph.name}.json")


def read_voice_config(graph: Path) -> VoiceConfig:
    """Read the settings that belong to a graph, and refuse a voice whose phonemiser is missing."""
    path = config_path(graph)
    with translate_read_errors(path):
        text = path.read_text(encoding="utf-8-sig")
    try:
        config = VoiceConfig.model_validate_json(text)
    except ValueError:
        raise DamagedFileError.at(path, "it does not have a Piper voice's settings") from None
    if not config.phoneme_id_map.keys() >= {START, GAP, END}:
        raise DamagedFileError.at(path, "its phonemes are not Piper's")
    if config.phoneme_type not in PHONEME_TYPES:
        raise InputError(
            f"The voice {graph.stem} needs a phonemiser ({config.phoneme_type!r}) that the studio lacks; "
            "choose another voice."
        )
    return config

"""This module loads the parts of MOSS that all requests share."""

from pathlib import Path

from studio.engines.base import Engine
from studio.families.moss_realtime.codec import Codec
from studio.families.moss_realtime.language_model import LanguageModel
from studio.families.moss_realtime.prompt import PromptBuilder
from studio.families.moss_realtime.voices import VoiceCache

CODEC_REPOSITORY = "OpenMOSS-Team/MOSS-Audio-Tokenizer"


class SharedParts:
    """MOSS's tokenizer, language model, codec and voice cache, which all requests share."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.prompter = PromptBuilder(folder / "tokenizer.json")
        self.model = LanguageModel(folder, engine)
        self.codec = Codec(folder.parents[1] / CODEC_REPOSITORY, engine)
        self.voices = VoiceCache(self.model, self.codec)

"""The options of Kokoro's one task."""

from collections.abc import Mapping
from typing import ClassVar

from studio.families.kokoro import voices
from studio.speech.built_in import BuiltInVoice, BuiltInVoiceOptions


class SpeakOptions(BuiltInVoiceOptions):
    """The options for speaking with Kokoro."""

    DEFAULT_VOICE: ClassVar[str] = "af_heart"
    # Five have a namesake. The others get a voice of the same gender.
    OPENAI_VOICES: ClassVar[Mapping[str, str]] = {
        "alloy": "af_alloy",
        "ash": "am_michael",
        "ballad": "bm_george",
        "cedar": "am_fenrir",
        "coral": "af_heart",
        "echo": "am_echo",
        "fable": "bm_fable",
        "marin": "af_bella",
        "nova": "af_nova",
        "onyx": "am_onyx",
        "sage": "af_sarah",
        "shimmer": "af_aoede",
        "verse": "am_puck",
    }

    @classmethod
    def published_voices(cls) -> Mapping[str, BuiltInVoice]:
        return voices.published_voices()

    @classmethod
    def parse_voice(cls, name: str) -> BuiltInVoice | None:
        return voices.parse_voice(name)


TASKS = {"speak": SpeakOptions}
